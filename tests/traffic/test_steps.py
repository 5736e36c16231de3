"""The findings across steps, on recordings that are written by hand."""

import copy
import json
import random
from itertools import chain, pairwise

import pytest

import playground
from playground import api
from playground.chat.settings import unapplied_settings
from playground.checkpoint import load
from playground.reading import read, rows
from playground.traffic.steps import check_steps

ABOUT = {"description": "Does it.", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}
TOOLS = [{"type": "function", "function": {"name": name} | ABOUT} for name in ("read", "poll")]
SYSTEM = {"role": "system", "content": "Help."}


def user(text):
    return {"role": "user", "content": text}


def answer(text):
    return {"role": "assistant", "content": text}


def calling(*values, name="read"):
    calls = [{"id": f"c{n}", "function": {"name": name, "arguments": json.dumps({"n": n})}} for n in values]
    return {"role": "assistant", "reasoning_content": f"Now {values}.", "tool_calls": calls}


def result(n, text=None):
    return {"role": "tool", "tool_call_id": f"c{n}", "content": text or f"Page {n}"}


def step(messages, reply, usage=None, **request):
    body = {
        "model": "m",
        "messages": messages,
        "tools": TOOLS,
        "chat_template_kwargs": {"enable_thinking": True},
    } | request
    response = {"choices": [{"message": reply, "finish_reason": "stop"}], "usage": usage or {}}
    return copy.deepcopy({"request": body, "response": response})


def checked(*steps):
    return list(check_steps(rows("".join(f"{json.dumps(each)}\n" for each in steps)), load("pocket")))


def loud(found):
    return {row.number: [each.code for each in row.findings if each.severity != "note"] for row in found if row.failed}


def said(row, code):
    return next(each.message for each in row.findings if each.code == code)


def correct_agent(rng, name):
    """It retries, calls in parallel, asks the same twice, and forgets its oldest questions."""
    turns = []
    for number in range(4):
        turns = [*turns[-rng.randint(1, 3) :], turn := [user(rng.choice([f"{name} again", f"{name} {number}"]))]]
        for _ in range(rng.randint(0, 3)):
            values = [rng.randrange(10**6) for _ in range(rng.randint(1, 2))]
            if rng.random() < 0.3:
                yield step([SYSTEM, *chain(*turns)], calling(rng.randrange(10**6)))
            yield step([SYSTEM, *chain(*turns)], reply := calling(*values))
            turn += [reply, *map(result, values)]
        yield step([SYSTEM, *chain(*turns)], reply := answer(f"{name} {rng.random()}"))
        turn.append(reply)


@pytest.mark.parametrize("seed", range(12))
def test_correct_agents_that_take_turns_are_told_apart_and_get_no_warning(seed):
    rng = random.Random(seed)
    agents = {name: list(correct_agent(rng, name)) for name in ("A", "B")}
    names = [name for name, steps in agents.items() for _ in steps]
    rng.shuffle(names)
    found = checked(*(agents[name].pop(0) for name in names))
    assert loud(found) == {}
    pairs = {(name, row.group) for name, row in zip(names, found, strict=True)}
    assert len(pairs) == len({group for _, group in pairs}) <= 4  # A first request that is sent twice begins twice.


def test_the_tokens_that_the_cache_loses_are_counted_from_the_first_difference():
    first = step([{"role": "system", "content": "Now: 2026-03-01 10:00. Help."}, user("Go")], answer("Done"))
    second = step(
        [{"role": "system", "content": "Now: 2026-03-01 10:07. Help."}, user("Go"), answer("Done"), user("More")],
        answer("?"),
    )
    old, new = (api.render(each["request"], model="pocket").ids.tolist() for each in (first, second))
    kept = next(n for n in range(len(old)) if old[n] != new[n])
    found = checked(first, second)
    assert loud(found) == {2: ["cache-lost"]}
    assert f"loses {len(old) - kept} tokens: this prompt stops matching step 1's at token {kept}." in said(
        found[1], "cache-lost"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tools": TOOLS[:1]}, "The tools have changed: poll was removed."),
        ({"chat_template_kwargs": {"enable_thinking": False}}, "Thinking was switched off."),
        ({"messages": [SYSTEM, user("Two"), answer("2"), user("Three")]}, "removed history, from message 2"),
        (
            {"messages": [SYSTEM, user("One"), answer("I"), user("Two"), answer("2"), user("Three")]},
            "Message 3 has “I”",
        ),
    ],
)
def test_a_deliberate_change_is_a_note_with_its_cause(change, cause):
    history = [SYSTEM, user("One"), answer("1"), user("Two")]
    second = step([*history, answer("2"), user("Three")], answer("3"))
    second["request"] |= change
    found = checked(step(history, answer("2")), second)
    assert loud(found) == {} and cause in said(found[1], "cache-lost")


