import json
import re

from playwright.sync_api import expect

from tests import reference

GUIDE = [2, 105, 9731, 107, 98, 107, 3048, 659, 496, 11045, 16326, 236761, 106, 107, 105, 2364, 107, 9259, 236761]
GUIDE += [106, 107, 105, 4368, 107]


def said(*pairs, **switches):
    return {"messages": [{"role": role, "content": text} for role, text in pairs]} | switches


def test_the_stream_follows_typing_and_the_toggles(person):
    person.press("System", "Think")
    person.field("System text").fill("You are a helpful assistant.")
    person.composer.press_sequentially("Hello.")
    person.sees_ids(GUIDE)
    assert [int(each.get_attribute("data-id")) for each in person.tokens.all()] == GUIDE
    expect(person.page.locator("#total")).to_have_text("24 of 131,072 tokens")
    expect(person.page.locator("#revision")).to_contain_text("2026-07-15")
    person.press("System", "Think")
    person.sees_ids(reference.apply(said(("user", "Hello."))))
    person.press("System")
    expect(person.field("System text")).to_have_value("You are a helpful assistant.")


def test_adding_moving_deleting_and_undoing(person):
    person.composer.fill("one")
    person.press("+ model message")
    person.page.keyboard.type("two")
    person.press("+ user message")
    person.page.keyboard.type("three")
    three = said(("user", "one"), ("assistant", "two"), ("user", "three"))
    person.sees_ids(reference.apply(three))
    person.button("Move up").last.click()
    person.button("Delete message").first.click()
    person.sees_ids(reference.apply(said(("user", "three"), ("assistant", "two"), add_generation_prompt=False)))
    person.press("Undo", "Undo")
    person.sees_ids(reference.apply(three))


def test_a_token_says_what_it_is_and_a_message_lights_its_tokens(person):
    person.load(said(("user", "one two"), ("assistant", "three"), ("user", "four"), enable_thinking=True))
    person.token("<|think|>").click()
    expect(person.details).to_contain_text(re.compile("ID 98 · position 4 .* because Think is on. Asks the model"))
    person.token("three").click()
    expect(person.details).to_contain_text("message 2 (model) · given to the model as its own words")
    person.page.keyboard.press("ArrowRight")
    expect(person.details).to_contain_text("to close a model turn")
    person.field("User text").first.click()
    expect(person.page.locator(".token.lit b")).to_have_text(["<|turn>", "user", "↵", "one", "·two", "<turn|>", "↵"])
    expect(person.cards.first).to_contain_text("7 tokens")


def test_every_script_keeps_its_order_and_each_view_copies(person):
    text = "안녕 שלום עולם Привет 👩‍👩‍👧 \u202e𒀀"
    person.composer.fill(text)
    ids = reference.apply(said(("user", text)))
    person.sees_ids(ids)
    boxes = [each.bounding_box() for each in person.tokens.all()]
    places = [(box["y"], box["x"]) for box in boxes]
    assert places == sorted(places) and len(places) == len(ids)
    person.press("IDs")
    assert json.loads(person.copy()) == ids
    person.sees_part(text)
    person.press("Text")
    assert person.copy() == reference.apply(said(("user", text)), tokenize=False)


def test_a_typed_control_token_is_real_until_one_click(person):
    person.composer.fill("a<|think|>b")
    person.sees_ids(reference.apply(said(("user", "a<|think|>b"))))
    expect(person.token("<|think|>")).to_contain_text("typed")
    person.press("Keep as plain text")
    person.sees_ids(reference.apply(said(("user", "a<|think|>b"), sanitize_control_tokens=True)))
    expect(person.composer).to_have_value("a<|think|>b")


