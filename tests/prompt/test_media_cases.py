"""Media mistakes from public bug reports. The cases in media_cases.jsonl are model-written and model-labelled."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from playground.checkpoint import load
from playground.conversation import Conversation, Media
from playground.conversation.media import attach, data_url
from playground.prompt import render
from tests import media, reference
from tests.media import describe

LINES = Path(__file__).with_name("media_cases.jsonl").read_text(encoding="utf-8").splitlines()
CASES = {case["id"]: case["input"] for case in map(json.loads, LINES)}


def file_of(wanted):
    if wanted["kind"] == "audio":
        rate = wanted["sample_rate"]
        return media.recorded(media.tone(wanted["seconds"] * rate, rate, wanted["channels"]), rate)
    exif = Image.Exif()
    exif[0x0112] = wanted.get("exif_orientation", 1)
    image = Image.new(wanted.get("mode", "RGB"), (wanted["width"], wanted["height"]))
    image.paste("black", (0, 0, 100, 100))
    return media.saved(image, exif=exif)


def checkpoint_of(case):
    if "feature_extractor" in case:
        return load(str(media.variant("converted", processor_config={"feature_extractor": None})))
    if "gemma-3" in case["model"]:
        return media.gemma3()
    if "12B" in case["model"]:
        return media.unified()
    return reference.checkpoint("gemma4_v10" if "31B" in case["model"] else "gemma4_v5")


def prompt_of(name, *, attached=True):
    """With its files attached as the page does it, or else written into the conversation as they are."""
    case = CASES[name]
    files = [(each["kind"], file_of(each)) for each in case["media"]]
    parts = [
        attach(data, "file") if attached else [Media(type=kind, url=data_url(f"{kind}/x", data))]
        for kind, data in files
    ]
    messages = []
    for message in case["messages"]:
        if isinstance(message["content"], list):
            groups = [[part] if part["type"] == "text" else parts.pop(0) for part in message["content"]]
            message = message | {"content": [part for group in groups for part in group]}
        messages.append(message)
    for left_over in parts:
        messages[-1] = media.message(messages[-1]["content"], *left_over)
    return render(Conversation(messages=messages, max_soft_tokens=case.get("max_soft_tokens")), checkpoint_of(case))


def shown(prompt):
    return describe(prompt.attachments[0].media, prompt.checkpoint, prompt.document.max_soft_tokens)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("budget-too-low-for-text", [253]),
        ("budget-not-passed-to-encoder", [1064]),
        ("very-thin-image", [280]),
        ("audio-without-placeholder", [50]),  # A clip is a part of its message, so it cannot lack a placeholder.
        ("image-in-tool-result", [266]),
        ("truncation-cuts-image", [256, 256]),  # Nothing is ever cut off.
        ("audio-over-30s", [750, 300]),
        ("audio-not-resampled", [50]),
        ("audio-stereo", [50]),
        ("audio-before-text", [50]),
    ],
)
def test_counts(name, counts):
    prompt = prompt_of(name)
    assert [each.count for each in prompt.attachments] == counts
    assert not prompt.obstacles


def test_sizes_and_offers():
    wide = shown(prompt_of("budget-too-low-for-text"))
    assert wide["resized"] == [1104, 528]
    assert wide["budgets"][3:] == [{"budget": 560, "tokens": 528}, {"budget": 1120, "tokens": 1081}]
    assert shown(prompt_of("very-thin-image"))["resized"] == [48, 13440]


def test_the_budget_reaches_the_encoder():
    positions = prompt_of("budget-not-passed-to-encoder").attachments[0].tensors()["image_position_ids"]
    assert (positions[0, :, 0] >= 0).sum() == 1064 * 9


def test_where_media_stands():
    assert "<tool_response|><|image><|image|>" in prompt_of("image-in-tool-result").text
    assert f"user\n<|image>{'<|image|>' * 266}<image|>Read" in prompt_of("newlines-around-image").text
    assert prompt_of("audio-in-model-turn").text.endswith("<|audio|><audio|><turn|>\n<|turn>model\n")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("audio-over-30s", "12 s more than the model takes"),
        ("audio-extractor-missing", "no settings for its feature extractor"),
        ("audio-to-model-without-audio", "takes no audio"),
    ],
)
def test_obstacles(name, cause):
    [obstacle] = prompt_of(name, attached=False).obstacles
    assert cause in obstacle


@pytest.mark.parametrize("attached", [True, False])
def test_decoding(attached):
    assert shown(prompt_of("exif-rotation", attached=attached))["size"] == [600, 800]
    patches = prompt_of("transparent-png", attached=attached).attachments[0].tensors()["pixel_values"][0]
    assert np.unique(patches[0]).tolist() == [0]
    assert np.unique(patches[30]).tolist() == [1]
