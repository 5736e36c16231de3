"""The mistakes of prompts.jsonl, which is model-written and model-labelled after public bug reports."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from playground import conversation, reading
from playground.checks import check
from tests import media, reference
from tests.checks.support import EMPTY, large, named, small

CASES = {case["id"]: case for case in map(json.loads, Path(__file__).with_name("prompts.jsonl").open(encoding="utf-8"))}
CALL = '<|tool_call>call:shelf_count{item:<|"|>mugs<|"|>}<tool_call|>'
RESULT = '<|tool_response>response:shelf_count{value:<|"|>14<|"|>}<tool_response|>'
ASKED = "Name a river.<turn|>\n<|turn>model\n"
ASKED_OLD = "Name a river.<end_of_turn>\n<start_of_turn>model\n"

# Each case's codes, and what the prompt holds once the first finding's fix is applied. Without a fix, what it says.
EXPECTED = {
    "bos-double": (["extra-bos"], f"<bos><start_of_turn>user\n{ASKED_OLD}"),
    "bos-missing": (["missing-bos"], "<bos>Three rivers"),
    "gemma3-markers-on-gemma4": (["other-generation"] * 2, f"<bos><|turn>user\n{ASKED}"),
    "no-turn-markers": (["missing-bos", "no-turns"], "<bos>Name a river."),
    "no-newline-after-role": (["no-newline-after-role"], ASKED_OLD),
    "gemma2-system-role": (["no-system-role"], f"user\nBe brief.\n\n{ASKED_OLD}"),
    "gemma3-roles-must-alternate": (["template-error"], "message 3, role tool"),
    "control-token-in-user-text": (["typed-control"], "What does <turn|> mean"),
    "schema-anyof": (["lost-schema"], 'limit:{nullable:true,type:<|"|>INTEGER<|"|>}'),
    "schema-enum-not-string": (["lost-schema"], "(enum: [1, 2, 5]; minimum: 1; default: 2)"),
    "schema-param-named-like-keyword": (["keyword-parameter"], "before 2026-04-28"),
    "schema-stray-comma": ([], 'tags:{items:{type:<|"|>STRING<|"|>},type:'),
    "schema-root-without-type": (["malformed-declaration"], 'type:<|"|>OBJECT<|"|>}}<tool|>'),
    "tool-missing-wrapper": (["flat-tool"], "Wrapped"),
    "arguments-json-string": (["string-arguments"], "decoded"),
    "null-printed-as-None": ([], "aisle:null"),
    "tool-result-without-name": (["result-name"], RESULT),
    "tool-content-is-object": (["result-as-data"], "tool_responses"),
    "role-tool-on-launch-template": ([], CALL + RESULT),
    "tool-result-stringified": (["result-as-string"], "response:shelf_count{left:14}"),
    "prompt-tail-trimmed-after-tool": ([], 'bin K-4086<|"|>}<tool_response|>'),
    "turn-unclosed-before-user": ([], f"{RESULT}<turn|>\n<|turn>user"),
    "text-plus-call-strands-generation": (["text-after-call"], f"Let me look.{CALL}{RESULT}"),
    "text-rendered-after-result": (["text-after-call"], f"Let me look.{CALL}{RESULT}Fourteen.<turn|>"),
    "turn-closed-mid-loop": (["text-after-call"], f"<|turn>model\nLet me look.{CALL}{RESULT}Fourteen.<turn|>"),
    "consecutive-assistant": (["joined-messages"], "The Oder.\n\nOr the Ebro.<turn|>"),
    "system-content-list": ([], "system\nBe brief."),
    "thought-dropped-in-tool-loop": (["thought-in-content"], f"Check the shelf first.\n<channel|>{CALL}"),
    "reasoning-as-list": (["thought-list"], "joined"),
    "no-empty-channel-on-large-model": (["no-empty-thought"], ASKED + EMPTY),
    "empty-channel-not-in-history": ([], "<|turn>model\nThe Po."),
    "thinking-not-switched-on": (["thinking-off"], "<|turn>system\n<|think|>\n"),
    "think-token-without-newline": ([], "<|think|>\nBe brief."),
    "tool-response-not-a-stop": (["missing-stop"], "stop at <|tool_response> (50)."),
    "turn-end-not-a-stop": (["missing-stop"], "<|tool_response> (50) and <turn|> (106)"),
    "stale-gemma3-stop-string": (["stale-stop"], "Remove it"),
    "assistant-mask-all-zero": (["empty-mask"], "all zeros"),
    "prompt-not-a-prefix": ([], "<|turn>model\nThe Po."),
    "training-thought-dropped": ([], "Pick a short one."),
    "extra-eos-between-turns": (["extra-eos", "no-model-turn"], "The Po.<end_of_turn>\n<start_of_turn>user"),
    "budget-too-low-for-text": (["image-shrunk"], "<|image>" + "<|image|>" * 1081 + "<image|>"),
    "image-in-tool-result": ([], "<tool_response|><|image>"),
    "truncation-cuts-image": (["truncated"], "needs 512"),
    "newlines-around-image": ([], "<image|>Read the label."),
    "audio-over-30s": (["clip-split"], "first 30 seconds"),
    "audio-in-model-turn": (["no-newline-after-role", "misplaced-media", "media-absent"], "model\n<|audio|>"),
    "audio-before-text": (["audio-first"], "what is said.<|audio>"),
    "audio-to-model-without-audio": (["cannot-run"], "takes no audio"),
}

# What the same conversations meet in the template that had the fault.
WITH_OLD_TEMPLATES = [
    ("schema-param-named-like-keyword", "gemma4_v7", "lost-schema"),
    ("schema-stray-comma", "gemma4_v6", "malformed-declaration"),
    ("null-printed-as-None", "gemma4_v9", "malformed-call"),
    ("role-tool-on-launch-template", "gemma4_v2", "result-as-turn"),
    ("turn-unclosed-before-user", "gemma4_v9", "unclosed-turn"),
    ("consecutive-assistant", "gemma4_v9", "unopened-turn"),
    ("system-content-list", "gemma4_v6", "lost-text"),
    ("training-thought-dropped", "gemma4_v8", "lost-thought"),
    ("image-in-tool-result", "gemma4_v8", "cannot-run"),
    ("think-token-without-newline", "gemma4_v6", "outdated-template"),
    ("newlines-around-image", "gemma4_v6", "outdated-template"),
]


def checkpoint_of(name):
    if name == "gemma-4-E2B":
        return replace(small(), template=None)
    if name.startswith(("gemma-2", "gemma-3")):
        return media.gemma3().with_template(reference.template("gemma" if "-2-" in name else "gemma3"))
    return large() if "31B" in name else small()


def opened(case):
    data = json.loads(json.dumps(CASES[case]["input"]))
    name, files = data.pop("model"), iter(data.pop("media", ()))
    checkpoint = checkpoint_of(name)
    if "12B" in name:  # Large, and with audio
        checkpoint = replace(large(), media=small().media)
    if "prompt" in data:
        return reading.read({"prompt": data["prompt"]}), checkpoint
    for message in data["messages"]:
        for part in message["content"] if isinstance(message["content"], list) else ():
            if part["type"] == "image":
                size = next(files)
                part["url"] = media.picture(size["width"], size["height"]).url
            elif part["type"] == "audio":
                sound = media.recorded(media.tone(next(files)["seconds"] * 16_000))
                part["url"] = conversation.media.data_url("audio/wav", sound)
    return reading.read(data), checkpoint


@pytest.mark.parametrize("case", CASES)
def test_case(case):
    file, checkpoint = opened(case)
    report = check(file.document, checkpoint, opened=file)
    codes, expected = EXPECTED[case]
    assert [each.code for each in report.findings] == codes
    if not codes:
        assert expected in report.prompt.text
    elif fix := report.findings[0].fix:
        after = check(fix.apply(), checkpoint)
        assert expected in after.prompt.text
        assert codes[0] not in [each.code for each in after.findings]
    else:
        assert expected in report.findings[0].message


@pytest.mark.parametrize(("case", "template", "code"), WITH_OLD_TEMPLATES)
def test_case_with_an_old_template(case, template, code):
    file, _ = opened(case)
    assert code in [each.code for each in check(file.document, named(template)).findings]


def test_a_shrunken_picture_gets_its_sizes():
    file, checkpoint = opened("budget-too-low-for-text")
    [finding] = check(file.document, checkpoint).findings
    assert all(fact in finding.message for fact in ("1104 × 528", "253", "560 gives 528", "1120 gives 1,081"))
    assert finding.tokens[1] - finding.tokens[0] == 253


def test_a_logged_prompt_is_compared_with_its_messages():
    file = reading.read(CASES["no-empty-channel-on-large-model"]["input"])
    [finding] = check(file.document, large(), opened=file).findings
    assert finding.code == "other-prompt"
    assert "checkpoint's prompt has the empty thought" in finding.message
    assert not check(file.document, small(), opened=file).findings


ASKED = [{"role": "user", "content": "Name a river."}]


def found_beside_messages(**keys):
    file = reading.read({"messages": ASKED} | keys)
    return [(each.code, each.severity) for each in check(file.document, small(), opened=file).findings]


def test_logged_ids_are_compared_with_their_messages():
    ids = check(conversation.Conversation(messages=ASKED), small()).prompt.ids.tolist()
    assert not found_beside_messages(prompt=ids)
    assert found_beside_messages(prompt=[ids[0], *ids]) == [("other-prompt", "warning")]
    assert found_beside_messages(prompt=[10**7]) == [("not-compared", "note")]


@pytest.mark.parametrize("prompt", ["Be a pirate.", [{"role": "system", "content": "Be a pirate."}]])
def test_a_prompt_that_the_messages_lack_is_reported(prompt):
    assert found_beside_messages(prompt=prompt) == [("other-prompt", "warning")]


@pytest.mark.parametrize("keys", [{"prompt": "Name a river. "}, {"prompt": ASKED}, {"max_length": True}])
def test_what_changes_nothing_beside_messages_is_not_reported(keys):
    assert not found_beside_messages(**keys)
