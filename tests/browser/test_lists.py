import json
import re

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import playground
from playground.ui.input_file import InputFile
from tests.scripted import Scripted
from tests.serving import serving

CURRENT = ".entry[aria-current=true]"


def chat(question, answer):
    return {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


ROWS = lines(chat("One?", "1"), chat("Two?", ""), chat("One?", "1"), chat("Four?", ""), chat("Five?", "5"))


@pytest.fixture
def person(visit, pocket):
    person = visit(pocket)
    person.press("New")
    return person


def test_a_dataset_is_filtered_stepped_through_and_mended(person):
    rows = person.page.locator("#rows .entry")
    person.choose_file("set.jsonl", ROWS.encode())
    expect(rows).to_have_count(5)
    person.field("Filter by finding").select_option("empty-answer")
    expect(rows.locator(".preview")).to_have_text(["2 Two? → ", "4 Four? → "])
    for step, question in [("Next", "Two?"), ("Next", "Four?"), ("Previous", "Two?")]:
        person.press(f"{step} row")
        expect(person.field("User text")).to_have_value(question)
    expect(person.findings.locator("[data-code=empty-answer]")).to_be_visible()
    person.field("Model text").fill("2")
    expect(person.findings.locator("[data-code=empty-answer]")).to_have_count(0)
    person.field("Filter by finding").select_option("")
    person.press("Next row")
    duplicate = person.findings.locator("[data-code=duplicate-row]")
    expect(duplicate).to_contain_text("row 1")
    person.reload()
    expect(person.page.locator(CURRENT)).to_have_attribute("data-row", "3")
    expect(duplicate).to_be_visible()
    person.field("Model text").fill("One")
    expect(duplicate).to_have_count(0)
    person.press("Mend…")
    for label, count in [("Download the mended set (2 rows)", 2), ("Download what is left (3 rows)", 3)]:
        with person.page.expect_download() as download:
            person.press(label)
        assert len(download.value.path().read_text().splitlines()) == count
    person.page.get_by_label("Write IDs and labels").check()
    person.press("Mend again")
    with person.page.expect_download() as download:
        person.press("Download the mended set (2 rows)")
    assert download.value.path().read_text().startswith('{"input_ids"')
    person.press("Close", "Open")
    saved = person.page.locator(".saved")
    expect(saved).to_contain_text("Two?")  # It was edited.
    expect(saved).not_to_contain_text("Four?")  # It was only looked at.


def test_the_max_length_holds_for_the_list_its_opened_rows_and_mend(person):
    person.choose_file("set.jsonl", lines(chat("One?", "1"), chat("Sing.", " ".join(map(str, range(500))))).encode())
    badge, length = person.page.locator("#rows .badge"), person.field("Max length")
    expect(badge).to_have_text(["! truncated"])
    length.fill("5k")
    length.press("Enter")
    expect(person.page.get_by_text("in digits only")).to_be_visible()
    length.fill("8,192")
    length.press("Enter")
    expect(length).to_have_value("8192")
    expect(length).to_be_focused()
    expect(badge).to_have_count(0)
    person.reload()
    expect(length).to_have_value("8192")
    person.page.locator("#rows .entry[data-row='2'] .preview").click()
    expect(person.field("User text")).to_have_value("Sing.")
    person.press("Mend…")
    expect(person.button("Download the mended set (2 rows)")).to_be_visible()
    expect(person.findings.locator("[data-code=truncated]")).to_have_count(0)
    person.press("Close")
    length.fill("100")
    person.button("Mend…").click(delay=150)
    expect(person.button("Download the mended set (1 row)")).to_be_visible()
    person.press("Close")
    person.choose_file("next.jsonl", ROWS.encode())
    expect(person.page.locator("#rows .entry")).to_have_count(5)
    expect(length).to_have_value("100")


def test_next_goes_past_a_row_that_cannot_be_opened(person):
    person.choose_file(
        "set.jsonl", (lines(chat("One?", "1")) + '{"messages": [\n' + lines(chat("Three?", "3"))).encode()
    )
    person.press("Next row")
    expect(person.field("User text")).to_have_value("One?")
    person.press("Next row")
    expect(person.page.get_by_text("This row cannot be opened.")).to_be_visible()
    person.press("Next row")
    expect(person.field("User text")).to_have_value("Three?")
    expect(person.page.get_by_text("This row cannot be opened.")).to_have_count(0)


def test_columns_are_named_and_named_again(person):
    person.choose_file("set.csv", b"Frage;Antwort\nEins?;1\nZwei?;2\n")
    for roles, preview in [(("completion", "prompt"), "1 1 → Eins?"), (("prompt", "completion"), "1 Eins? → 1")]:
        for column, role in zip(("Frage", "Antwort"), roles, strict=True):
            person.field(f"Role of {column}").select_option(role)
        person.press("Read it with these")
        expect(person.page.locator("#rows .preview").first).to_have_text(preview)
        person.reload()
        person.menu("Name the columns")


def test_a_files_labels_stand_beside_what_should_be_trained(person):
    person.load(chat("One?", "1"))
    row = json.loads(person.export("input_ids and labels"))
    person.load({"input_ids": row["input_ids"], "labels": [*row["labels"][:-2], -100, -100]})
    expect(person.page.locator(".token.trained b")).to_have_text(["1"])
    expect(person.page.locator(".token.missed b")).to_have_text(["<turn|>", "↵"])
    expect(person.findings.locator("[data-code=untrained-stop]")).to_be_visible()
    person.press("Remove: Training row")
    expect(person.page.locator(".token.missed")).to_have_count(0)


def test_a_served_dataset_is_a_list_that_notices_a_change(visit, tmp_path):
    (file := tmp_path / "set.jsonl").write_text(ROWS)
    with serving(model="pocket", file=InputFile.served(file)) as url:
        person = visit(url)
        expect(person.page.locator("#rows .entry")).to_have_count(5)
        file.write_text("".join(lines(chat(f"{number}?", "Yes")) for number in range(1, 151)))
        person.press("Read it again", "Next page")
        expect(person.page.locator("#rows .entry")).to_have_count(50)
        person.press("101 101? → Yes", "Previous row")
        expect(person.page.locator(CURRENT)).to_contain_text("100?")
        expect(person.field("User text")).to_have_value("100?")
        person.field("Go to row").fill("150")
        person.page.keyboard.press("Enter")
        expect(person.page.locator(CURRENT)).to_be_in_viewport()
        expect(person.page.locator(CURRENT)).to_contain_text("150?")
        assert not Axe().run(person.page).response["violations"]
        person.page.close()


def test_steps_arrive_in_their_conversations_and_open_with_their_replies(visit):
    model = Scripted()
    with serving(model="pocket", engines={"pocket": model}) as url:
        person = visit(url)
        person.press("Traffic", "Copy the base URL")
        expect(person.toast).to_contain_text("Copied")
        base = person.page.evaluate("navigator.clipboard.readText()")
        first, other = ({"role": "user", "content": text} for text in ("One?", "Other?"))
        for messages in ([first], [other], [*chat("One?", "Yes")["messages"], {"role": "user", "content": "More?"}]):
            model.say("<|channel>thought\nHm<channel|>Yes<turn|>")
            body = {"model": "m", "messages": messages, "reasoning_effort": "low"}
            httpx.post(f"{base}/chat/completions", json=body, trust_env=False, timeout=60).raise_for_status()
        listed = person.page.locator("#traffic :is(h3, .preview)")
        expected = ["Conversation 1", "1 One?", "3 More?", "Conversation 2", "2 Other?"]
        expect(listed).to_have_text(expected, timeout=120_000)
        person.press("3 More?")
        expect(person.page.locator(CURRENT)).to_contain_text(re.compile(r"\d+ tokens.*thought Hm.*answer Yes"))
        expect(person.thought).to_have_text("Hm")
        expect(person.cards).to_have_count(4)
        person.reload()
        expect(listed).to_have_text(expected)
        expect(person.answer).to_have_text("Yes")
        model.say("No<turn|>")
        person.run("Regenerate")
        expect(person.versions).to_contain_text("2 / 2")
        person.page.close()
        visitor = visit(url, extra_http_headers={"Via": "a proxy"})
        expect(visitor.button("Traffic")).to_have_count(0)
        visitor.page.close()


def test_a_recorded_step_runs_as_its_server_rendered_it(person):
    messages = [{"role": "user", "content": "What is 8 + 5?"}]
    step = {
        "request": {"model": "m", "messages": messages, "stop": ["?"], "max_tokens": 3},
        "response": {"choices": [{"message": {"role": "assistant", "content": "13"}, "finish_reason": "stop"}]},
        "metadata": {"server_prompt": playground.render(messages, model="pocket", think=True).text},
    }
    person.choose_file("steps.jsonl", lines(step, step).encode())
    person.press("Next step")
    expect(person.notices).to_contain_text("Only the server's prompt has thinking on")
    expect(person.answer).to_have_text("13")
    person.run("Run it as the server would")
    expect(person.token("<|think|>")).to_be_visible()
    expect(person.page.locator("#reply-notes")).to_contain_text("does not apply the request's `stop`")


def test_an_edited_result_is_answered_anew_and_found_again(person):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Sky?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "sun"},
    ]
    response = {"choices": [{"message": {"role": "assistant", "content": "Sunny"}, "finish_reason": "stop"}]}
    step = {"request": {"model": "m", "messages": messages}, "response": response}
    person.choose_file("steps.jsonl", lines(step, step).encode())
    expect(person.page.locator("#rows")).to_contain_text("Click a step to open it")
    person.press("Next step")
    result = person.page.locator(".card[data-role=tool] textarea").first
    result.fill("snow")
    for count in (2, 3):
        person.run()
        expect(person.versions).to_contain_text(f"{count} / {count}")
        expect(person.answer).to_contain_text("snow")
        expect(result).to_have_value("snow")
    person.press("Next step")
    expect(result).to_have_value("sun")
    person.press("Previous step", "Show my copy")
    expect(result).to_have_value("snow")
    person.press("Open")
    expect(person.button("Sky? (step 1)")).to_have_count(1)
    person.page.keyboard.press("Escape")
    entries = person.page.locator("#rows .entry")
    for is_reloaded in (False, True):
        entries.last.click()
        expect(entries.last).to_have_attribute("aria-current", "true")
        entries.first.click()
        expect(person.button("Show my copy")).to_be_visible()
        if not is_reloaded:
            person.reload()  # That keeps the unedited copy too, which is the newer one.
            person.press("Rows")
    person.press("Show my copy")
    expect(result).to_have_value("snow")


def test_a_response_without_its_request_is_listed_under_no_conversation(person):
    asked = [{"model": "m", "messages": [{"role": "user", "content": text}]} for text in "AB"]
    answer = {"choices": [{"message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}]}
    person.open("".join(f"INFO {json.dumps(each)}\n" for each in [*asked, answer]))
    expect(person.page.locator("#rows h3")).to_have_text(["Conversation 1", "Conversation 2", "In no conversation"])


def test_a_length_that_is_typed_into_the_request_applies_unless_sampling_has_one(visit, pocket):
    person = visit(pocket)
    person.load({"model": "m", "messages": [{"role": "user", "content": "What is 17 + 25?"}], "temperature": 0})
    person.field("Request settings").fill('{"model": "m", "max_tokens": 2, "temperature": 2}')
    expect(person.findings.locator("[data-code=unapplied-setting]")).to_contain_text("`temperature` is also set")
    person.run()
    expect(person.answer).to_have_text("17")