def test_one_of_two_calls_left_out_is_named():
    found = checked(
        step([user("Go")], calling(1, 2)),
        step([user("Go"), calling(1, 2) | {"tool_calls": calling(1)["tool_calls"]}, result(1)], answer("Done")),
    )
    assert loud(found) == {2: ["altered-call"]} and '{"n": 2}' in said(found[1], "altered-call")


def test_a_thought_may_go_once_the_next_question_has_come():
    history = [user("Go"), calling(1), result(1)]
    later = [user("Go"), calling(1) | {"reasoning_content": None}, result(1), answer("Done"), user("More")]
    assert loud(checked(step(history, answer("Done")), step(later, answer("?")))) == {}


@pytest.mark.parametrize(("texts", "expected"), [(["10%", "50%"], {}), (["Busy", "Busy"], {1: ["repeated-call"]})])
def test_polling_is_a_loop_only_while_the_result_stays_the_same(texts, expected):
    history = [user("Go"), *(each for text in texts for each in (calling(1, name="poll"), result(1, text)))]
    assert loud(checked(step(history, calling(1, name="poll")))) == expected


def test_a_count_that_differs_and_what_fills_the_context_are_named():
    first, second = step([user("Go")], calling(1)), [user("Go"), calling(1), result(1, "word " * 2500)]
    found = checked(first, step(second, answer("Done"), {"prompt_tokens": 2048}))
    assert loud(found) == {2: ["server-count"]} and "may have cut" in said(found[1], "server-count")
    assert "Most of it is results of read" in said(found[1], "context-growth")


def test_a_run_names_each_setting_that_it_does_not_apply():
    named = {"stop": "x", "response_format": {"type": "json_object"}, "tool_choice": "none", "frequency_penalty": 1}
    request = {
        "model": "m",
        "messages": [user("Hi")],
        "max_tokens": 1,
        "n": 1,
        "presence_penalty": 0,
        "seed": -1,
    } | named
    [notice] = api.run(request, model="pocket").rounds[0].notices
    assert sorted(notice.split("`")[1::2]) == sorted(named) and not unapplied_settings({"temperature": 0.5, "stop": []})


@pytest.mark.parametrize(
    ("turns", "code"), [(["Two"], "dropped-history"), (["One\n\nTwo"], "server-rendering"), (["One", "Two"], None)]
)
def test_turns_that_a_server_joins_are_not_dropped_history(turns, code, tmp_path):
    prompt = "<bos>" + "".join(f"<|turn>user\n{text}<turn|>\n" for text in turns) + "<|turn>model\n"
    row = step([user("One"), user("Two")], answer("?"), tools=None, chat_template_kwargs={})
    (file := tmp_path / "one.jsonl").write_text(json.dumps(row | {"metadata": {"seconds": 1, "server_prompt": prompt}}))
    assert [each.code for each in api.check(file, model="pocket") if each.severity != "note"] == (
        [code] if code else []
    )


def test_a_failure_that_is_not_json_is_no_answer():
    row = step([user("Hi")], {}) | {"response": "Bad Gateway", "metadata": {"status": 502}}
    assert loud(checked(row)) == {1: ["server-error"]}
    assert "HTTP 502 Bad Gateway" in said(checked(row)[0], "server-error") and not read(row).reply.parsed().content


def test_retries_of_a_failed_request_are_one_conversation():
    answered = step([user("Hi")], answer("Hello"))
    failed = answered | {"response": {"error": {"message": "Busy"}}}
    found = checked(failed, failed, answered, answered)
    assert [row.group[-1] for row in found] == ["1", "1", "1", "2"]
    assert loud(found) == {1: ["server-error"], 2: ["server-error"]}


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


