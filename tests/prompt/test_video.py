"""Video against transformers. Its processor needs torchvision; without that, its pieces are the reference."""

import gc
import io
import json
import multiprocessing
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, Gemma4ImageProcessorPil, Gemma4Processor
from transformers.video_utils import load_video

from playground import limits
from playground.checkpoint import POCKET, load
from playground.conversation import Media, RawPrompt, save
from playground.conversation.media import VideoHandler, attach, check_limits, data_url
from playground.conversation.media.data_urls import DataUrlFile
from playground.conversation.media.video_files import open_video
from playground.engines import Request, Sampling
from playground.engines.local import LocalEngine, ModelPool
from playground.errors import LimitError, PlaygroundError
from playground.exports import EXPORTS
from playground.prompt import render
from playground.prompt.media import regions
from playground.prompt.recover import to_conversation
from playground.reading import read
from tests import media, reference
from tests.engines import tiny
from tests.media import asking, describe, filmed, picture, video

UNSTEADY = [*range(0, 1000, 25), *range(1000, 70_000, 2300)]  # Milliseconds, as a screen recorder leaves them
FILES = {
    "h264": lambda: filmed(200, g="48", bf="3"),
    "open groups": lambda: filmed(200, **{"x264-params": "open-gop=1:keyint=20:bframes=3:b-adapt=0:scenecut=0"}),
    "ntsc": lambda: filmed(95, (160, 90), rate=Fraction(30_000, 1001)),
    "minutes": lambda: filmed(150, rate=1),
    "unsteady": lambda: filmed(times=UNSTEADY),
    "hevc mov": lambda: filmed(70, (64, 64), "mov", "libx265", **{"x265-params": "keyint=24:log-level=0"}),
    "webm": lambda: filmed(70, container="webm", codec="libvpx-vp9", g="30", deadline="realtime"),
    "live webm": lambda: filmed(container="webm", codec="libvpx", times=UNSTEADY, muxer={"live": "1"}),
    "fragments": lambda: filmed(70, g="20", muxer={"movflags": "frag_keyframe+empty_moov"}),
}


def every_frame(data):
    return [frame.to_ndarray(format="rgb24") for frame in av.open(io.BytesIO(data)).decode(video=0)]


def timestamps(part):
    return [frame["timestamp"] for frame in describe(part, load(POCKET))["frames"]]


def processed(path, checkpoint, frames, budget):
    """What transformers makes of a video and the words "What happens?"."""
    pixels, metadata = load_video(str(path), num_frames=frames, backend="pyav")
    text = "<bos><|turn>user\n<|video|>What happens?<turn|>\n<|turn>model\n"
    processor = media.processor(checkpoint.path)
    if media.HAS_TORCHVISION:
        settings = {"do_sample_frames": False, "video_metadata": [metadata], "max_soft_tokens": budget}
        return processor(text=text, videos=[pixels], add_special_tokens=False, videos_kwargs=settings)
    images = Gemma4ImageProcessorPil(do_normalize=True, max_soft_tokens=budget)(list(pixels), return_tensors="np")
    inputs = {"num_soft_tokens_per_video": images["num_soft_tokens_per_image"], "video_metadata": [metadata]}
    text = text.replace("<|video|>", Gemma4Processor.replace_video_token(processor, inputs, 0))
    return {
        "input_ids": [processor.tokenizer.encode(text, add_special_tokens=False)],
        "pixel_values_videos": images["pixel_values"],
        "video_position_ids": images["image_position_ids"],
    }


@pytest.mark.parametrize("model", [reference.checkpoint, *[media.unified] * media.HAS_TORCHVISION])
@pytest.mark.parametrize(
    ("name", "frames", "budget"),
    [("h264", None, None), ("ntsc", 7, 140), ("minutes", 9, 70), ("unsteady", 11, 70), ("hevc mov", 2, 560)],
)
def test_ids_and_tensors_equal_transformers(model, name, frames, budget, tmp_path):
    (tmp_path / "video").write_bytes(data := FILES[name]())
    prompt = render(asking(video(data, num_frames=frames, max_soft_tokens=budget), "What happens?"), model())
    expected = processed(tmp_path / "video", model(), frames or 32, budget or 70)
    assert prompt.ids.tolist() == list(expected["input_ids"][0])
    assert not prompt.obstacles and not len(prompt.typed) and not prompt.stream.problems
    for key in ("pixel_values_videos", "video_position_ids"):
        assert np.array_equal(np.concatenate([each.tensors()[key] for each in prompt.attachments]), expected[key])


