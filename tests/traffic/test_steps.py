"""The findings across steps, on recordings that are written by hand."""

import json
import random
from itertools import chain

import pytest

import playground
from playground import api
from playground.chat.settings import unapplied_settings
from playground.reading import read
from tests.traffic.support import SYSTEM, TOOLS, answer, calling, checked, loud, result, said, step, user, with_id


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
        ({"chat_template_kwargs": {"enable_thinking": False}}, "with thinking off, unlike the last."),
        ({"messages": [SYSTEM, user("Two"), answer("2"), user("Three")]}, "removed history from message 2"),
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
    assert loud(found) == {} and cause in said(found[1], "cache-lost" if "thinking" in cause else "changed-history")


def test_a_thought_may_go_once_the_next_question_has_come():
    history = [user("Go"), calling(1), result(1)]
    later = [user("Go"), calling(1) | {"reasoning_content": None}, result(1), answer("Done"), user("More")]
    assert loud(checked(step(history, answer("Done")), step(later, answer("?")))) == {}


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


def test_runs_of_one_question_are_told_apart_by_their_thoughts():
    replies = [calling(1) | {"reasoning_content": thought} for thought in ("One.", "Two.")]
    firsts = [step([user("Go")], reply) for reply in replies]
    found = checked(*firsts, *(step([user("Go"), reply, result(1)], answer("Done.")) for reply in replies))
    assert not loud(found) and [row.group for row in found[:2]] == [row.group for row in found[2:]]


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


def test_questions_that_share_only_a_preamble_are_separate():
    found = checked(*(step([user("Context"), user(text)], answer("Yes")) for text in ("One?", "Two?")))
    assert not loud(found) and found[0].group != found[1].group


def test_a_timeout_is_a_warning_and_a_stopped_stream_is_not():
    row = {"request": step([user("Hi")], {})["request"]}
    assert loud(checked(row | {"metadata": {"seconds": 9, "interrupted_by": "client"}})) == {1: ["interrupted"]}
    assert not loud(checked(row | {"metadata": {"seconds": 9, "first_byte_seconds": 1, "interrupted_by": "client"}}))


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


def test_a_file_of_requests_alone_is_checked_as_steps():
    first, second = (
        step([user("Go"), calling(1), result(1)], None),
        step([user("Go"), calling(1), result(1, "Other"), calling(2), result(2)], None),
    )
    text = "\n".join(json.dumps(each["request"]) for each in (first, second))
    assert "altered-result" in [each.code for each in playground.check(text, model="pocket")]


def test_a_recorded_stream_that_just_ends_is_a_warning():
    def streamed(**end):
        body = f"data: {json.dumps({'choices': [{'delta': {'content': 'Ye'}} | end]})}\n\n"
        return step([user("Hi")], {}) | {"response": body, "metadata": {"seconds": 1}}

    assert loud(checked(streamed(finish_reason="stop"), streamed(finish_reason=None))) == {2: ["unfinished-stream"]}


def test_a_later_system_message_is_neither_the_first_nor_the_users():
    history, reminder = [SYSTEM, user("One"), answer("1")], {"role": "system", "content": "It is late. " * 900}
    rest = [user("Two"), answer("2"), user("Three")]
    found = checked(step([*history, user("Two")], answer("2")), step([*history, reminder, *rest], answer("3")))
    assert "A system message after the start" in said(found[1], "changed-history")
    assert "Most of it is system messages" in said(found[1], "context-growth")


def test_a_servers_error_has_its_status():
    row = step([user("Hi")], {}) | {"response": {"error": {"message": "Busy"}}, "metadata": {"status": 429}}
    assert "HTTP 429 Busy" in said(checked(row)[0], "server-error")


@pytest.mark.parametrize(("ending", "is_told"), [([], True), ([answer("Done.")], False)])
def test_a_user_message_straight_after_a_result_costs_the_thought(ending, is_told):
    [row] = checked(step([user("Go"), calling(1), result(1), *ending, user("Go on.")], answer("Done.")))
    assert ("lost-thought" in [each.code for each in row.findings]) == is_told and not row.failed


def test_an_answer_beside_its_results_has_finished_its_round():
    whole = calling(1) | {"tool_responses": [{"name": "read", "response": "Page 1"}], "content": "Done."}
    found = playground.check(step([user("Go"), whole, user("Go on.")], answer("Done."))["request"], model="pocket")
    assert "lost-thought" not in [each.code for each in found]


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


