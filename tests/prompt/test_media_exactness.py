"""IDs and tensors against transformers' own processors. With torchvision installed, that is AutoProcessor."""

import base64
import io
import random

import numpy as np
import pytest
from PIL import Image
from transformers.models.gemma4.processing_gemma4 import get_aspect_ratio_preserving_size

from playground.checkpoint import POCKET, load
from playground.conversation import Conversation, Message
from playground.conversation.document import BUDGETS
from playground.prompt import render
from tests import media, reference
from tests.media import asking, clip, describe, message, picture

CALL = {"id": "1", "function": {"name": "look", "arguments": {}}}
SIZES = [(1, 1), (1, 700), (900, 1), (3, 3), (48, 48), (12, 9000), (640, 480), (333, 777), (768, 768)]
LENGTHS = [161, 320, 321, 639, 640, 641, 800, 801, 16_000, 16_161, 100_003, 479_999, 480_000]
NAMES = {"image": ("pixel_values", "image_position_ids"), "audio": ("input_features", "input_features_mask")}


def assert_equal(conversation, checkpoint):
    prompt, expected = render(conversation, checkpoint), media.processed(conversation, checkpoint)
    assert prompt.ids.tolist() == expected["input_ids"][0].tolist()
    assert not prompt.obstacles
    assert not len(prompt.typed)
    soft = [position for each in prompt.attachments for position in range(each.start, each.start + each.count)]
    assert soft == np.flatnonzero(expected.get("mm_token_type_ids", expected.get("token_type_ids"))[0]).tolist()
    for kind, names in NAMES.items():
        attachments = [each for each in prompt.attachments if each.kind == kind]
        assert len(attachments) == len(expected.get(names[0], ()))
        for index, each in enumerate(attachments):
            assert conversation.messages[each.message].parts[each.part] == each.media
            assert (prompt.messages[each.start : each.start + each.count] == each.message).all()
            assert each.tensors().keys() == {*names} & expected.keys()
            for name, ours in each.tensors().items():
                theirs = expected[name][index : index + 1]
                if len(attachments) > 1 and kind == "audio":  # A batch is padded to its longest clip.
                    assert not theirs[:, ours.shape[1] :].any()
                    theirs = theirs[:, : ours.shape[1]]
                assert ours.dtype == theirs.dtype
                assert np.array_equal(ours, theirs), name


@pytest.mark.parametrize("budget", [None, *BUDGETS])
@pytest.mark.parametrize("model", [reference.checkpoint, *[media.unified] * media.HAS_TORCHVISION])
def test_pictures(model, budget):
    """The unified model has no image processor without torchvision."""
    for size in SIZES:
        assert_equal(asking(picture(*size), "What is it?", max_soft_tokens=budget), model())


def test_pictures_on_gemma_3():
    for size in SIZES:
        assert_equal(asking(picture(*size), "Look.", picture(), max_soft_tokens=None), media.gemma3())


@pytest.mark.parametrize("model", [reference.checkpoint, media.unified])
def test_clips(model):
    for length in LENGTHS:
        assert_equal(asking("Listen.", clip(length)), model())


def test_the_checkpoints_own_budget_is_the_default():
    conversation = asking(picture(), clip())
    assert_equal(conversation, load(POCKET))
    assert render(conversation, load(POCKET)).attachments[0].budget == 70


@pytest.mark.parametrize("name", ["gemma4_v2", "gemma4_v3", "gemma4_v4", "gemma4_v5"])
def test_generated_conversations(name):
    checkpoint = reference.checkpoint(name)
    stock = [picture(9, 40), picture(50, 30), clip(900), clip(4_000), "Look", " at\nthis ", "\n"]
    for seed in range(12):
        rng = random.Random(seed)
        messages = []
        for _ in range(rng.randint(1, 3)):
            messages.append(message(*rng.choices(stock, k=rng.randint(1, 4))))
            if name >= "gemma4_v4" and rng.random() < 0.5:
                messages.append(Message(role="assistant", tool_calls=[CALL]))
                messages.append(message(*rng.choices(stock, k=2), role="tool", tool_call_id="1"))
            messages.append(message(rng.choice(stock), role="assistant"))
        conversation = Conversation(messages=messages[:-1], max_soft_tokens=70, sanitize_control_tokens=False)
        assert_equal(conversation, checkpoint)