@pytest.mark.parametrize("name", FILES)
def test_seeking_gives_the_frames_that_decoding_them_all_does(name):
    data = FILES[name]()
    expected, opened, rng = every_frame(data), VideoHandler.read(video(data)), random.Random(name)
    assert len(opened.timeline.times) == len(expected)
    indexes = range(len(expected))
    for index in [*sorted(rng.sample(indexes, 25)), *rng.choices(indexes, k=10), indexes[-1], indexes[-1], 0]:
        assert np.array_equal(opened.frame(index), expected[index]), index


@pytest.mark.parametrize("turn", [90, 180, -90])
def test_a_phones_video_is_upright(turn):
    data = filmed(3, container="mov", turn=turn)
    upright = np.rot90(every_frame(data)[1], turn // 90)
    assert np.array_equal(VideoHandler.read(video(data)).frame(1), upright)
    assert describe(video(data), load(POCKET))["size"] == [upright.shape[1], upright.shape[0]]


def test_a_trim_keeps_the_videos_own_times():
    minutes, unsteady = FILES["minutes"](), FILES["live webm"]()
    assert timestamps(video(minutes, start=58.5, end=64, num_frames=3)) == ["00:58", "01:00", "01:02"]
    assert timestamps(video(minutes, start=147)) == ["02:27", "02:28", "02:29"]
    [frame] = describe(video(unsteady, start=4, end=5), load(POCKET))["frames"]
    assert (frame["second"], frame["timestamp"]) == (3.3, "00:39")  # Frame 41 of 70, in 67.8 s


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": 9}, "within 0–4 s"),
        ({"start": 2, "end": 1}, "Nothing of video.mp4"),
        ({"num_frames": 257}, "`num_frames` of video.mp4 should be less than or equal to 256"),
        ({"max_soft_tokens": 71}, "70, 140"),
        ({"start": "soon"}, "`start`"),
        ({"grey_frames": 3}, "`grey_frames`"),
    ],
)
def test_wrong_options_stop_the_run(options, words):
    assert words in render(asking(video(**options)), load(POCKET)).obstacles[0]
    assert words in describe(video(**options), load(POCKET))["obstacle"]


def test_the_budget_of_pictures_leaves_videos_alone():
    prompt = render(asking(picture(), video(num_frames=2), max_soft_tokens=280), load(POCKET))
    assert [each.budget for each in prompt.attachments] == [280, 70, 70]


def test_gemma_3_refuses_video_and_still_shows_it():
    assert "Choose Gemma 4" in render(asking(video()), media.gemma3()).obstacles[0]
    assert len(describe(video(), media.gemma3())["frames"]) == 32


def test_damage_and_limits(tmp_path):
    with (
        av.open(io.BytesIO(filmed())) as source,
        av.open(tmp_path / "a.mp4", "w", options={"movflags": "faststart"}) as copy,
    ):
        stream = copy.add_stream_from_template(source.streams[0])
        for packet in filter(lambda each: each.size, source.demux()):
            packet.stream = stream
            copy.mux(packet)
    with pytest.raises(PlaygroundError, match=r"cut\.mp4 cannot be read\. Its end is missing"):
        attach((tmp_path / "a.mp4").read_bytes()[:-400], "cut.mp4")
    with pytest.raises(LimitError, match="seconds of video: 1,"):
        check_limits(video(filmed(times=[0, 500_000, 999_900])), limits.VISITOR_MEDIA_LIMITS)
    with pytest.raises(LimitError, match="all the frames"):
        attach(filmed(), "a.mp4", limits.MEDIA_LIMITS._replace(video_pixels=39 * 64 * 48))


def test_a_data_url_reads_as_its_file():
    rng = random.Random(0)
    for size in range(40):
        data = rng.randbytes(size)
        file, start, length = DataUrlFile(data_url("a/b", data)), rng.randint(0, size + 2), rng.randint(0, size + 2)
        assert (file.seek(0, io.SEEK_END), file.seek(start)) == (size, start)
        assert file.read(length) + file.read() == data[start:]


def test_every_format_brings_its_video():
    url = video().url
    data = url.partition(",")[2]
    expected = render(asking(video()), load(POCKET)).ids.tolist()
    for body in (
        [{"role": "user", "content": [{"type": "video", "video": url}]}],
        {"model": "m", "messages": [{"role": "user", "content": [{"type": "video_url", "video_url": {"url": url}}]}]},
        {"contents": [{"role": "user", "parts": [{"inlineData": {"mimeType": "video/mp4", "data": data}}]}]},
        [{"type": "human", "content": [{"type": "video", "base64": data, "mime_type": "video/mp4"}]}],
    ):
        document = read(json.dumps(body)).document.replace(enable_thinking=None)
        assert render(document, load(POCKET)).ids.tolist() == expected