FLAT_CALL = {"name": "read", "arguments": "{}"}
EVENTS = 'data: {"choices": [{"delta": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]}\n\n'


@pytest.mark.parametrize(
    ("stream", "body", "codes"),
    [
        (False, None, []),
        (True, EVENTS, []),
        (True, None, ["off-spec"]),
        (False, EVENTS, ["off-spec"]),
        (False, "<html>Login</html>", ["server-error"]),
        (True, EVENTS.replace("delta", "message"), ["off-spec"]),
        (True, f"data: ping\n\n{EVENTS}", ["off-spec"]),
        (True, f": ping\n\n{EVENTS}data: [DONE]\n\n", []),
        (False, {"model": "m", "message": answer("Hi"), "done": True, "done_reason": "stop"}, ["off-spec"]),
        (False, {"choices": [{"message": answer("Hi"), "tool_calls": calling(1)["tool_calls"]}]}, ["off-spec"]),
        (False, {"choices": [{"message": {"content": [{"type": "text", "text": "Hi"}]}}]}, ["off-spec"]),
        (False, {"choices": [{"message": {"tool_calls": [FLAT_CALL | {"id": "c"}]}}]}, ["off-spec"]),
    ],
)
def test_a_recorded_body_must_be_of_the_kind_that_the_client_takes(stream, body, codes):
    row = step([user("Hi")], answer("Hi"), stream=stream) | ({"response": body} if body else {})
    recorded = row | {"path": "/v1/chat/completions", "metadata": {"status": 200, "seconds": 0.1, "time": "2026-03-01"}}
    assert loud(checked(recorded)).get(1, []) == codes
    assert not loud(checked(row))  # An application may log what it made of a stream.


@pytest.mark.parametrize(("kept", "codes"), [("I will read it.", []), (None, ["dropped-history"])])
def test_words_that_are_left_out_beside_a_call_are_told(kept, codes):
    first = step([user("Go")], calling(1) | {"content": "I will read it."})
    second = step([user("Go"), calling(1) | {"content": kept}, result(1)], answer("Done"))
    assert [each.code for each in checked(first, second)[1].findings if each.code == "dropped-history"] == codes


@pytest.mark.parametrize(("switches", "codes"), [({"enable_thinking": False}, ["thought-while-off"]), ({}, [])])
def test_a_thought_in_the_reply_to_a_request_that_wants_none_is_told(switches, codes):
    row = step([user("Hi")], answer("Hi") | {"reasoning_content": "A greeting."}, chat_template_kwargs=switches)
    assert loud(checked(row)).get(1, []) == codes


def test_a_loop_under_a_required_call_names_that_cause():
    history = [user("Go"), *chain.from_iterable([with_id(calling(1), f"c{n}"), result(n, "Same")] for n in range(3))]
    (row,) = checked(step(history, calling(1), tool_choice="required"))
    assert any("tool_choice forbids an answer" in each.message for each in row.findings)


@pytest.mark.parametrize(("arguments", "codes"), [("{}", []), ("", ["broken-arguments"]), (" ", ["broken-arguments"])])
def test_empty_arguments_in_the_history_are_told(arguments, codes):
    call = calling(1) | {"tool_calls": [{"id": "c1", "function": {"name": "read", "arguments": arguments}}]}
    assert loud(checked(step([user("Go"), call, result(1)], answer("Done")))).get(1, []) == codes


@pytest.mark.parametrize(
    ("asked", "codes"), [({"tools": TOOLS}, ["off-spec"]), ({"functions": [TOOLS[0]["function"]]}, [])]
)
def test_a_function_call_suits_only_a_request_with_functions(asked, codes):
    row = {
        "request": {"model": "m", "messages": [user("Go")]} | asked,
        "response": {"choices": [{"message": {"function_call": FLAT_CALL}, "finish_reason": "function_call"}]},
        "path": "/v1/chat/completions",
        "metadata": {"status": 200, "seconds": 0.1, "time": "2026-03-01"},
    }
    assert loud(checked(row)).get(1, []) == codes


def test_a_system_message_that_loses_its_end_is_told():
    first = step([SYSTEM | {"content": "Help. Never refund."}, user("One")], answer("1"))
    found = checked(first, step([SYSTEM, user("One"), answer("1"), user("Two")], answer("2")))
    assert loud(found) == {2: ["dropped-history"]} and "Never refund." in said(found[1], "dropped-history")


