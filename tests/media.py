"""Media files for tests, and transformers' processors as the reference for them."""

import copy
import io
import json
import shutil
import tempfile
from fractions import Fraction
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
import soundfile
from PIL import Image

from playground.checkpoint import POCKET, load
from playground.conversation import Conversation, Message, Text
from playground.conversation.media import attach
from tests import reference

HAS_TORCHVISION = find_spec("torchvision") is not None


def noise(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def tone(frames, rate=16_000, channels=1):
    """440 Hz, louder in each further channel."""
    wave = np.sin(2 * np.pi * 440 * np.arange(frames) / rate)
    return np.outer(wave, np.linspace(0.2, 0.6, channels)).astype(np.float32)


def recorded(samples, rate=16_000, kind="WAV", subtype=None, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=kind, **options)
    return buffer.getvalue()


def encoded(samples, rate, container, codec, **options):
    buffer = io.BytesIO()
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[samples.shape[1]]
    with av.open(buffer, "w", format=container, options=options) as file:
        stream = file.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def picture(width=80, height=60, seed=0):
    return attach(saved(noise(width, height, seed), compress_level=0), "picture.png")[0]


def clip(frames=16_000, rate=16_000, channels=1):
    [media] = attach(recorded(tone(frames, rate, channels), rate), "clip.wav")
    return media


def message(*parts, role="user", **more):
    return Message(role=role, content=[Text(text=part) if isinstance(part, str) else part for part in parts], **more)


def asking(*parts, **switches):
    return Conversation(messages=[message(*parts)], **switches)


_FOLDERS = tempfile.TemporaryDirectory()


def variant(name, **files):
    """The pocket model's folder without weights, with other JSON files."""
    folder = Path(_FOLDERS.name) / name
    shutil.copytree(load(POCKET).path, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    for stem, content in files.items():
        (folder / f"{stem}.json").write_text(json.dumps(content))
    return folder


@cache
def unified():
    settings = {
        "processor_class": "Gemma4UnifiedProcessor",
        "image_processor": {"image_processor_type": "Gemma4UnifiedImageProcessor"},
        "feature_extractor": {"feature_extractor_type": "Gemma4UnifiedAudioFeatureExtractor"},
        "video_processor": {"video_processor_type": "Gemma4UnifiedVideoProcessor"},
    }
    config = {"model_type": "gemma4_unified", "vision_config": {}, "audio_config": {}}
    return load(str(variant("unified", config=config, processor_config=settings)))


@cache
def gemma3():
    """Gemma 3's template, markers and layout of files, on the pocket model's vocabulary."""
    folder = variant(
        "gemma3",
        config={"model_type": "gemma3", "vision_config": {}},
        processor_config={"processor_class": "Gemma3Processor", "image_seq_length": 256},
        preprocessor_config={
            "image_processor_type": "Gemma3ImageProcessor",
            "size": {"height": 896, "width": 896},
            "do_convert_rgb": None,
            "do_pan_and_scan": None,
        },
    )
    markers = {
        "<|turn>": "<start_of_turn>",
        "<turn|>": "<end_of_turn>",
        "<|image>": "<start_of_image>",
        "<|image|>": "<image_soft_token>",
        "<image|>": "<end_of_image>",
        "<|audio|>": "<unused0>",
        "Gemma4Processor": "Gemma3Processor",
    }
    for file in folder.glob("tokenizer*.json"):
        text = file.read_text(encoding="utf-8")
        for old, new in markers.items():
            text = text.replace(old, new)
        file.write_text(text, encoding="utf-8")
    (folder / "chat_template.jinja").write_text(reference.template("gemma3"))
    return load(str(folder))


@cache
def processor(folder):
    """AutoProcessor. Without torchvision, the same class with its video part left out."""
    import transformers

    if HAS_TORCHVISION:
        return transformers.AutoProcessor.from_pretrained(folder)
    name = json.loads((folder / "processor_config.json").read_text())["processor_class"].removesuffix("Processor")

    class Lenient(getattr(transformers, f"{name}Processor")):
        def check_argument_for_proper_class(self, *_):
            pass

    shared = folder == reference.folder()
    parts = {"tokenizer": reference.tokenizer() if shared else transformers.AutoTokenizer.from_pretrained(folder)}
    # The unified model has no image processor without torchvision, so only its audio can be compared.
    images = transformers.Gemma3ImageProcessorPil if name == "Gemma3" else transformers.Gemma4ImageProcessorPil
    parts["image_processor"] = images.from_pretrained(folder)
    if name != "Gemma3":
        parts["feature_extractor"] = getattr(transformers, f"{name}AudioFeatureExtractor").from_pretrained(folder)
        parts["video_processor"] = None
    return Lenient(**parts)


def processed(conversation, checkpoint):
    """What transformers makes of the saved conversation."""
    data = copy.deepcopy(conversation.plain())
    budget = data.pop("max_soft_tokens", None)
    return processor(checkpoint.path).apply_chat_template(
        data.pop("messages"),
        chat_template=checkpoint.template.source,
        tokenize=True,
        return_dict=True,
        return_tensors="np",
        processor_kwargs={"max_soft_tokens": budget} if budget else {},
        **{"add_generation_prompt": conversation.asks_for_reply} | data,
    )


def describe(part, checkpoint, budget=None):
    return checkpoint.media[part.type].preview(part, budget).model_dump()


def filmed(
    frames=40, size=(64, 48), container="mp4", codec="libx264", *, rate=10, times=None, turn=0, sound=0, **options
):
    """A video whose frames all differ. `times` are in milliseconds, `turn` in degrees and `sound` in seconds."""
    buffer, background = io.BytesIO(), np.asarray(noise(*size))
    with av.open(buffer, "w", format=container, options=options.pop("muxer", {})) as file:
        stream = file.add_stream(codec, rate, options=options)
        (stream.width, stream.height), unit = size, Fraction(1, 1000) if times else 1 / Fraction(rate)
        stream.codec_context.time_base = unit
        if turn:
            stream.set_display_rotation(turn)
        if sound:
            track = file.add_stream("libopus" if container == "webm" else "aac", 48_000, layout="mono")
            block = av.AudioFrame.from_ndarray(tone(48_000 * sound, 48_000).reshape(1, -1), "flt", "mono")
            block.sample_rate, block.pts = 48_000, 0
            file.mux([*track.encode(block), *track.encode(None)])
        for index, pts in enumerate(times or range(frames)):
            frame = av.VideoFrame.from_ndarray(np.roll(background, index, axis=1))
            frame.pts, frame.time_base = pts, unit
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return buffer.getvalue()


def video(data=None, **options):
    return attach(data or filmed(), "video.mp4")[0].replace(**options)