def test_an_audio_part_stays_audio_and_a_video_says_that_it_is_silent():
    url = data_url("video/mp4", data := filmed(sound=2))
    opened = read([{"role": "user", "content": [{"type": kind, "url": url} for kind in ("audio", "video")]}])
    assert [part.type for part in opened.document.messages[0].media] == ["audio", "video"]
    assert [each.code for each in opened.conversions] == ["sound-left-out"]
    assert describe(Media(type="audio", url=url), load(POCKET))["seconds"] == pytest.approx(2, abs=0.05)
    assert attach(data, "a")[0].type == "video"


@pytest.mark.parametrize("text", ["What happens?", "In <|video|> what happens?"])
def test_exports(text, capsys):
    conversation = asking(video(start=1, num_frames=3, max_soft_tokens=140), picture(), text, max_soft_tokens=280)
    prompt = render(conversation, load(POCKET))
    assert len(prompt.attachments) == 4
    assert read(save(conversation)).document == conversation
    assert "its own frames" in EXPORTS["openai"].caveat(prompt)
    assert "only hold the places" in EXPORTS["ids"].caveat(prompt)
    exec(source := EXPORTS["python"].write(prompt), {})
    assert ("listed and not computed" not in source) == media.HAS_TORCHVISION
    assert json.loads(capsys.readouterr().out) == prompt.ids.tolist()


def test_a_raw_prompts_frames_become_one_video_part():
    prompt = render(asking(video(num_frames=3), "What happens?"), load(POCKET))
    opened = to_conversation(render(RawPrompt(prompt=prompt.text), load(POCKET)))
    assert [part.type for part in opened.document.messages[0].parts] == ["video", "text"]
    assert [each.code for each in opened.conversions] == ["media-lost"]


def test_a_stretch_of_frames_can_be_blanked():
    prompt = render(asking(video(num_frames=16)), load(POCKET))
    found = list(regions(prompt.attachments))
    soft = np.flatnonzero(prompt.ids == prompt.checkpoint.controls["<|video|>"]).tolist()
    assert [position for *_, positions in found for position in positions] == soft
    first, region, _ = found[3]
    blanked = render(asking(first.blanked([region])), load(POCKET))
    assert (region.label, blanked.ids.tolist()) == ("00:01", prompt.ids.tolist())
    grey = [np.ptp(each.tensors()["pixel_values_videos"][0, 0]) == 0 for each in blanked.attachments]
    assert np.flatnonzero(grey).tolist() == [6, 7]


def test_the_local_engine_equals_the_plain_model():
    checkpoint = load(POCKET)
    prompt = render(asking(video(num_frames=3), "What colour is it?"), checkpoint)
    request = Request(prompt=prompt, sampling=Sampling(temperature=0, max_tokens=1))
    [ours] = tiny.sampled(LocalEngine(checkpoint, ModelPool()).generate(request, threading.Event()))
    ids = torch.tensor(prompt.ids[None]).long()
    logits = AutoModelForCausalLM.from_pretrained(checkpoint.path, dtype=torch.float32)(
        input_ids=ids,
        mm_token_type_ids=2 * (ids == checkpoint.controls["<|video|>"]),
        num_frames_per_video=torch.tensor([3]),
        **{
            key: torch.tensor(np.concatenate([each.tensors()[key] for each in prompt.attachments]))
            for key in ("pixel_values_videos", "video_position_ids")
        },
    ).logits[0, -1]
    assert (ours.id, ours.probability) == (logits.argmax(), pytest.approx(logits.softmax(-1).max().item(), rel=1e-3))


def test_a_process_that_is_forked_after_a_video_was_decoded_can_decode_it_too():
    """As on ZeroGPU, where a thread of the server has read an upload before the worker is forked."""
    data, checkpoint = media.filmed(size=(640, 480)), reference.checkpoint()
    part, handler = media.video(data), checkpoint.media["video"]

    def decode(frames):
        assert handler.preview(part.replace(num_frames=frames)).obstacle is None

    def in_child():
        gc.collect()
        decode(3)

    gc.disable()
    try:
        with ThreadPoolExecutor(1) as server:
            server.submit(decode, 2).result()
            server.submit(lambda: open_video(io.BytesIO(data)).frame(5)).result()  # This one is garbage.
            (child := multiprocessing.get_context("fork").Process(target=in_child)).start()
    finally:
        gc.enable()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
