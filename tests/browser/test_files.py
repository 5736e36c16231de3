import json
import re

from playwright.sync_api import expect

from tests import media, reference

HELLO = [{"role": "user", "content": "Hello."}]
NASTY = "<img src=x onerror=alert(1)> ${alert(1)} {{7*7}} ![a](http://127.0.0.1:9/a.png) <script>alert(1)</script>"


def test_a_request_is_diagnosed_and_each_fix_clears_its_finding(person):
    person.press("Open", "A request that goes wrong")
    expect(person.notices).to_contain_text("Converted while opening")
    for code, fix in [("text-after-call", "Put the text before the call"), ("lost-schema", "Rewrite the schema")]:
        finding = person.findings.locator(f"[data-code={code}]")
        person.button(fix, finding).click()
        expect(finding).to_have_count(0)
    person.sees_part("I will book it.<|tool_call>")
    request = json.loads(person.export("OpenAI request"))
    assert (request["model"], request["tool_choice"]) == ("gemma-4", "auto")


def test_a_dataset_row_in_the_training_view(person):
    rows = [{"messages": [*HELLO, {"role": "assistant", "content": answer}]} for answer in ("One", "Two", "")]
    person.open("\n".join(map(json.dumps, rows)))
    person.press("2 Hello. → Two")
    person.field("Colour by").select_option("training")
    expect(person.page.locator(".token.trained b")).to_have_text(["Two", "<turn|>", "↵"])
    person.page.get_by_label("add the empty thought channel").check()
    expect(person.token("<|channel>")).to_be_visible()
    assert 100 in json.loads(person.export("input_ids and labels"))["input_ids"]


def test_a_log_line_is_shown_as_it_is_and_becomes_a_conversation(person):
    person.load(json.dumps(reference.apply({"messages": HELLO}, tokenize=False)))
    person.sees_ids(reference.apply({"messages": HELLO}))
    person.press("Turn into a conversation")
    expect(person.field("User text")).to_have_value("Hello.")


def test_a_bad_file_changes_nothing(person):
    person.composer.fill("Mine")
    person.open('{"messages": [\n{"role": "user" "content": "x"}]}')
    expect(person.page.get_by_role("alert")).to_contain_text("Line 2")
    expect(person.composer).to_have_value("Mine")


def test_compare(person):
    person.composer.fill("Hello.")
    person.press("Compare")
    verdict = person.page.locator("#verdict")
    person.field("Prompt to compare").fill(json.dumps([2, *reference.apply({"messages": HELLO})]))
    expect(verdict).to_contain_text("<bos>")
    person.press("Pinned state", "Pin the present state")
    expect(verdict).to_have_class(re.compile("note"))
    person.composer.fill("Hello!")
    expect(verdict).to_contain_text("reuse the first 5 tokens")
    person.press("Another model", "pocket")
    expect(verdict).to_contain_text("texts are compared")
    person.press("Another template")
    expect(person.field("Template")).not_to_be_empty()
    person.field("Template").fill("one\n{% if %}")
    expect(person.button("Go to line 2")).to_be_visible()


def test_a_link_carries_the_work_and_leaves_the_readers_own(person, visit, url, model):
    person.composer.fill("Shared")
    person.press("Think")
    person.choose("Image", "big.png", media.saved(media.noise(400, 400)))
    expect(person.token("<|image>")).to_be_visible()
    link = person.link()
    expect(person.toast).to_contain_text("Too large to go along: big.png")
    reader = visit(url)
    reader.composer.fill("My own")
    reader.press("Open")
    expect(reader.page.locator(".saved")).to_contain_text("What is 8 + 5?")
    reader = visit(link, beside=reader)
    expect(reader.composer).to_have_value("Shared")
    expect(reader.button("Think")).to_have_attribute("aria-pressed", "true")
    reader.press("Open", "What is 8 + 5?")
    expect(reader.composer).to_have_value("My own")
    assert not model.requests


def test_markup_stays_text(person, model):
    model.say(f"<|channel>thought\n{NASTY}<channel|>{NASTY} $\\text{{<img src=x>}}$ [b](javascript:alert(1))<turn|>")
    person.load({"messages": HELLO, "tools": [{"name": NASTY, "description": NASTY}]})
    person.choose("Image", NASTY, media.saved(media.noise(8, 8)))
    person.ask(NASTY)
    expect(person.thought).to_have_text(NASTY)
    expect(person.answer).to_contain_text("<img src=x onerror=alert(1)> ${alert(1)} {{7*7}}")
    expect(person.page.locator("body img:not([src^=data]), body script, a[href^=javascript]")).to_have_count(0)
    exported = person.page.context.new_page()
    exported.set_content(person.export("HTML page"))
    expect(exported.locator("img, script")).to_have_count(0)


def test_a_fix_leaves_the_text_box_of_a_composer_that_holds_only_media(person):
    person.load([{"role": "user", "content": "a<|think|>b"}, {"role": "assistant", "content": "Yes"}])
    person.choose("Image", "a.png", media.saved(media.noise(8, 8)))
    expect(person.token("<|image>")).to_be_visible()
    person.press("Keep as plain text")
    expect(person.token("<|think|>")).to_have_count(0)
    person.composer.fill("Still here")
    person.sees_part("<image|>Still here")


def test_a_requests_findings_go_when_its_settings_are_changed(person):
    person.load({"messages": HELLO, "stop": ["<end_of_turn>"], "max_tokens": 200_000})
    overflow, stop = (person.findings.locator(f"[data-code*={code}]") for code in ("reply-overflow", "stop"))
    expect(overflow).to_be_visible()
    person.menu("Sampling")
    person.field("Length in tokens").fill("100")
    person.page.keyboard.press("Escape")
    expect(overflow).to_have_count(0)
    expect(stop.first).to_be_visible()
    person.field("Request settings").fill("{ }")
    expect(stop).to_have_count(0)


def test_a_conversions_warning_and_notice_go_with_its_message(person):
    person.load([*HELLO, {"role": "assistant", "content": "Hi."}, {"role": "human", "content": "More"}])
    expect(person.notices).to_contain_text("Converted while opening")
    expect(person.findings.locator(".warning, .error")).to_have_count(1)
    person.button("Delete message").last.click()
    expect(person.notices).to_be_empty()
    expect(person.findings.locator(".warning, .error")).to_have_count(0)


def test_each_warning_of_a_file_lasts_as_long_as_its_subject(person):
    call = {"type": "function", "function": {"name": "f", "arguments": {}}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Q"}, {"type": "file", "file": {}}]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": {"merged": "into the call's message"}},
        {"role": "assistant", "content": "A"},
        {"role": "Human", "content": "More"},
    ]
    person.load({"system": "S", "messages": messages, "tools": [{"type": "web_search"}, {"name": "f"}]})
    role, tool, left_out = (
        person.findings.locator(f"[data-code={code}]") for code in ("role-spelling", "flat-tool", "part-left-out")
    )
    with person.page.expect_response("**/page/review"):
        person.field("User text").first.fill("Edited")
    person.field("Model text").last.fill("Edited")
    person.reload()
    for each in (role, tool, left_out):
        expect(each).to_have_count(1)
    person.field("User text").last.fill("Edited")
    expect(role).to_have_count(0)
    person.press("Undo")
    expect(role).to_have_count(1)
    person.press("Remove this tool")
    expect(tool).to_have_count(0)
    person.button("Dismiss this warning", left_out).click()
    expect(left_out).to_have_count(0)
    expect(role).to_have_count(1)
