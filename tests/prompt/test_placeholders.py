"""Where media goes, what stops a run, and what the page is told."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest

from playground.checkpoint import POCKET, load
from playground.conversation import Conversation, Media, Message, RawPrompt
from playground.conversation.media import data_url
from playground.errors import PlaygroundError
from playground.prompt import render
from tests import media, reference
from tests.media import asking, clip, describe, message, picture

CALLING = Message(role="assistant", tool_calls=[{"id": "1", "function": {"name": "look", "arguments": {}}}])
EARLIER = [Message(role="user", content="Hi."), Message(role="assistant", content="Hello.")]


def obstacle(*parts, checkpoint=None):
    """The one obstacle of a message that comes third."""
    [found] = render(Conversation(messages=[*EARLIER, message(*parts)]), checkpoint or reference.checkpoint()).obstacles
    assert found.startswith("Message 3: ")
    return found


def test_counts_that_do_not_match():
    assert "has 2 <|image|> for its 1 image." in obstacle("<|image|><|image|>", picture())
    assert "has 1 <|audio|> for its 2 clips." in obstacle("<|audio|>", clip(), clip())
    assert "no image behind 1 <|image|>" in obstacle("<|image|>", clip())
    assert "no image behind 1 <|image|>" in obstacle("<|ima ", "ge|>")  # The template trims and joins them.


def test_a_placeholder_takes_no_attachment_of_another_message():
    messages = [message("<|image|>"), EARLIER[1], message(picture())]
    prompt = render(Conversation(messages=messages), reference.checkpoint(), shortcuts=False)
    assert [each.message for each in prompt.attachments] == [2]
    assert [each[:10] for each in prompt.obstacles] == ["Message 1:"]
    assert prompt.messages[prompt.typed].tolist() == [0]


def test_a_placeholder_without_an_attachment_stays_one_token():
    conversation = asking("a <|image|> b")
    assert render(conversation, reference.checkpoint()).ids.tolist() == reference.apply(conversation.plain())


def test_typed_placeholders_survive_saving_and_never_double():
    conversation = asking(picture(), "a <|image|> b")
    reopened = Conversation.model_validate_json(json.dumps(conversation.plain()))
    prompt = render(reopened, reference.checkpoint(), shortcuts=False)
    assert prompt.text == f"<bos><|turn>user\na <|image>{'<|image|>' * 266}<image|> b<turn|>\n<|turn>model\n"


def test_typed_placeholders_on_gemma_3():
    prompt = render(asking(picture(), "a <|image|> b"), media.gemma3())
    assert f"user\na \n\n<start_of_image>{'<image_soft_token>' * 256}<end_of_image>\n\n b<end_of_turn>" in prompt.text
    assert not prompt.obstacles
    assert not len(prompt.typed)


def test_parts_that_cannot_be_read():
    assert "holds no data" in obstacle(Media(type="image"))
    assert "not a base64 data URL" in obstacle(Media(type="image", url="cat.png"))
    assert "a.png cannot be read. It is damaged" in obstacle(Media(type="image", url=clip().url, name="a.png"))


def test_clips_of_the_wrong_length():
    assert "too short to give a token" in obstacle(clip(160))
    long = Media(type="audio", url=data_url("audio/wav", media.recorded(media.tone(42 * 16_000))))
    assert "lasts 42 s, which is 12 s more" in obstacle(long)
    assert "lasts 42 s" in obstacle(long, checkpoint=media.unified())


def test_models_that_lack_a_kind():
    assert "takes no audio" in obstacle(clip(), checkpoint=reference.checkpoint("gemma4_v10"))
    assert "takes no audio" in obstacle("<|audio|>", clip(), checkpoint=media.gemma3())
    assert "takes no audio" in obstacle(clip(), checkpoint=media.gemma3())
    assert "takes no images" in obstacle(picture(), checkpoint=load(reference.SMOL))
    bare = load(str(media.variant("bare", processor_config={})))
    assert "no settings for its feature extractor" in obstacle(clip(), checkpoint=bare)
    assert "no settings for its image processor" in bare.media["image"].unsupported_reason
    assert [reference.checkpoint().media[kind].unsupported_reason for kind in ("image", "audio")] == [None, None]


@pytest.mark.skipif(media.HAS_TORCHVISION, reason="torchvision is installed.")
def test_the_unified_model_without_torchvision_is_counted_but_not_run():
    assert 'pip install ".[torchvision]"' in obstacle(picture(), checkpoint=media.unified())
    [attachment] = render(asking(picture()), media.unified()).attachments
    assert attachment.count == 266
    with pytest.raises(PlaygroundError, match="torchvision"):
        attachment.tensors()


@pytest.mark.parametrize("shortcuts", [True, False])
@pytest.mark.parametrize(("name", "dropped"), [("gemma4_v3", [0, 3]), ("gemma4_v5", [0])])
def test_media_that_the_template_drops_shifts_no_other(name, dropped, shortcuts):
    roles = {0: "system", 1: "user", 3: "tool", 4: "user"}
    messages = [message("Text.", picture(seed=n), role=roles.get(n, ""), tool_call_id="1") for n in range(5)]
    messages[2] = CALLING
    prompt = render(Conversation(messages=messages), reference.checkpoint(name), shortcuts=shortcuts)
    assert [each.partition(" message.")[0] for each in prompt.obstacles] == [
        f"Message {n + 1}: The template leaves out the image of this {roles[n]}" for n in dropped
    ]
    assert [(each.message, each.media) for each in prompt.attachments] == [
        (n, messages[n].media[0]) for n in roles if n not in dropped
    ]


def test_a_results_picture_comes_before_that_of_the_message_with_the_call():
    answer = CALLING.replace(content=[picture(seed=1)])
    messages = [EARLIER[0], answer, message("Seen.", picture(20, 90), role="tool", tool_call_id="1")]
    prompt = render(Conversation(messages=messages), reference.checkpoint())
    assert [each.message for each in prompt.attachments] == [2, 1]


def test_a_template_for_text_alone():
    checkpoint = load(POCKET).with_template("{% for m in messages %}{{ m.content + '\n' }}{% endfor %}")
    assert "leaves out the image" in obstacle("Look.", picture(), checkpoint=checkpoint)
    assert len(render(asking("<|image|>", picture()), checkpoint).attachments) == 1


def test_a_template_that_rewrites_text_still_gets_its_media():
    checkpoint = load(POCKET).with_template(
        "{{ 'x' * messages[0].content | string | length }}" + load(POCKET).template.source
    )
    prompt = render(asking("a <|image|> b", picture(), clip()), checkpoint)
    assert not prompt.traced
    assert [(each.kind, each.count) for each in prompt.attachments] == [("image", 63), ("audio", 25)]
    assert not prompt.obstacles
    assert render(asking("a <|image|> b", picture(), picture()), checkpoint).obstacles


def test_soft_tokens_in_a_raw_prompt():
    prompt = render(asking(picture()), reference.checkpoint())
    for raw in (prompt.text, prompt.ids.tolist()):
        [found] = render(RawPrompt(prompt=raw), reference.checkpoint()).obstacles
        assert found.startswith("There is no image behind 266 <|image|>.")


def test_keys_follow_content_and_budget():
    def key(part, budget=None):
        return render(asking(part, max_soft_tokens=budget), reference.checkpoint()).attachments[0].key

    assert key(picture()) == key(picture().replace(name="other"), 280)
    assert len({key(picture()), key(picture(seed=1)), key(picture(), 70), key(clip()), key(clip(16_001))}) == 5


@pytest.mark.parametrize("name", ["gemma4_v2", "gemma4_v5"])
def test_shortcuts_equal_the_plain_path(name):
    stock = [picture(), picture(9, 40), clip(900), clip(9), Media(type="image"), "a", " <|image|>\n", "<|audio|>"]
    stock += ["<|channel>", "<|image>"]
    for seed in range(150):
        rng = random.Random(seed)
        roles = rng.choices(["user", "user", "assistant", "tool", "system"], k=rng.randint(1, 6))
        messages = [message(*rng.choices(stock, k=rng.randint(1, 3)), role=role) for role in roles]
        messages = [each for one in messages for each in [CALLING] * (one.role == "tool") + [one]]
        conversation = Conversation(messages=messages, max_soft_tokens=70, sanitize_control_tokens=seed % 5 == 0)
        quick, plain = (render(conversation, reference.checkpoint(name), shortcuts=each) for each in (True, False))
        assert (quick.text, quick.attachments) == (plain.text, plain.attachments), seed
        # Where a template rewrites one text, the plain path knows no token's message. The blocks still know most.
        assert quick.obstacles == plain.obstacles if plain.traced else bool(quick.obstacles) == bool(plain.obstacles)
        if not quick.obstacles:
            assert len(quick.attachments) == sum(len(each.media) for each in messages)
            assert np.isin(quick.ids, (258880, 258881)).sum() == sum(each.count for each in quick.attachments)
        for each in quick.attachments:
            assert quick.messages[each.start] in (each.message, *([] if quick.traced else [-1])), seed


def test_describing_a_clip():
    sound = np.concatenate([np.zeros((8_000, 1)), media.tone(8_000)])
    [part] = media.attach(media.recorded(sound), "a.wav")
    shown = json.loads(json.dumps(describe(part, reference.checkpoint())))
    assert (shown["seconds"], shown["tokens"], shown["preview"], shown["obstacle"]) == (1, 25, part.url, None)
    assert shown["peaks"] == pytest.approx([0] * 100 + [0.2] * 100, abs=0.002)
    deaf = describe(part, reference.checkpoint("gemma4_v10"))
    assert (deaf["tokens"], deaf["preview"]) == (None, part.url)
    assert "takes no audio" in deaf["obstacle"]


def test_describing_a_picture_for_other_models():
    shown = describe(picture(), media.gemma3(), 70)
    assert (shown["resized"], shown["columns"], shown["rows"], shown["tokens"]) == ([896, 896], 16, 16, 256)
    assert (shown["budget"], shown["budgets"]) == (None, [])
    blind = describe(picture(1, 2_000), load(reference.SMOL))
    assert (blind["size"], blind["tokens"], blind["resized"]) == ([1, 2_000], None, None)
    assert blind["preview"].startswith("data:image/png;base64,")
    missing = describe(Media(type="image"), reference.checkpoint())
    assert missing.keys() == shown.keys()
    assert missing["preview"] is None


def test_inspecting_media_imports_nothing_heavy():
    code = """
import sys
from playground.checkpoint import load
from playground.conversation import Conversation, Media, Message
from playground.prompt import media, render
assert not {"torch", "av", "librosa", "pillow_heif"} & sys.modules.keys()
parts = [Media(type="image", url=sys.argv[1]), Media(type="audio", url=sys.argv[2])]
assert len(render(Conversation(messages=[Message(role="user", content=parts)]), load("pocket")).attachments) == 2
assert all(load("pocket").media[part.type].preview(part).preview for part in parts)
assert not {"torch", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code, picture(4, 4).url, clip(400).url], check=True)