def test_runs_of_one_question_are_told_apart_by_their_thoughts():
    replies = [calling(1) | {"reasoning_content": thought} for thought in ("One.", "Two.")]
    firsts = [step([user("Go")], reply) for reply in replies]
    found = checked(*firsts, *(step([user("Go"), reply, result(1)], answer("Done.")) for reply in replies))
    assert not loud(found) and [row.group for row in found[:2]] == [row.group for row in found[2:]]


def with_id(message, id):
    return message | {"tool_calls": [message["tool_calls"][0] | {"id": id}]}


def test_runs_that_drop_their_thoughts_are_told_apart_by_the_ids_of_their_calls():
    replies = [with_id(calling(1), name) | {"reasoning_content": f"Run {name}."} for name in "ab"]
    firsts = [step([user("Go")], reply) for reply in replies]
    sent = [
        [user("Go"), with_id(calling(1), name) | {"reasoning_content": None}, result(1) | {"tool_call_id": name}]
        for name in "ab"
    ]
    found = checked(*firsts, *(step(each, answer("Done.")) for each in sent))
    assert ["Run a." in said(found[2], "dropped-thought"), "Run b." in said(found[3], "dropped-thought")] == [True] * 2


@pytest.mark.parametrize("ids", [("a1", "a2", "b1", "b2"), ("call_0",) * 4])
def test_a_request_that_lost_its_question_continues_its_own_run(ids):
    def rounds(name, ids):
        calls = [with_id(calling(n), id) | {"reasoning_content": f"{name}{n}"} for n, id in enumerate(ids)]
        return [each for n, call in enumerate(calls) for each in (call, result(n) | {"tool_call_id": ids[n]})]

    a, b = rounds("a", ids[:2]), rounds("b", ids[2:])
    steps = [step([user(f"Go {name}"), *run[:end]], run[end]) for name, run in (("b", b), ("a", a)) for end in (0, 2)]
    found = checked(*steps, step(b, answer("Done.")))
    assert found[-1].group == found[0].group and "dropped-thought" not in loud(found).get(5, [])


def test_a_client_that_sends_results_as_questions_and_no_call_is_one_looping_conversation():
    found = checked(*(step([user("Go"), *[user("Tool result: 1")] * count], calling(1)) for count in range(4)))
    assert len({row.group for row in found}) == 1
    assert all(f"in step {row.number - 1}:" in said(row, "altered-call") for row in found[1:])


def test_a_client_that_never_sends_the_answers_back():
    steps = [step([user(f"Question {n}") for n in range(count)], answer(f"Answer {count}")) for count in (1, 2, 3)]
    assert loud(checked(*steps)) == {2: ["dropped-history"], 3: ["dropped-history"]}
    steps[0]["response"]["choices"][0]["finish_reason"] = None  # The user stopped that one.
    assert loud(checked(*steps[:2])) == {}


def test_questions_that_share_only_a_preamble_are_separate():
    found = checked(*(step([user("Context"), user(text)], answer("Yes")) for text in ("One?", "Two?")))
    assert not loud(found) and found[0].group != found[1].group


def test_a_timeout_is_a_warning_and_a_stopped_stream_is_not():
    row = {"request": step([user("Hi")], {})["request"]}
    assert loud(checked(row | {"metadata": {"seconds": 9, "interrupted_by": "client"}})) == {1: ["interrupted"]}
    assert not loud(checked(row | {"metadata": {"seconds": 9, "first_byte_seconds": 1, "interrupted_by": "client"}}))


def test_a_loop_is_found_though_the_client_urges_the_model_on_after_each_result():
    rounds = [calling(1), result(1), user("Go on.")]
    assert loud(checked(*(step([user("Go"), *rounds * count], calling(1)) for count in range(3)))) == {
        3: ["repeated-call"]
    }


def test_a_window_of_one_round_is_a_fault_once_the_model_repeats_what_fell_out():
    def window(*calls):
        first = step([user("Go")], calling(calls[0]))
        return checked(first, *(step([user("Go"), calling(a), result(a)], calling(b)) for a, b in pairwise(calls)))

    assert (loud(window(1, 2, 3)), loud(window(1, 2, 1))) == ({}, {3: ["dropped-history"]})


