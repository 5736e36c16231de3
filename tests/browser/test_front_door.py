import json

from playwright.sync_api import expect

from playground import limits
from tests import media

REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Nine sevens?"}], "think": True}
THINKING = {"role": "assistant", "content": "", "reasoning": "Seven tens less"}
RESPONSE = {"choices": [{"message": THINKING, "finish_reason": "length"}]}
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def test_it_says_what_it_took_a_text_for_and_is_overruled(person):
    person.load("Nine sevens?")
    expect(person.notices).to_contain_text("Taken for a raw prompt")
    person.field("Open it as").select_option("conversation")
    expect(person.field("User text")).to_have_value("Nine sevens?")
    person.field("Open it as").select_option("tools")
    expect(person.toast).to_contain_text("cannot be opened as")
    person.field("Open it as").select_option("reply")
    expect(person.answer).to_have_text("Nine sevens?")


def test_a_response_opens_in_the_reply_pane(person):
    person.load(RESPONSE)
    for _ in range(2):
        expect(person.thought).to_have_text("Seven tens less")
        expect(person.page.locator("#reply [data-code=thought-used-limit]")).to_be_visible()
        expect(person.page.locator("#tokens")).to_contain_text("not logged")
        expect(person.token("<|channel>")).to_be_visible()
        expect(person.findings).to_be_hidden()
        person.reload()
        person.press("Show the last run")


def test_content_decides_what_a_drop_is(person):
    person.page.evaluate(DROP, ["vllm.out", list(json.dumps(REQUEST).encode())])
    expect(person.field("User text")).to_have_value("Nine sevens?")
    person.page.evaluate(DROP, ["notes.txt", list(media.saved(media.noise(8, 8)))])
    expect(person.token("<|image>")).to_be_visible()
    person.page.evaluate(DROP, ["paper", list(b"%PDF-1.7")])
    expect(person.toast).to_contain_text("This is a PDF")


def test_ordinary_text_that_is_dropped_on_the_composer_joins_the_message(person):
    onto_composer = DROP.replace("document.body", "document.querySelector('[data-testid=composer]')")
    person.composer.fill("Summarise:")
    person.page.evaluate(onto_composer, ["book.txt", list("Café society".encode("cp1252"))])
    expect(person.composer).to_have_value("Summarise:\n\nCafé society")
    person.page.evaluate(onto_composer, ["log.txt", list(json.dumps(REQUEST).encode())])
    expect(person.field("User text")).to_have_value("Nine sevens?")


def test_no_count_is_left_from_before_a_prompt_failed(person, monkeypatch):
    person.composer.fill("Hi")
    expect(person.page.locator("#composer")).to_contain_text("tokens")
    monkeypatch.setattr(limits, "MAX_TOKENS", 50)
    person.composer.fill("word " * 100)
    expect(person.page.locator("#stream-error")).to_contain_text("Too many tokens")
    expect(person.page.locator("#composer")).not_to_contain_text("tokens")


def test_words_that_are_pasted_on_the_page_join_the_message(person):
    person.composer.fill("Mine")
    person.page.evaluate("navigator.clipboard.writeText('Nine sevens?')")
    person.page.locator("h1").click()
    person.page.keyboard.press("Control+V")
    expect(person.composer).to_have_value("Mine\n\nNine sevens?")


def test_a_request_in_the_composer_offers_to_open(person):
    for text, offers in [("Just words", 0), (json.dumps(REQUEST), 1)]:
        person.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        with person.page.expect_response("**/page/recognise*"):
            person.composer.press("Control+V")
        expect(person.button("Open it")).to_have_count(offers)
    person.press("Open it")
    expect(person.field("User text")).to_have_value("Nine sevens?")
    person.press("Undo")
    expect(person.composer).to_have_value("Just words")


def test_tools_open_as_tools_and_a_template_goes_to_compare(person):
    person.load([{"name": "tide", "description": "High tide.", "input_schema": {"type": "object", "properties": {}}}])
    person.composer.fill("When?")
    person.sees_part("<|tool>declaration:tide")
    person.open("{% for each in messages %}{{ each.content }}{% endfor %}")
    expect(person.page.locator("dialog [data-code=different-template]")).to_be_visible()
    person.press("Compare it on my conversation")
    expect(person.page.locator("#verdict")).to_have_class("finding warning")
    expect(person.composer).to_have_value("When?")