@pytest.mark.parametrize(("arguments", "is_told"), [("{}", False), ({}, True)])
def test_an_object_as_a_requests_arguments_is_noted(arguments, is_told):
    call = calling(1) | {"tool_calls": [{"id": "c1", "function": {"name": "read", "arguments": arguments}}]}
    found = api.check(step([user("Go"), call, result(1)], {})["request"], model="pocket")
    assert ("off-spec" in [each.code for each in found]) == is_told


@pytest.mark.parametrize("model", ["m", "other"])
def test_a_change_of_model_is_told(model):
    found = checked(
        step([user("Go")], calling(1)), step([user("Go"), calling(1), result(1)], answer("Done"), model=model)
    )
    assert ("changed-model" in [each.code for each in found[1].findings]) == (model != "m")


def test_a_failed_step_stays_with_the_run_whose_ids_it_has():
    def run(id):
        second = step([user("Go"), with_id(calling(1), id), result(1) | {"tool_call_id": id}], {})
        return step([user("Go")], with_id(calling(1), id)), second | {"response": {"error": {"message": "Busy"}}}

    assert [row.group[-1] for row in checked(*run("call_first"), *run("call_second"))] == ["1", "1", "2", "2"]


def test_a_call_that_begins_without_its_function_is_told():
    deltas = [{"index": 0, "id": "c", "type": "function"}, {"index": 0, "function": FLAT_CALL}]
    choices = [*({"delta": {"tool_calls": [each]}} for each in deltas), {"delta": {}, "finish_reason": "tool_calls"}]
    body = "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices)
    about = {"path": "/v1/chat/completions", "metadata": {"status": 200, "seconds": 0.1, "time": "2026-03-01"}}
    (row,) = checked(step([user("Go")], {}, stream=True) | {"response": body} | about)
    assert "without its `function`" in said(row, "off-spec")


def test_a_history_that_is_added_again_is_told_from_a_question_that_is_asked_again():
    once = [user("Go"), answer("Done")]
    first, second = step(once[:1], once[1]), step([*once, user("Go")], once[1])
    third = step([*once, *once, user("More")], answer("No"))
    assert loud(checked(first, third)) == {2: ["repeated-message"]}
    assert loud(checked(first, second, third)) == {}


def test_a_call_is_the_same_whether_a_whole_number_has_a_point_or_not():
    (row,) = checked(step([user("Go"), calling(5), result(5)], calling(5.0)))
    assert "2 times for one question" in said(row, "repeated-call")


@pytest.mark.parametrize("cut", range(5))
def test_steps_are_paired_and_compared_after_any_number_of_responses_that_a_log_cut_short(cut):
    thoughtless = {key: value for key, value in calling(1).items() if key != "reasoning_content"}
    steps = [step([user(f"Hi {n}")], answer("Hello")) for n in range(cut)]
    steps += [step([user("Go")], calling(1)), step([user("Go"), thoughtless, result(1)], answer("Done"))]
    log = "".join(
        f"{json.dumps(each['request'])}\n{json.dumps(each['response'])[: 60 if n < cut else None]}\n"
        for n, each in enumerate(steps)
    )
    assert "dropped-thought" in [each.code for each in playground.check(log, model="pocket")]


def test_a_space_in_a_tools_name_and_the_start_of_a_call_in_content_are_found():
    spaced = [{"type": "function", "function": TOOLS[0]["function"] | {"name": "read it"}}]
    found = checked(
        step([user("Go")], answer("No"), tools=spaced), step([user("Do")], calling(1) | {"content": "<|tool"})
    )
    assert loud(found) == {1: ["invalid-schema"], 2: ["unparsed-token"]}


@pytest.mark.parametrize(("text", "has_failed"), [('{"error": "No such page"}', True), ('{"error": null}', False)])
def test_a_failed_tool_is_noted_on_the_step_that_gets_its_result(text, has_failed):
    asked = [user("Go"), calling(1), result(1, text)]
    found = checked(step(asked, answer("Done")), step([*asked, answer("Done"), user("More")], answer("No")))
    assert [any(each.code == "failed-tool" for each in row.findings) for row in found] == [has_failed, False]