def test_a_round_that_is_put_before_older_ones_is_named():
    one, two = [calling(1), result(1)], [calling(2), result(2)]
    found = checked(step([user("Go"), *one], calling(2)), step([user("Go"), *two, *one], answer("Done.")))
    assert "Message 2 is new" in said(found[1], "cache-lost")


@pytest.mark.parametrize(("seconds", "expected"), [(5, {}), (0.5, {3: ["repeated-request"]})])
def test_runs_that_overlap_in_time_are_not_one_stuck_client(seconds, expected):
    times = [{"metadata": {"time": f"2027-01-01T10:00:0{n}+00:00", "seconds": seconds}} for n in range(3)]
    assert loud(checked(*(step([user("Go")], calling(1)) | each for each in times))) == expected


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (lambda schema: {"function": {"name": "read"}, "parameters": schema}, "beside `function`"),
        (lambda schema: {"function": {"name": "read", "params": schema}}, "under `params`"),
        (lambda schema: {"function": {"name": "read", "parameters": schema, "required": ["n"]}}, "not inside"),
    ],
)
def test_a_part_of_a_tool_in_the_wrong_place(tool, cause):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    rows = checked(*[step([user("Go")], answer("No."), tools=[{"type": "function"} | tool(schema)])] * 2)
    assert cause in said(rows[0], "lost-schema")


@pytest.mark.parametrize(("between", "is_loop"), [((2, 3, 4), False), ((2, 2, 2), True)])
def test_a_test_after_each_new_edit_is_no_loop(between, is_loop):
    calls = [each for edit in between for each in (edit, 1)]
    history = [user("Go"), *(each for n in calls[:-1] for each in (calling(n), result(n)))]
    assert ("repeated-call" in loud(checked(step(history, calling(1)))).get(1, [])) == is_loop


def test_a_call_that_is_left_out_is_named_though_the_model_then_answers():
    found = checked(step([user("Go")], calling(1)), step([user("Go"), user("Tool result: 1")], answer("Done.")))
    assert loud(found) == {2: ["altered-call"]} and "The earlier messages" in said(found[1], "cache-lost")


def test_a_file_of_requests_alone_is_checked_as_steps():
    first, second = (
        step([user("Go"), calling(1), result(1)], None),
        step([user("Go"), calling(1), result(1, "Other"), calling(2), result(2)], None),
    )
    text = "\n".join(json.dumps(each["request"]) for each in (first, second))
    assert "altered-result" in [each.code for each in playground.check(text, model="pocket")]


@pytest.mark.parametrize("kept", [1, 2, 3])
def test_a_window_of_rounds_with_one_result_alters_nothing(kept):
    rounds = [[calling(n), result(n, "ok")] for n in range(6)]
    found = checked(*(step([SYSTEM, user("Go"), *chain(*rounds[:n][-kept:])], calling(n)) for n in range(6)))
    assert loud(found) == {} and "removed history" in said(found[-1], "cache-lost")


def test_a_loop_in_a_window_is_not_blamed_on_a_missing_result():
    replies = [with_id(calling(1), f"call_{n}") for n in range(4)]
    rounds = [[], *([each, result(1) | {"tool_call_id": f"call_{n}"}] for n, each in enumerate(replies))]
    found = checked(*(step([user("Go"), *sent], reply) for sent, reply in zip(rounds, replies, strict=False)))
    assert "keeps only the latest rounds" in said(found[-1], "repeated-request")


def test_a_recorded_stream_that_just_ends_is_a_warning():
    def streamed(**end):
        body = f"data: {json.dumps({'choices': [{'delta': {'content': 'Ye'}} | end]})}\n\n"
        return step([user("Hi")], {}) | {"response": body, "metadata": {"seconds": 1}}

    assert loud(checked(streamed(finish_reason="stop"), streamed(finish_reason=None))) == {2: ["unfinished-stream"]}


def test_a_later_system_message_is_neither_the_first_nor_the_users():
    history, reminder = [SYSTEM, user("One"), answer("1")], {"role": "system", "content": "It is late. " * 900}
    rest = [user("Two"), answer("2"), user("Three")]
    found = checked(step([*history, user("Two")], answer("2")), step([*history, reminder, *rest], answer("3")))
    assert "A system message after the start" in said(found[1], "cache-lost")
    assert "Most of it is system messages" in said(found[1], "context-growth")


