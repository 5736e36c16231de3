"""What holds for every conversation."""

import json
import random
import re

import pytest

from playground.checkpoint import POCKET
from playground.checks import check
from playground.checks.finding import SEVERITIES
from playground.conversation import Conversation, RawPrompt
from playground.conversation.document import strings
from playground.prompt import render
from tests import conversations, reference
from tests.checks.support import codes, correct, named

CURRENT = ["gemma4_v5", "gemma4_v10", POCKET]
SLIPS = [
    ("<bos>", ""),
    ("<bos>", "<bos><bos>"),
    ("<turn|>\n", ""),
    ("<turn|>\n", "<turn|>"),
    ("<turn|>\n", "<turn|>\n\n"),
    ("<turn|>\n", "<turn|>\n<eos>"),
    ("<turn|>", "<end_of_turn>"),
    ("<turn|>", "<turn |>"),
    ("<|turn>user", "<|turn|>user"),
    ("<|turn>user", "<start_of_turn>user"),
    ("<|turn>user\n", "<|turn>User\n"),
    ("<|turn>user\n", "<|turn>user "),
    ("<|turn>model\n", "<|turn>assistant\n"),
    ("<|channel>thought\n", "<think>"),
    ("<tool_call|>", ""),
]
RANDOM_ARGUMENTS = {"invalid-call"}  # The generated calls try the notation, and are not made to fit their schemas.


def kinds(report):
    """How many faults of each kind it has."""
    counts = {}
    for each in report.findings:
        counts[each.code, each.severity] = counts.get((each.code, each.severity), 0) + each.count
    return counts


def numbered(data, rng):
    """Each text gets a word of its own, by which it can be found after a fix."""
    for index, message in enumerate(data["messages"]):
        if isinstance(message["content"], str) and message["content"]:
            message["content"] += f" w{index}w"
        if message.get("reasoning_content"):
            message["reasoning_content"] += f" t{index}t"
        if rng.random() < 0.1:
            message.pop("tool_call_id", None)
        if message["role"] == "tool" and rng.random() < 0.3:
            message["content"] = json.dumps({"word": f"w{index}w"})
        if message["role"] == "assistant" and rng.random() < 0.1:
            message["content"] = rng.choice(["<think>u{}u</think>v", "<|channel>thought\nu{}u<channel|>"]).format(index)
        if message["role"] == "user" and rng.random() < 0.05:
            message["role"] = "Human"
    return data


def words(document):
    return set(re.findall(r"[twu]\d+[twu]|안녕하세요|Привет|river|Mug", " ".join(strings(document.plain()))))


def assert_sound(report):
    ranks = [SEVERITIES.index(each.severity) for each in report.findings]
    assert ranks == sorted(ranks)
    for each in report.findings:
        assert each.tokens is None or 0 <= each.tokens[0] <= each.tokens[1] <= len(report.prompt)
        assert each.message_index is None or 0 <= each.message_index < len(report.prompt.document.messages)


def fixes_applied(document, checkpoint):
    report = check(document, checkpoint)
    assert_sound(report)
    for each in report.findings:
        if each.fix:
            fixed, kind = each.fix.apply(), (each.code, each.severity)
            assert kinds(check(fixed, checkpoint)).get(kind, 0) < kinds(report)[kind], (each, document)
            assert words(fixed) == words(document), (each, document)
            yield each.code


@pytest.mark.parametrize("name", CURRENT)
def test_a_correct_conversation_gets_no_warning(name):
    for seed in range(120):
        document = correct(random.Random(seed))
        assert codes(document, named(name)) <= RANDOM_ARGUMENTS, seed
        # Nor does its prompt, pasted as text or as IDs.
        prompt = render(document, named(name))
        assert codes(prompt.text, named(name)) <= RANDOM_ARGUMENTS, seed
        assert codes(prompt.ids.tolist(), named(name)) <= RANDOM_ARGUMENTS, seed


@pytest.mark.parametrize("name", [*CURRENT, "gemma4_v2", "gemma4_v7", "gemma4_v4"])
def test_a_fix_clears_its_finding_and_loses_no_text(name):
    applied = set()
    for seed in range(50):
        rng = random.Random(seed)
        data = numbered(conversations.conversation(rng, controls=seed % 3 == 0), rng)
        applied.update(fixes_applied(Conversation(**data), named(name)))
    assert applied >= {"typed-control", "unknown-role", "foreign-thinking"}
    assert name not in CURRENT or applied >= {"text-after-call", "joined-messages", "result-name", "result-as-string"}


@pytest.mark.parametrize(("right", "wrong"), SLIPS)
def test_a_slip_in_a_raw_prompt_is_found_and_its_fix_clears_it(right, wrong):
    tried = 0
    for seed in range(24):
        rng = random.Random(seed)
        checkpoint = named(CURRENT[seed % 2])
        text = render(correct(rng), checkpoint).text
        if right in text:
            slipped = text.replace(right, wrong, 1)
            document = RawPrompt(prompt=slipped if seed % 3 else checkpoint.vocabulary.ids(slipped))
            assert codes(document, checkpoint), slipped
            list(fixes_applied(document, checkpoint))
            tried += 1
    assert tried > 3


def test_kept_readings_give_the_findings_of_fresh_ones():
    checkpoint = named("gemma4_v5")
    for seed in range(30):
        rng = random.Random(seed)
        document = Conversation(**numbered(conversations.conversation(rng), rng))
        check(document, checkpoint)
        longer = document.replace(messages=[{"role": "user", "content": "First."}, *document.messages])
        fresh = checkpoint.with_template(reference.template("gemma4_v5"))
        warm, cold = ([vars(f) | {"fix": bool(f.fix)} for f in check(longer, c).findings] for c in (checkpoint, fresh))
        assert warm == cold


def test_any_run_of_tokens_can_be_checked():
    pieces = [
        *conversations.CONTROLS,
        "<|turn>model\n",
        "<|tool>",
        "<|tool_response>",
        "<|image|>",
        "<think>",
        "a",
        "\n",
    ]
    for seed in range(300):
        rng = random.Random(seed)
        text = "".join(rng.choices(pieces, k=rng.randint(0, 8)))
        list(fixes_applied(RawPrompt(prompt=text), named(CURRENT[seed % 3])))
