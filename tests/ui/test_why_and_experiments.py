"""What the routes of Why and of experiments allow a visitor, and how they fail."""

import pytest

from scripts.client import Tab, card, desk
from tests.scripted import WAIT, Scripted
from tests.serving import serving

PROXY = {"X-Forwarded-For": "203.0.113.7"}


@pytest.fixture(scope="module")
def scripted():
    engine = Scripted()
    with serving(model="pocket", engines={"pocket": engine}, max_new_tokens=20, max_prompt_tokens=200) as url:
        yield url, engine


def experiment(text="Hi", variant=(), **changes):
    variants = [{"name": "A", "desk": desk(), **dict(variant)}]
    return {"desk": desk(), "variants": variants, "source": "lines", "text": text, "samples": 1} | changes


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (experiment(samples=25), "at most 24 runs"),
        (experiment("Hi\n" + "word " * 300), "prompts of up to 200 tokens"),
        (experiment(variant={"template": "{{ messages }}"}), "cannot submit templates"),
        (experiment(variant={"model": "google/gemma-4-31B-it"}), "offers only"),
        (experiment(" \n"), "at least one question"),
    ],
)
def test_a_visitors_experiment_is_capped(scripted, body, cause):
    assert cause in Tab(scripted[0], PROXY).post("experiment", **body).json()["error"]


def test_a_typed_expectation_needs_no_spaces_around_its_arrow(scripted):
    url, engine = scripted
    engine.say("Yes<turn|>", "Yes<turn|>")
    tab = Tab(url, PROXY)
    updates = list(tab.follow(tab.call("experiment", **experiment("Hi=>Yes\nHo =>No"))["job"]))
    totals = updates[-1]["totals"]["data"]
    assert (totals["runs"], totals["passed"], totals["failed"]) == (2, 1, 1)


def test_a_line_that_ends_in_an_arrow_is_asked_whole(scripted):
    url, engine = scripted
    engine.say("Yes<turn|>")
    tab = Tab(url, PROXY)
    updates = list(tab.follow(tab.call("experiment", **experiment("What is x => y? =>", expect=["Yes"]))["job"]))
    assert "\nWhat is x => y?<turn|>" in engine.requests[0].prompt.text
    assert updates[-1]["totals"]["data"]["passed"] == 1


def test_a_rows_own_length_is_capped_and_a_stopped_run_is_not_counted(scripted):
    url, engine = scripted
    engine.say("Yes<turn|>", ["No", WAIT])
    row = '{"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9999}\n'
    tab, updates = Tab(url, PROXY), []
    job = tab.call("experiment", **experiment(row * 2, source="file", expect=["Yes"]))["job"]
    for update in tab.follow(job):
        updates.append(update)
        if update.get("cell"):
            tab.call("stop", job=job)
    totals = updates[-1]["totals"]
    assert (totals["planned"], totals["data"]["runs"], totals["data"]["passed"]) == (2, 1, 1)
    assert engine.requests[0].sampling.max_tokens == 20


def test_an_engine_that_cannot_score_says_why(scripted):
    response = Tab(scripted[0]).post("why", desk=desk(card("Hi"), card("Yes", "assistant")), cards=[1])
    assert response.json()["error"] == Scripted.scoring_obstacle


def test_a_visitor_has_only_so_many_parts_measured():
    with serving(model="pocket") as url:
        tab, state = Tab(url, PROXY), desk(card("Hello. " * 30), card("Yes", "assistant"))
        *_, last = tab.follow(tab.call("why", desk=state, cards=[1], explain=True, measure=99)["job"])
    assert (last["explanation"]["measured"], last["explanation"]["more"]) == (16, False)


def test_a_cell_keeps_malformed_text_out_of_its_answer(scripted):
    url, engine = scripted
    engine.say("No<|tool_call>Yes<turn|>")
    tab = Tab(url, PROXY)
    updates = tab.follow(tab.call("experiment", **experiment("Hi => Yes"))["job"])
    (cell,) = filter(None, (each.get("cell") for each in updates))
    assert (cell["passed"], cell["content"]) == (False, "No") and "Yes" in cell["malformed"]