@pytest.mark.parametrize(("kept", "is_lost"), [("", True), (None, True), (".", True), ("It is 42", False)])
def test_an_answer_of_which_the_client_keeps_next_to_nothing(kept, is_lost):
    found = checked(
        step([user("Sum?")], answer("It is 42.")), step([user("Sum?"), answer(kept), user("So?")], answer("?"))
    )
    assert loud(found) == ({2: ["dropped-history"]} if is_lost else {})


def test_a_servers_error_has_its_status():
    row = step([user("Hi")], {}) | {"response": {"error": {"message": "Busy"}}, "metadata": {"status": 429}}
    assert "HTTP 429 Busy" in said(checked(row)[0], "server-error")


def test_a_step_that_is_picked_says_that_it_was_not_compared(tmp_path):
    file = tmp_path / "steps.jsonl"
    recorded = {"path": "/v1/chat/completions", "metadata": {"status": 200}}
    file.write_text("".join(json.dumps(step([user(text)], answer("1")) | recorded) + "\n" for text in "AB"))
    told = [{each.code for each in playground.check(file, model="pocket", row=row)} for row in (None, 2)]
    assert ["more-rows" in each for each in told] == [False, True]


@pytest.mark.parametrize(("reply", "found"), [(calling(1), {2: ["dropped-history"]}), (answer("Yes."), {})])
def test_a_client_that_keeps_only_questions_and_answers(reply, found):
    first = step([user("Go"), calling(1), result(1)], answer("Done."))
    rows = checked(first, step([user("Go"), answer("Done."), user("Is it?")], reply))
    assert loud(rows) == found and "The client has removed history" in said(rows[1], "cache-lost")


def test_an_answer_whose_chunks_were_each_stripped():
    steps = step([user("Sum?")], answer("It is 42.")), step([user("Sum?"), answer("Itis42."), user("So?")], answer("?"))
    assert loud(checked(*steps)) == {2: ["dropped-history"]}


@pytest.mark.parametrize(("ending", "is_told"), [([], True), ([answer("Done.")], False)])
def test_a_user_message_straight_after_a_result_costs_the_thought(ending, is_told):
    [row] = checked(step([user("Go"), calling(1), result(1), *ending, user("Go on.")], answer("Done.")))
    assert ("lost-thought" in [each.code for each in row.findings]) == is_told and not row.failed


def test_an_answer_beside_its_results_has_finished_its_round():
    whole = calling(1) | {"tool_responses": [{"name": "read", "response": "Page 1"}], "content": "Done."}
    found = playground.check(step([user("Go"), whole, user("Go on.")], answer("Done."))["request"], model="pocket")
    assert "lost-thought" not in [each.code for each in found]


@pytest.mark.parametrize(("kept", "found"), [("Greet them.Hi", {2: ["thought-in-content"]}), ("Hi", {})])
def test_a_thought_that_the_client_joins_to_the_answer(kept, found):
    first = step([user("Hello")], answer("Hi") | {"reasoning_content": "Greet them."})
    assert loud(checked(first, step([user("Hello"), answer(kept), user("So?")], answer("?")))) == found


def test_an_empty_question():
    assert loud(checked(step([SYSTEM, user(" ")], answer("?")))) == {1: ["empty-question"]}


@pytest.mark.parametrize(
    ("thought", "found"), [("So.\ncall:read{n:1}", {1: ["unparsed-call"]}), ("No call:read{n:1}", {})]
)
def test_a_call_without_markers_at_the_end_of_a_thought(thought, found):
    assert loud(checked(step([user("Go")], answer("Let me see.") | {"reasoning_content": thought}))) == found


def test_the_second_of_two_equal_calls_gets_a_note():
    [row] = checked(step([user("Go"), calling(1), result(1)], calling(1)))
    assert "twice" in said(row, "repeated-call") and not row.failed


def test_parse_has_broken_arguments_among_its_problems():
    broken = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "read", "arguments": '{"n": '}}]}
    with pytest.warns(UserWarning, match="not a JSON object"):
        [problem] = playground.parse(json.dumps(step([user("Go")], broken))).problems
    assert (problem.code, problem.raw) == ("broken-arguments", '{"n": ')