@pytest.mark.parametrize("place", range(7))
def test_a_text_logs_failure_is_said_on_the_step_before_it(place):
    lines = [f"INFO agent {body}" for n in range(3) for body in step([user(f"Hi {n}")], answer("Hello")).values()]
    lines.insert(place, "ERROR the tool crashed")
    found = playground.check("\n".join(lines), model="pocket")
    assert [each.row for each in found if each.code == "logged-failure"] == [max((place + 1) // 2, 1)]


def test_a_printed_request_that_a_log_cut_short_is_told_as_that():
    with pytest.raises(playground.PlaygroundError, match="part of this printed Python object is missing"):
        read(f"INFO request {str(step([user('Hi')], None)['request'])[:90]}...")


@pytest.mark.parametrize(("kept", "warned"), [(1, [3, 4]), (2, []), (3, [])])
def test_a_client_that_keeps_only_the_last_round_is_told_from_one_that_trims_older_ones(kept, warned):
    rounds = [[calling(n), result(n)] for n in range(3)]
    found = checked(*(step([user("Go"), *chain(*rounds[:n][-kept:])], calling(n)) for n in range(4)))
    assert loud(found) == {number: ["dropped-history"] for number in warned}


@pytest.mark.parametrize("thinks_first", [True, False])
def test_a_thought_belongs_before_the_words_beside_its_call(thinks_first):
    words, call = answer("Let me see."), calling(1)
    if thinks_first:
        words["reasoning_content"] = call.pop("reasoning_content")
    found = checked(step([user("Go"), words, call, result(1)], answer("Done")))
    assert loud(found) == ({} if thinks_first else {1: ["late-thought"]})


@pytest.mark.parametrize(
    ("texts", "fuse"), [(("Left: 1", "25 sold"), True), (("Done.", "Next"), True), (("[1]", "[2]"), False)]
)
def test_parts_that_fuse_are_found_in_a_question_and_in_a_result(texts, fuse):
    parts = [{"type": "text", "text": each} for each in texts]
    for messages in [user(parts)], [user("Go"), calling(1), result(1, parts)]:
        assert loud(checked(step(messages, answer("Done")))) == ({1: ["joined-parts"]} if fuse else {})


@pytest.mark.parametrize(("effort", "codes"), [("none", {1: ["ignored-switch"]}), ("high", {})])
def test_switches_that_disagree_are_found(effort, codes):
    assert loud(checked(step([user("Go")], answer("Done"), reasoning_effort=effort))) == codes


@pytest.mark.parametrize(("echoed", "codes"), [((2, 1), {1: ["result-order"]}), ((1, 2), {}), ((1, 1), {})])
def test_results_under_each_others_ids_are_known_by_the_arguments_that_they_repeat(echoed, codes):
    results = [result(n, json.dumps({"n": each})) for n, each in enumerate(echoed, 1)]
    assert loud(checked(step([user("Go"), calling(1, 2), *results], answer("Done")))) == codes


def test_an_empty_answer_in_a_requests_history_is_noted():
    (row,) = checked(step([user("Go"), answer(""), user("Well?")], answer("Done")))
    assert "Message 2" in said(row, "empty-answer")


@pytest.mark.parametrize("line", ["HTTP Response: POST %d", "Retrying due to status code %d"])
@pytest.mark.parametrize("status", [200, 500])
def test_a_status_in_the_clients_debug_log_is_a_failure_from_400_up(line, status):
    log = f"DEBUG {step([user('Go')], None)['request']}\nDEBUG {line % status}"
    assert ("logged-failure" in [each.code for each in playground.check(log, model="pocket")]) == (status == 500)


def test_one_step_has_the_findings_that_it_has_among_the_others():
    steps = [step([user("Go")], calling(1)), step([user("Go"), calling(2), result(2)], answer("Done"))]
    every = playground.check(steps, model="pocket")
    for row in 1, 2:
        assert playground.check(steps, model="pocket", row=row) == [each for each in every if each.row in (row, None)]
    assert (2, "altered-call") in [(each.row, each.code) for each in every]
    with pytest.raises(playground.PlaygroundError, match="no row 3"):
        playground.check(steps, model="pocket", row=3)


@pytest.mark.parametrize(("count", "cause"), [(10, "context is full"), (2000, "raise max_tokens")])
def test_a_cut_long_before_the_requests_limit_is_not_blamed_on_it(count, cause):
    cut = step([user("Go")], answer("It is"), {"completion_tokens": count}, max_tokens=2000)
    cut["response"]["choices"][0]["finish_reason"] = "length"
    assert cause in said(checked(cut)[0], "cut-off")