def test_a_long_stream_draws_only_what_is_in_view(person):
    lines = "".join(f"Line {number} of the long text.\n" for number in range(1000))
    data = said(*[("user" if index % 2 == 0 else "assistant", f"{index}\n{lines}") for index in range(25)])
    person.press("Open")
    person.choose("Choose a file…", "long.json", json.dumps(data).encode())
    ids = reference.apply(data)
    assert len(ids) > 256 * 1024
    expect(person.page.locator("#total")).to_contain_text(f"{len(ids):,}")
    person.page.locator("#tokens").press("End")
    expect(person.details).to_contain_text(f"position {len(ids) - 1}")
    drawn = person.tokens.evaluate_all("all => all.map(({dataset}) => [+dataset.position, +dataset.id])")
    assert len(drawn) < 1000 and drawn[-1][0] == len(ids) - 1 and all(ids[at] == id for at, id in drawn)
    expect(person.findings.locator("[data-code*=context]")).to_be_visible()


def test_raw_mode(person, model):
    person.composer.fill("Hi")
    person.press("Raw")
    expect(person.composer).to_have_value("<bos><|turn>user\nHi<turn|>\n<|turn>model\n")
    model.say(" Paris<eos>")
    person.ask("<bos>The capital of France is")
    expect(person.answer).to_have_text("Paris")
    assert model.requests[0].prompt.ids.tolist() == reference.tokenizer().encode(
        "<bos>The capital of France is", add_special_tokens=False
    )


def test_the_large_models_empty_channel_is_explained(person):
    person.composer.fill("Hi")
    person.menu("gemma4_v5", str(reference.folder("gemma4_v10")))
    person.token("<|channel>").click()
    expect(person.details).to_contain_text("as an empty thought, because Think is off")
    expect(person.attachment("Audio")).to_be_disabled()


def test_a_double_click_deletes_one_message(person):
    person.load(said(("user", "one"), ("assistant", "two"), ("user", "three")))
    person.button("Delete message").first.dblclick()
    expect(person.cards).to_have_count(2)


def test_a_system_message_alone_gets_no_empty_user_turn(person):
    alone = said(("system", "Be brief."), add_generation_prompt=False)
    person.load(alone)
    person.sees_ids(reference.apply(alone))


def test_a_key_press_in_a_long_text_sends_little_and_loses_nothing(person):
    long = f"😀 {'word ' * 2100}"
    person.composer.fill(f"{long}end")
    person.sees_part("end<turn|>")
    person.composer.press("Control+End")
    for _ in "end":
        person.composer.press("ArrowLeft")
    with person.page.expect_request("**/page/stream") as sent:
        person.page.keyboard.type("🙂")
    assert len(sent.value.post_data) < 2000
    for _ in range(2):
        person.sees("Text", f"<bos><|turn>user\n{long}🙂end<turn|>\n<|turn>model\n")
        person.reload()


def test_a_very_long_text_is_folded_and_every_edit_of_it_is_exact(person):
    def stored():
        return json.loads(person.export("Conversation"))["messages"][-1]["content"]

    keyboard, text = person.page.keyboard, "".join(f"Line {number} 🦜\n" for number in range(12_000)) + "End"
    person.press("New")
    person.composer.focus()
    person.page.evaluate("text => navigator.clipboard.writeText(text)", text)
    keyboard.press("Control+v")
    expect(person.page.locator(".fold")).to_contain_text("characters folded")
    keyboard.type("? Why")
    keyboard.press("Control+Home")
    keyboard.type("Read: ")
    keyboard.press("Control+End")
    keyboard.type("?")
    assert stored() == f"Read: {text}? Why?"
    person.field("Start of: Message").press("Control+Home")
    for key in ("ArrowRight", "Control+Shift+End", "Delete"):
        keyboard.press(key)
    assert stored() == "R"
    person.load([{"role": "user", "content": text}])
    person.field("User text").press("Control+End")
    keyboard.type("!")
    person.reload()
    assert stored() == f"{text}!"
    person.press("Show all")
    expect(person.field("User text")).to_have_value(f"{text}!")
    person.reload()
    person.field("Start of: User text").press("Control+a")
    keyboard.type("Short")
    assert stored() == "Short"
