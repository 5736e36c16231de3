"""Clients that drop, change or repeat parts of the history between steps."""

from itertools import chain, pairwise

import pytest

from tests.traffic.support import SYSTEM, answer, calling, checked, loud, result, said, step, user, with_id


def test_one_of_two_calls_left_out_is_named():
    found = checked(
        step([user("Go")], calling(1, 2)),
        step([user("Go"), calling(1, 2) | {"tool_calls": calling(1)["tool_calls"]}, result(1)], answer("Done")),
    )
    assert loud(found) == {2: ["altered-call"]} and '{"n": 2}' in said(found[1], "altered-call")


@pytest.mark.parametrize(("texts", "expected"), [(["10%", "50%"], {}), (["Busy", "Busy"], {1: ["repeated-call"]})])
def test_polling_is_a_loop_only_while_the_result_stays_the_same(texts, expected):
    history = [user("Go"), *(each for text in texts for each in (calling(1, name="poll"), result(1, text)))]
    assert loud(checked(step(history, calling(1, name="poll")))) == expected


def test_a_client_that_never_adds_the_result_or_forgets_its_tools():
    first = step([user("Go")], calling(1))
    assert loud(checked(first, first, first)) == {3: ["repeated-request"]}
    assert loud(checked(*[step([user("Go")], answer("Done"))] * 3)) == {}
    second = step([user("Go"), calling(1), result(1)], answer("Done"), tools=None)
    assert loud(checked(first, second)) == {2: ["dropped-tools"]}


@pytest.mark.parametrize("fed", [user("Result: Page 1"), result(1)])
def test_a_client_that_keeps_only_the_content_has_left_out_the_call(fed):
    first, second = checked(step([user("Go")], calling(1)), step([user("Go"), answer(""), fed], answer("Done.")))
    assert first.group == second.group and "left out a call" in said(second, "altered-call")


def test_a_system_message_that_is_dropped_between_rounds():
    steps = step([SYSTEM, user("Go")], calling(1)), step([user("Go"), calling(1), result(1)], answer("Done."))
    assert loud(checked(*steps)) == {2: ["dropped-history"]}


def test_a_client_that_sends_results_as_questions_and_no_call_is_one_looping_conversation():
    found = checked(*(step([user("Go"), *[user("Tool result: 1")] * count], calling(1)) for count in range(4)))
    assert len({row.group for row in found}) == 1
    assert all(f"in step {row.number - 1}:" in said(row, "altered-call") for row in found[1:])


def test_a_client_that_never_sends_the_answers_back():
    steps = [step([user(f"Question {n}") for n in range(count)], answer(f"Answer {count}")) for count in (1, 2, 3)]
    assert loud(checked(*steps)) == {2: ["dropped-history"], 3: ["dropped-history"]}
    steps[0]["response"]["choices"][0]["finish_reason"] = None  # The user stopped that one.
    assert loud(checked(*steps[:2])) == {}


def test_a_loop_is_found_though_the_client_urges_the_model_on_after_each_result():
    rounds = [calling(1), result(1), user("Go on.")]
    assert loud(checked(*(step([user("Go"), *rounds * count], calling(1)) for count in range(3)))) == {
        3: ["repeated-call"]
    }


def test_a_window_of_one_round_is_a_fault_and_a_call_that_it_makes_the_model_repeat_is_named():
    def window(*calls):
        first = step([user("Go")], calling(calls[0]))
        return checked(first, *(step([user("Go"), calling(a), result(a)], calling(b)) for a, b in pairwise(calls)))

    for last, cause in (3, "latest result of step 2"), (1, "the model calls it again"):
        found = window(1, 2, last)
        assert loud(found) == {3: ["dropped-history"]} and cause in said(found[2], "dropped-history")


def test_a_round_that_is_put_before_older_ones_is_named():
    one, two = [calling(1), result(1)], [calling(2), result(2)]
    found = checked(step([user("Go"), *one], calling(2)), step([user("Go"), *two, *one], answer("Done.")))
    assert "Message 2 is new" in said(found[1], "changed-history")


@pytest.mark.parametrize(("seconds", "expected"), [(5, {}), (0.5, {3: ["repeated-request"]})])
def test_runs_that_overlap_in_time_are_not_one_stuck_client(seconds, expected):
    times = [{"metadata": {"time": f"2027-01-01T10:00:0{n}+00:00", "seconds": seconds}} for n in range(3)]
    assert loud(checked(*(step([user("Go")], calling(1)) | each for each in times))) == expected