def test_sanitised_placeholders_are_plain_text():
    assert_equal(asking("a <|image|> b", picture(), "<|audio|>", sanitize_control_tokens=True), reference.checkpoint())


def test_typed_placeholders_equal_the_guides_call_of_the_processor():
    first, second, sound = picture(seed=1), picture(20, 90), clip()
    text = "One:\n\n<|image|>\n\nTwo: <|image|> and <|audio|> ."
    prompt = render(asking(first, sound, text, second), reference.checkpoint())
    expected = media.processor(reference.folder())(
        text=f"<bos><|turn>user\n{text}<turn|>\n<|turn>model\n",
        images=[first.url, second.url],
        audio=[sound.url],
        add_special_tokens=False,
        return_tensors="np",
    )
    assert prompt.ids.tolist() == expected["input_ids"][0].tolist()
    assert [(each.kind, each.part) for each in prompt.attachments] == [("image", 0), ("image", 3), ("audio", 1)]
    assert np.array_equal(prompt.attachments[1].tensors()["pixel_values"][0], expected["pixel_values"][1])
    assert not prompt.obstacles
    assert not len(prompt.typed)


def test_counts_over_thousands_of_sizes_and_lengths():
    own, theirs, rng = reference.checkpoint().media, media.processor(reference.folder()), random.Random(0)
    for _ in range(20_000):
        width, height = (round(10 ** rng.uniform(0, 4.2)) for _ in range(2))
        budget = rng.choice(BUDGETS)
        grid = own["image"].grid((width, height), budget)
        assert (grid.height, grid.width) == get_aspect_ratio_preserving_size(height, width, 16, budget * 9, 3)
    for length in [*range(2_000), *rng.sample(range(500_000), 2_000)]:
        assert own["audio"].count(length) == theirs._compute_audio_num_tokens(range(length), 16_000)


@pytest.mark.parametrize(
    ("size", "counts"),
    [
        ((1024, 1024), [64, 121, 256, 529, 1089]),
        ((4032, 3024), [63, 130, 266, 540, 1064]),
        ((1920, 1080), [66, 120, 264, 527, 1100]),
    ],
)
def test_the_published_costs_of_pictures(size, counts):
    [image] = media.attach(media.saved(Image.new("L", size), "JPEG"), "a.jpg")
    assert [each["tokens"] for each in describe(image, reference.checkpoint())["budgets"]] == counts


@pytest.mark.parametrize(("frames", "count"), [(483_328, 252), (538_624, 281), (421_888, 220)])
def test_the_published_costs_of_clips(frames, count):
    assert render(asking(clip(frames, 48_000, 2)), reference.checkpoint()).attachments[0].count == count


def test_the_preview_and_its_grid_are_what_the_model_sees():
    image, checkpoint = picture(333, 200), reference.checkpoint()
    shown = describe(image, checkpoint, 140)
    tensors = render(asking(image, max_soft_tokens=140), checkpoint).attachments[0].tensors()
    preview = np.asarray(Image.open(io.BytesIO(base64.b64decode(shown["preview"].split(",")[1]))))
    assert preview.shape == (48 * shown["rows"], 48 * shown["columns"], 3) == (*shown["resized"][::-1], 3)
    rebuilt = np.zeros(preview.shape)
    for patch, (x, y) in zip(tensors["pixel_values"][0], tensors["image_position_ids"][0], strict=True):
        if x >= 0:
            rebuilt[16 * y : 16 * y + 16, 16 * x : 16 * x + 16] = patch.reshape(16, 16, 3) * 255
    # torchvision's resize rounds differently from Pillow's.
    assert np.abs(rebuilt.round() - preview).max() <= (2 if media.HAS_TORCHVISION else 0)
