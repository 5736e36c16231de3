"""The page's front door and its lists, through their routes."""

import gzip
import json

import pytest

import playground
from playground import limits
from playground.checkpoint import load
from playground.ui import links
from playground.ui.editor_state import EditorState
from playground.ui.input_file import InputFile
from scripts.client import Tab
from tests import reference
from tests.serving import ROOT, serving
from tests.traffic.support import calling, result, step, user

VISITOR = {"Via": "a proxy"}
QUESTION = {"role": "user", "content": "Nine sevens?"}
TOOL_ROUND = [
    {
        "role": "assistant",
        "tool_calls": [{"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "63"},
]
CASES = ROOT / "assets" / "train.jsonl"


def answer(text, **more):
    return {"role": "assistant", "content": text} | more


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def url():
    with serving(model="pocket") as url:
        yield url


@pytest.fixture
def tab(url):
    return Tab(url)


def opened(tab, content, **query):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    return tab.http.post("page/open", params={"tab": tab.name, **query}, content=content).json()


def listed(tab, id):
    rows = []
    while (last := tab.call("rows", list=id, after=len(rows)))["more"]:
        rows += last["rows"]
    return last | {"rows": rows + last["rows"]}


def codes(findings):
    return {each["code"] for each in findings}


def reviewed(tab, desk):
    return codes(tab.call("review", desk=desk)["findings"])


def test_a_response_has_its_own_findings_and_none_of_a_prompt(tab):
    message = answer("", reasoning="Seven tens less")
    result = opened(tab, {"choices": [{"message": message, "finish_reason": "length"}]})
    reply = result["reply"]
    assert (result["kind"], reply["thought"], reply["round"]["length"]) == ("reply", "Seven tens less", 0)
    assert "".join(each["text"] for each in reply["tokens"]) == "<|channel>thought\nSeven tens less"
    assert "not logged" in reply["round"]["divider"] and codes(reply["findings"]) == {"thought-used-limit"}
    assert not reviewed(tab, result["desk"])


def test_an_exchange_has_the_tokens_that_the_template_gives_its_call(tab):
    call = {"type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    response = {"choices": [{"message": answer(None, tool_calls=[call]), "finish_reason": "tool_calls"}]}
    result = opened(tab, {"request": {"model": "m", "messages": [QUESTION]}, "response": response})
    reply = result["reply"]
    assert reply["round"]["text"] == playground.render([QUESTION], model="pocket").text
    assert "".join(each["text"] for each in reply["tokens"]) == "<|tool_call>call:add{a:1}<tool_call|>"
    assert reply["cards"] == 1 and result["desk"]["cards"][-1]["calls"][0]["name"] == "add"


def test_logged_ids_win_over_the_text(tab):
    ids = [id for letter in "the" for id in load("pocket").vocabulary.ids(letter)]
    reply = opened(tab, {"content": "the", "tokens": ids, "stop": True, "stop_type": "eos"})["reply"]
    assert [each["id"] for each in reply["tokens"]] == ids != load("pocket").vocabulary.ids("the")
    assert "not logged" not in reply["round"]["divider"]


def training_rows():
    ids = playground.render([QUESTION, answer("63")], model="pocket").ids.tolist()
    call = answer("", tool_calls=[{"function": {"name": "f", "arguments": {}}}])
    system = {"role": "system", "content": "Be brief."}
    return lines(
        {"messages": [QUESTION, answer("63")]},
        {"messages": [QUESTION, answer("63")]},
        {"messages": [QUESTION, answer("")]},
        {"prompt": [system, QUESTION], "chosen": [answer("63")], "rejected": [answer("63")]},
        {"prompt": [system, QUESTION], "chosen": [answer("63")], "rejected": [answer("6<|think|>4")]},
        {"prompt": [system, QUESTION], "completion": [call, {"role": "tool", "content": "63"}, answer("63")]},
        {"input_ids": ids, "labels": [*ids[1:], -100]},
    )


@pytest.mark.parametrize("text", [training_rows, CASES.read_text])
def test_the_list_is_that_of_check_and_each_row_opens_with_its_findings(tab, tmp_path, text):
    (file := tmp_path / "set.jsonl").write_text(text())
    id = opened(tab, text())["list"]
    rows = listed(tab, id)["rows"]
    expected = {(each.row, each.code) for each in playground.check(file, model="pocket") if each.row}
    assert {(row["number"], code) for row in rows for code in codes(row["findings"])} == expected != set()
    for row in rows:
        if "unreadable-row" not in codes(row["findings"]):
            assert codes(row["findings"]) <= reviewed(tab, tab.call("row", list=id, number=row["number"])["desk"])


@pytest.mark.parametrize(
    ("number", "code", "stays"),
    [(2, "duplicate-row", False), (3, "empty-answer", True), (4, "same-answers", True), (6, "trained-result", True)],
)
def test_an_edit_of_the_question_ends_only_what_was_found_across_rows(tab, number, code, stays):
    id = opened(tab, training_rows())["list"]
    listed(tab, id)
    desk = tab.call("row", list=id, number=number)["desk"]
    assert code in reviewed(tab, desk)
    desk["cards"][0]["parts"][0]["text"] = "Seven nines?"
    assert (code in reviewed(tab, desk | {"system_on": False})) == stays
    desk["cards"][-1]["parts"] = [{"type": "text", "text": "Sixty-three"}]
    assert code not in reviewed(tab, desk) or code == "trained-result"


def test_labels_that_no_longer_fit_are_named(tab):
    desk = tab.call("row", list=opened(tab, training_rows())["list"], number=7)["desk"]
    assert "shifted-labels" in reviewed(tab, desk)
    found = reviewed(tab, desk | {"raw": desk["raw"].replace("]", ", 5]")})
    assert "unused-field" in found and "shifted-labels" not in found


def test_the_mended_set_is_that_of_fix(tab, tmp_path):
    report = playground.fix(CASES, tmp_path / "out.jsonl", model="pocket")
    result = tab.call("mend", list=opened(tab, CASES.read_bytes(), name="../train.jsonl")["list"])
    assert result["mended"]["text"] == report.output.read_text() and "/" not in result["mended"]["name"]
    assert result["report"]["Left out, for you to correct"] == report.unmended.findings_text
    assert result["unmended"]["text"] == report.side_file.read_text()


def test_a_visitor_has_caps_and_may_neither_unpack_nor_run_a_template(url, tab, monkeypatch):
    monkeypatch.setattr(limits, "VISITOR_ROWS", 2)
    visitor, text = Tab(url, VISITOR), training_rows()
    id = opened(visitor, text)["list"]
    result = listed(visitor, id)
    assert len(result["rows"]) == 2 and "Only the first 2 rows" in result["problems"][0]
    assert "mends up to 2 rows" in visitor.post("mend", list=id).json()["error"]
    assert "compressed" in opened(visitor, gzip.compress(text.encode()))["not_text"]
    own = opened(tab, gzip.compress(text.encode()))["list"]
    assert len(listed(tab, own)["rows"]) == 7 and visitor.post("rows", list=own).status_code == 400
    template = "{% for each in messages %}{{ each.content }}{% endfor %}"
    assert "different-template" in codes(opened(tab, template)["findings"])
    assert "visitors cannot" in opened(visitor, template)["error"]
    id = opened(visitor, lines({"messages": [QUESTION]}, {"chat_template": template}))["list"]
    assert "visitors cannot" in json.dumps(listed(visitor, id)["rows"][1])


def test_a_served_file_that_changes_is_not_mixed_with_its_list(tmp_path):
    (file := tmp_path / "set.jsonl").write_text(training_rows())
    with serving(model="pocket", file=InputFile.served(file)) as url:
        tab = Tab(url)
        id = tab.call("served")["list"]
        assert not listed(tab, id)["changed"]
        file.write_text(training_rows() * 2)
        assert listed(tab, id)["changed"] and "changed on disk" in tab.post("row", list=id, number=1).text
        assert len(listed(tab, tab.call("reopen", list=id)["list"])["rows"]) == 14


def logged_exchange(prompt):
    """What llama-server answers with -v, after a prompt that opened a thought."""
    verbose = {"content": "Seven tens less.<channel|>63", "stop": True, "prompt": prompt + "<|channel>thought\n"}
    response = {"choices": [{"message": answer("63", reasoning_content="Seven tens less.")}], "__verbose": verbose}
    return {"request": {"model": "m", "messages": [QUESTION], "stop": ["?"]}, "response": response}


def test_a_logged_prompt_is_compared_until_an_edit_and_never_sent_on(tab):
    result = opened(tab, logged_exchange(playground.render([QUESTION], model="pocket").text))
    desk = result["desk"]
    assert result["reply"]["thought"] == "Seven tens less." and not result["reply"]["findings"]
    assert reviewed(tab, desk) >= {"other-prompt", "unapplied-setting"}
    desk["cards"][0]["parts"][0]["text"] = "Other"
    assert "other-prompt" not in reviewed(tab, desk)
    assert "Nine" not in tab.call("export", desk=desk, key="openai")["text"] + json.dumps(desk | {"listed": None})


def test_the_text_beside_logged_ids_is_checked_and_never_sent_on(tab):
    desk = opened(tab, {"prompt_token_ids": [2, 400, 401], "prompt": "A secret"})["desk"]
    assert "other-tokenizer" in reviewed(tab, desk) and "other-tokenizer" not in reviewed(tab, desk | {"raw": "[2]"})
    assert "secret" not in tab.call("export", desk=desk, key="openai")["text"]
    fragment, _ = links.write(EditorState(raw_on=True, raw=desk["raw"], logged=desk["logged"]), links.MadeWith())
    assert links.read(fragment)[0].logged is None


def test_a_step_that_began_inside_a_thought_is_listed_and_opened_alike(tab):
    step = logged_exchange("")
    step["request"] |= {"enable_thinking": True, "messages": [QUESTION, *TOOL_ROUND]}
    step["response"]["__verbose"]["prompt"] = playground.render(step["request"], model="pocket").text
    id = opened(tab, lines(step, step))["list"]
    row = listed(tab, id)["rows"][0]
    assert (row["thought"], row["answer"]) == ("Seven tens less.", "63")
    assert "other-prompt" not in codes(row["findings"]) | reviewed(tab, tab.call("row", list=id, number=1)["desk"])


def test_a_dropped_thought_is_reported_until_its_own_message_is_edited(url):
    kept = calling(1)
    steps = [step([user("Go")], kept), step([user("Go"), kept | {"reasoning_content": None}, result(1)], answer("Ok"))]
    tab = Tab(url)
    listed = tab.http.post(f"page/open?tab={tab.name}", content="\n".join(map(json.dumps, steps))).json()["list"]
    tab.call("rows", list=listed)
    state = tab.call("row", list=listed, number=2)["desk"]

    def count():
        return [each["code"] for each in tab.call("review", desk=state)["findings"]].count("dropped-thought")

    assert count() == 1
    state["cards"][0]["parts"][0]["text"] = "Go on"
    assert count() == 1
    state["cards"][1]["thought"] = "Now."
    assert count() == 0


def test_a_copied_chat_opens_as_its_turns(tab):
    cards = opened(tab, chat := b"Sevens\nYou said:\nNine sevens?\nChatGPT said:\n63")["desk"]["cards"]
    assert tab.http.post("page/recognise", content=chat).json()["taken_for"]["format"] == "a transcript"
    assert [each["role"] for each in cards] == ["user", "assistant"]
    assert opened(tab, b"User: Nine sevens?\nAssistant:", kind="prompt")["desk"]["raw_on"]


@pytest.mark.parametrize(
    ("row", "asks"), [({"messages": [QUESTION | {"contnet": "Hi"}]}, False), ({"context": "A long text."}, True)]
)
def test_the_columns_are_asked_for_only_if_one_was_not_read(tab, row, asks):
    text = 2 * (json.dumps({"messages": [QUESTION]} | row) + "\n")
    assert bool(tab.call("rows", list=opened(tab, text.encode())["list"])["unnamed"]) == asks


def test_an_export_says_that_it_lacks_the_rejected_answer(tab):
    id = opened(tab, training_rows())["list"]
    desks = [tab.call("row", list=id, number=number)["desk"] for number in (1, 4)]
    remarks = [tab.call("export", desk=desk, key="conversation")["remark"] for desk in desks]
    assert ["rejected" in each for each in remarks] == [False, True]


def test_a_setting_of_the_page_is_not_blamed_on_a_request(tab):
    desk = opened(tab, json.dumps([QUESTION]))["desk"]
    assert "unapplied-setting" not in reviewed(tab, desk | {"settings": {"top_p": 90}})
    assert "unapplied-setting" in reviewed(tab, desk | {"request": '{"top_p": 90}'})


def test_mending_broken_arguments_ends_their_warning(tab):
    call = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{'n': 1}"}}]}
    desk = opened(tab, json.dumps({"model": "m", "messages": [QUESTION, call, TOOL_ROUND[1]]}))["desk"]
    assert "broken-arguments" in reviewed(tab, desk)
    desk["cards"][1]["calls"][0]["arguments"] = '{"n": 1}'
    assert "broken-arguments" not in reviewed(tab, desk)


def test_the_empty_thought_is_warned_of_on_a_small_model():
    with serving(model=str(reference.folder())) as url:
        tab = Tab(url)
        desk = opened(tab, json.dumps([QUESTION, answer("63")]))["desk"]
        assert reviewed(tab, desk | {"empty_thought": True}) - reviewed(tab, desk) == {"empty-thought-on-small"}


def test_a_warning_on_a_request_goes_when_its_cause_is_mended_and_not_before(tab):
    call = answer(None, tool_calls=[{"id": "a", "function": {"name": "add", "arguments": "{}"}}])
    response = {"choices": [{"message": answer("63"), "finish_reason": "stop"}]}
    request = {"model": "m", "messages": [{"role": "tool", "tool_call_id": "a", "content": "63"}, call]}
    desk = opened(tab, {"request": request, "response": response})["desk"]
    result, called, *reply = desk["cards"]
    question = opened(tab, [QUESTION])["desk"]["cards"][0]
    faults = {"unanswered-call", "empty-question"}
    for cards, left in [
        ([result, called], faults),
        ([question, result, called], {"unanswered-call"}),
        ([called, result], {"empty-question"}),
        ([question, called, result], set()),
    ]:
        assert reviewed(tab, desk | {"cards": [*cards, *reply]}) & faults == left


def test_an_answer_without_a_thought_closes_the_one_that_its_prompt_opened(tab):
    call = answer(None, tool_calls=[{"id": "a", "function": {"name": "add", "arguments": "{}"}}])
    messages = [QUESTION, call, {"role": "tool", "tool_call_id": "a", "content": "63"}]
    request = {"model": "m", "messages": messages, "chat_template_kwargs": {"enable_thinking": True}}
    tokens = opened(tab, {"request": request, "response": {"choices": [{"message": answer("63")}]}})["reply"]["tokens"]
    assert tokens[0]["text"] == "<channel|>" and tokens[-1]["about"].startswith("text")
