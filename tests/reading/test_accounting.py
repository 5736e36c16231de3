"""A marker in any text field of any sample shows in the prompt or the reply, or a finding names its field."""

import copy
import json
import re
from pathlib import Path

import pytest

import playground
from playground.errors import PlaygroundError
from playground.reading import read
from tests import reference

MARKER = "Zq7marker"
SAMPLES = Path(__file__).with_name("samples")
# These name, time or shape their neighbours, or say how to decode. None is text that a model reads or writes.
CANNOT_MATTER = re.compile(
    r"(^|[_.])(id|timestamp|kind|model)$|^(created_at|duration|object|type|status|state|outcome|role|model_name)$"
    r"|^(model_version|signature|stopping_word|truncation)$"
    r"|^(thought_signature|system_fingerprint|service_tier|(finish|done|stop)_reason|stop_type|modality)$"
    r"|^(stop|stop_?[sS]equences|tool_choice|response_format|cache_control|effort|think|thinking_level)$"
    r"|metadata$|^(usage|timings|generation_settings|sdk_http_response|__verbose)$"
)
# These repeat another field. The template names a result after its call, a response echoes its request, and a stream
# announces and repeats what its deltas hold.
REPEATS = {
    "langchain": r"^3\.(\w+\.)?name$",
    "pydantic-ai": r"^2\..*tool_name$",
    "ollama.json": "tool_name$",
    "gemini.json": r"functionResponse\.name$",
    "responses-response": r"^(tools|text)\.",
    "responses-stream": r"^[01]\.response\.|\.(item|part|text|arguments|response\.tools)\b",
    "messages-stream": r"content_block\.input",
}


def data_of(path):
    text = path.read_text(encoding="utf-8")
    try:
        return json.loads(text)
    except ValueError:
        return [json.loads(line) for line in re.findall(r"(?m)^(?:data: )?(\{.*)", text)]


def marked(data, path=()):
    """Copies of the data with the marker in one text, or in a new field of one object, each with that path."""
    if isinstance(data, str):
        yield data + MARKER, path
    if isinstance(data, dict) and path[-1:] != ("properties",):
        yield data | {"remark": MARKER}, (*path, "remark")
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        for value, inner in marked(data[key], (*path, key)):
            changed = copy.copy(data)
            changed[key] = value
            yield changed, inner


def is_accounted_for(data, keys, usual):
    try:
        opened = read(data)
    except PlaygroundError:
        return True
    if MARKER in str(opened.reply):
        return True
    if opened.has_prompt and MARKER in playground.render(opened, model=str(reference.folder())).text:
        return True
    findings = [each.message for each in playground.check(opened, model=str(reference.folder()))]
    names = [name for message in findings for name in re.findall(r"`([^`]+)`", message)]
    if any(re.split(r"[.\]]", name)[-1] in keys or name.endswith(tuple(keys)) for name in names):
        return True
    return any(MARKER in each or keys[-1] in each for each in set(findings) - usual)


@pytest.mark.parametrize(
    "path",
    [*SAMPLES.glob("*/*.json"), *(each for each in SAMPLES.glob("replies/*") if "printed" not in each.name)],
    ids=lambda path: path.name,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_text_is_lost_in_silence(path):
    data, tried, lost = data_of(path), set(), []
    usual = {each.message for each in playground.check(read(data), model=str(reference.folder()))}
    for changed, steps in marked(data):
        keys = [step for step in steps if isinstance(step, str)]
        place = (data[steps[0]].get("type"), *steps[1:]) if len(data) > 12 and isinstance(data, list) else steps
        if place in tried or any(map(CANNOT_MATTER.search, keys)):
            continue
        if any(name in path.name and re.search(each, ".".join(map(str, steps))) for name, each in REPEATS.items()):
            continue
        tried.add(place)
        if not is_accounted_for(changed, keys, usual):
            lost.append(steps)
    assert tried and not lost


@pytest.mark.parametrize("key", ["task", "source"])
def test_a_sentence_is_not_taken_for_a_label(key):
    def unused(value):
        opened = read({key: value, "input": "Hello", "output": "Hallo"})
        return [each.field for each in opened.conversions if each.code == "unused-field"]

    assert (unused("Translate this into German."), unused("wmt16 de-en")) == ([key], [])