@pytest.mark.parametrize(("between", "is_loop"), [((2, 3, 4), False), ((2, 2, 2), True)])
def test_a_test_after_each_new_edit_is_no_loop(between, is_loop):
    calls = [each for edit in between for each in (edit, 1)]
    history = [user("Go"), *(each for n in calls[:-1] for each in (calling(n), result(n)))]
    assert ("repeated-call" in loud(checked(step(history, calling(1)))).get(1, [])) == is_loop


def test_a_call_that_is_left_out_is_named_though_the_model_then_answers():
    found = checked(step([user("Go")], calling(1)), step([user("Go"), user("Tool result: 1")], answer("Done.")))
    assert loud(found) == {2: ["altered-call"]} and "The earlier messages" in said(found[1], "cache-lost")


@pytest.mark.parametrize("kept", [1, 2, 3])
def test_a_window_of_rounds_with_one_result_alters_nothing(kept):
    rounds = [[calling(n), result(n, "ok")] for n in range(6)]
    found = checked(*(step([SYSTEM, user("Go"), *chain(*rounds[:n][-kept:])], calling(n)) for n in range(6)))
    assert loud(found) == {} and "removed history" in said(found[-1], "changed-history")


def test_a_loop_in_a_window_is_not_blamed_on_a_missing_result():
    replies = [with_id(calling(1), f"call_{n}") for n in range(4)]
    rounds = [[], *([each, result(1) | {"tool_call_id": f"call_{n}"}] for n, each in enumerate(replies))]
    found = checked(*(step([user("Go"), *sent], reply) for sent, reply in zip(rounds, replies, strict=False)))
    assert "keeps only the latest rounds" in said(found[-1], "repeated-request")


@pytest.mark.parametrize(("kept", "is_lost"), [("", True), (None, True), (".", True), ("It is 42", False)])
def test_an_answer_of_which_the_client_keeps_next_to_nothing(kept, is_lost):
    found = checked(
        step([user("Sum?")], answer("It is 42.")), step([user("Sum?"), answer(kept), user("So?")], answer("?"))
    )
    assert loud(found) == ({2: ["dropped-history"]} if is_lost else {})


@pytest.mark.parametrize(("reply", "found"), [(calling(1), {2: ["dropped-history"]}), (answer("Yes."), {})])
def test_a_client_that_keeps_only_questions_and_answers(reply, found):
    first = step([user("Go"), calling(1), result(1)], answer("Done."))
    rows = checked(first, step([user("Go"), answer("Done."), user("Is it?")], reply))
    assert loud(rows) == found and "The client has removed history" in said(rows[1], "changed-history")


def test_an_answer_whose_chunks_were_each_stripped():
    steps = step([user("Sum?")], answer("It is 42.")), step([user("Sum?"), answer("Itis42."), user("So?")], answer("?"))
    assert loud(checked(*steps)) == {2: ["dropped-history"]}


@pytest.mark.parametrize(("kept", "found"), [("Greet them.Hi", {2: ["thought-in-content"]}), ("Hi", {})])
def test_a_thought_that_the_client_joins_to_the_answer(kept, found):
    first = step([user("Hello")], answer("Hi") | {"reasoning_content": "Greet them."})
    assert loud(checked(first, step([user("Hello"), answer(kept), user("So?")], answer("?")))) == found


def test_a_thought_is_not_dropped_because_an_old_call_stands_before_its_own():
    first, second = (calling(n) | {"reasoning_content": f"Read {n}."} for n in (1, 2))
    both = second | {"tool_calls": [*first["tool_calls"], *second["tool_calls"]]}
    sent = [user("Go"), first, result(1)]
    steps = step(sent[:1], first), step(sent, second), step([*sent, both, result(1), result(2)], answer("Done"))
    assert "dropped-thought" not in {each.code for row in checked(*steps) for each in row.findings}


@pytest.mark.parametrize(("kept", "found"), [("At nine.", []), ("Hello.At nine.", ["warning"]), ("At ten.", ["note"])])
def test_an_answer_that_comes_back_changed(kept, found):
    sent = [user("Hi"), answer("Hello."), user("When?")]
    *_, last = checked(step(sent, answer("At nine.")), step([*sent, answer(kept), user("Sure?")], answer("Yes.")))
    assert [each.severity for each in last.findings if each.code == "altered-answer"] == found


def test_a_round_that_fell_out_is_not_taken_for_the_next_one_with_the_same_call():
    replies = [with_id(calling(1), f"call_{n}") | {"reasoning_content": f"Try {n}."} for n in range(3)]
    rounds = [[], *([each, result(1, f"No. {n}") | {"tool_call_id": f"call_{n}"}] for n, each in enumerate(replies))]
    found = checked(*(step([user("Go"), *sent], reply) for sent, reply in zip(rounds, replies, strict=False)))
    assert {each.code for each in found[-1].findings if each.severity != "note"} == {"dropped-history"}
