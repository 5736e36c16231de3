"""Links and exports give the prompt that is shown, and hold nothing that their sender cannot see."""

import json
import re

from playwright.sync_api import expect

from playground.ui import links
from tests import reference
from tests.scripted import WAIT

HELLO = [{"role": "user", "content": "Hello."}]


def linked(person):
    """All that a link holds, as text."""
    state, _ = links.read(person.link().partition("#c=")[2])
    return state.model_dump_json()


def test_all_that_is_kept_of_a_file_is_shown_and_can_be_removed(person):
    call = {"function": {"name": "f", "arguments": {}}, "trace": "mark-call"}
    result = {"name": "f", "response": 1, "at": "mark-result"}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Hi", "tag": "mark-part"}], "from": "mark-message"},
        {
            "role": "assistant",
            "tool_calls": [call],
            "tool_responses": [result],
        },
    ]
    secrets = {"api_key": "sk-FAKE-123", "extra_headers": {"Authorization": "Bearer FAKE"}}
    person.load({"messages": messages, "model": "mark-request", "owner": {"email": "mark-file"}} | secrets)
    shared = linked(person) + person.export("Conversation") + person.export("OpenAI request")
    boxes = person.page.locator(".other-keys")
    shown = boxes.evaluate_all("all => all.map(box => box.querySelector('textarea')?.value ?? box.innerText).join()")
    assert "FAKE" not in shared
    assert {"mark-request", "mark-file", "mark-message"} <= set(re.findall(r"mark-\w+", shared))
    assert set(re.findall(r"mark-\w+", shared)) == set(re.findall(r"mark-\w+", shown))
    for left in reversed(range(boxes.count())):
        boxes.first.get_by_role("button").click()
        expect(boxes).to_have_count(left)
    assert "mark-" not in linked(person) + person.export("Conversation") + person.export("OpenAI request")


def test_a_link_holds_only_the_shown_branch(person, model):
    model.say("Hidden<turn|>", "Shown<turn|>")
    person.ask("Hi")
    person.run("Regenerate")
    link = linked(person)
    assert "Shown" in link and "Hidden" not in link


def test_the_empty_thought_is_in_the_link_and_the_exports_or_they_say_why_not(person, visit):
    person.load({"messages": [*HELLO, {"role": "assistant", "content": "Hi."}]})
    person.field("Colour by").select_option("training")
    person.page.get_by_label("add the empty thought channel").check()
    person.press("IDs")
    ids = json.loads(person.copy())
    assert 100 in ids
    assert json.loads(person.export("IDs")) == json.loads(person.export("input_ids and labels"))["input_ids"] == ids
    assert reference.tokenizer().encode(person.export("Exact text"), add_special_tokens=False) == ids
    for label, lacking in (("Conversation", "empty thought"), ("OpenAI request", "that reply is not in it")):
        person.toast.evaluate("toast => toast.textContent = ''")
        person.export(label)
        expect(person.toast).to_contain_text(lacking)
    visit(person.link()).sees_ids(ids)


def test_the_openai_export_keeps_a_requests_fields(person):
    fields = {"model": "m", "stop": ["<turn|>"], "min_p": 0.1, "temperature": 0.5, "house_rule": {"a": 1}}
    person.load({"messages": HELLO} | fields)
    assert fields.items() <= json.loads(person.export("OpenAI request")).items()


def test_a_text_that_would_reopen_as_another_prompt_is_refused(person):
    person.press("Raw")
    person.field("Raw prompt").fill("[2, 105]")
    person.menu("Export", "Exact text")
    expect(person.toast).to_contain_text("Export the IDs or the conversation instead")


def test_half_typed_arguments_are_exported_and_come_back(person):
    person.load([*HELLO, {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}])
    person.field("Arguments").fill('{"city": "Os')
    person.load(person.export("Conversation"))
    person.press("Accept this repair")
    expect(person.field("Arguments")).to_have_value('{"city": "Os')


def test_a_link_or_ids_from_another_model_say_so(person, visit, url):
    person.composer.fill("Hi")
    expect(visit(person.link()).page.locator("[data-cause=suggested]")).to_have_count(0)
    person.menu("gemma4_v5", str(reference.folder("gemma4_v10")))
    expect(person.page.locator("#model summary")).to_contain_text("gemma4_v10")
    reader = visit(person.link())
    expect(reader.notices).to_contain_text("made with another model")
    reader.load(person.export("IDs"))
    expect(reader.notices).to_contain_text("are read as token IDs of")
    reader.press("New")
    expect(reader.notices).to_be_empty()


def test_a_link_followed_during_a_run_opens_after_it(person, model):
    person.composer.fill("Linked")
    link = person.link()
    model.say(["Hm", WAIT, "<turn|>"])
    person.composer.fill("Running")
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("Hm")
    person.page.goto(link)
    expect(person.notices).to_contain_text("when this run ends")
    model.go.set()
    expect(person.composer).to_have_value("Linked")
    person.press("Undo")
    expect(person.field("Model text")).to_have_value("Hm")


def test_copy_waits_for_the_prompt_to_catch_up(person):
    person.composer.fill("Old")
    person.press("Text")
    person.settle()
    release = person.hold("stream")
    person.composer.fill("New")
    person.press("Copy")
    release()
    expect(person.toast).to_contain_text("Copied")
    assert "New" in person.page.evaluate("navigator.clipboard.readText()")


def test_an_export_names_what_stays_behind(person):
    person.load([*HELLO, {"role": "assistant", "content": "Hi."}])
    assert json.loads(person.export("OpenAI request"))["messages"] == HELLO
    expect(person.page.get_by_text("It is the request that leads to the last reply")).to_be_visible()
    person.press("Raw")
    expect(person.field("Raw prompt")).to_be_visible()
    person.export("Conversation")
    expect(person.page.get_by_text("Left in this browser: your messages (Raw is on).")).to_be_visible()


def test_a_link_to_another_address_opens_when_it_is_pasted(person):
    person.load(HELLO)
    fragment = person.link().partition("#")[2]
    person.press("New", "Open")
    person.field("Text to open").fill(f"https://elsewhere.example/#{fragment}\n")
    person.press("Open the text")
    expect(person.field("User text")).to_have_value("Hello.")
