"""Ordinary files, against the pixels and samples that went into them, librosa and transformers' loaders."""

import base64
import io
import json
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import librosa
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps
from transformers.audio_utils import load_audio
from transformers.image_utils import load_image, load_image_as_tensor

from playground import limits
from playground.checkpoint import load
from playground.conversation import Conversation, Media, Message
from playground.conversation.media import (
    AudioHandler,
    ImageHandler,
    attach,
    audio_files,
    check_limits,
    data_url,
    image_files,
    trim,
)
from playground.errors import LimitError, PlaygroundError
from playground.prompt import render
from tests.media import HAS_TORCHVISION, clip, encoded, noise, recorded, saved, tone

pillow_heif.register_heif_opener()

pixels, samples = ImageHandler.read, AudioHandler.read
RED, BLUE, WHITE = (200, 30, 30), (30, 30, 200), (255, 255, 255)


def flag(left=RED, right=BLUE, mode="RGB"):
    image = Image.new(mode, (64, 32), left)
    image.paste(right, (32, 0, 64, 32))
    return image


def seen(data):
    """The pixels of an attached file, which must also be what transformers reads from the stored part."""
    [media] = attach(data, "no-extension")
    ours = np.asarray(pixels(media))
    assert np.array_equal(ours, np.asarray(load_image(media.url)))
    assert np.array_equal(
        ours, np.asarray(image_files.decode(image_files.identify(base64.b64decode(media.url.split(",")[1]))))
    )
    if HAS_TORCHVISION:
        assert np.array_equal(ours, load_image_as_tensor(media.url).permute(1, 2, 0).numpy())
    return ours.astype(int)


def heard(data):
    parts = attach(data, "no-extension")
    for media in parts:
        assert np.array_equal(samples(media), load_audio(media.url))
    return np.concatenate([samples(media) for media in parts])


def png_of(width, height, depth, colour_type, rows):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, "RGB") for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")),
        *[("PNG", "P"), ("BMP", "P"), ("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "YCbCr")],
    ],
)
def test_colours_survive(kind, mode):
    image = flag().quantize() if mode == "P" else flag().convert(mode)
    result = seen(saved(image, kind, **{"compression": "tiff_lzw"} if kind == "TIFF" else {}))
    assert result.shape == (32, 64, 3)
    assert np.abs(result[16, [8, 56]] - [RED, BLUE]).max() < 8


@pytest.mark.parametrize(
    ("kind", "mode", "dark", "light"),
    [
        ("JPEG", "L", 64, 191),
        ("PNG", "L", 64, 191),
        ("PNG", "I;16", 64 * 257, 191 * 257),
        ("TIFF", "I;16", 64 * 257, 191 * 257),
        ("TIFF", "I", 64 * 257, 191 * 257),
        ("TIFF", "F", 0.25, 0.75),
    ],
)
def test_grey_of_any_depth(kind, mode, dark, light):
    values = np.repeat([[dark, light]], 32, 1).repeat(32, 0)
    image = Image.fromarray(values.astype({"L": "u1", "I;16": "u2", "I": "i4", "F": "f4"}[mode]))
    assert seen(saved(image, kind))[16, [8, 56]].tolist() == [[64] * 3, [191] * 3]


def test_colour_of_16_bits():
    assert seen(png_of(1, 1, 16, 2, b"\0" + struct.pack(">3H", *(257 * each for each in RED)))).tolist() == [[[*RED]]]


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF", "TIFF", "AVIF", "HEIF"])
def test_transparency_lies_over_white(kind):
    result = seen(saved(flag((0, 0, 0, 0), (0, 0, 0, 255), "RGBA"), kind))
    assert np.abs(result[16, [8, 56]] - [WHITE, (0, 0, 0)]).max() < 8


def test_partial_and_keyed_transparency():
    assert seen(saved(Image.new("LA", (1, 1), (0, 51)))).tolist() == [[[204] * 3]]
    assert seen(saved(flag(), transparency=RED))[16, [8, 56]].tolist() == [[*WHITE], [*BLUE]]
    deep = Image.fromarray(np.array([[0, 257]], np.uint16))
    assert seen(saved(deep, transparency=0)).tolist() == [[[*WHITE], [1, 1, 1]]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize(("orientation", "upright"), [(3, [BLUE, RED]), (6, [RED, BLUE]), (8, [BLUE, RED])])
def test_exif_rotation(kind, orientation, upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    result = seen(saved(flag(), kind, exif=exif.tobytes()))
    assert result.shape == ((32, 64, 3) if orientation == 3 else (64, 32, 3))
    assert np.abs([result[4, 4], result[-4, -4]] - np.array(upright)).max() < 8


def test_rotation_by_xmp_alone():
    assert seen(saved(flag(), "JPEG", xmp=b'<x tiff:Orientation="6"/>')).shape == (64, 32, 3)


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (500, 1), (3, 3)])
def test_slivers(size):
    assert np.array_equal(seen(saved(noise(*size), "BMP")), noise(*size))


def test_a_photograph_is_stored_as_it_came():
    data = saved(noise(40, 30), "JPEG")
    assert attach(data, "a.jpg") == [Media(type="image", url=data_url("image/jpeg", data), name="a.jpg")]


@pytest.mark.parametrize("kind", ["GIF", "PNG", "TIFF"])
def test_further_frames_are_not_dropped_in_silence(kind):
    [media] = attach(saved(flag(), kind, save_all=True, append_images=[ImageOps.mirror(flag())]), "a")
    assert media.name == "a (first of 2 frames)"
    assert pixels(media).getpixel((0, 0)) == RED


@pytest.mark.parametrize(
    ("kind", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_16", 16_000, 1),
        ("WAV", "PCM_U8", 8_000, 1),
        ("WAV", "PCM_24", 96_000, 6),
        ("WAV", "FLOAT", 11_025, 3),
        ("WAV", "PCM_32", 192_000, 12),
        ("WAV", "ULAW", 8_000, 1),
        ("FLAC", "PCM_24", 44_100, 2),
        ("MP3", None, 44_100, 2),
        ("OGG", "VORBIS", 22_050, 2),
        ("OGG", "OPUS", 48_000, 1),
        ("OGG", "OPUS", 48_000, 2),
    ],
)
def test_clips_equal_librosas(kind, subtype, rate, channels):
    data = recorded(tone(3 * rate + 7, rate, channels), rate, kind, subtype)
    tolerance = {"MP3": 1e-4, "OGG": 1e-4}.get(kind, 0)  # Two decoders of a lossy codec round differently.
    np.testing.assert_allclose(heard(data), librosa.load(io.BytesIO(data), sr=16_000)[0], rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "channels", "options"),
    [
        ("ipod", "aac", 44_100, 2, {}),
        ("ipod", "alac", 8_000, 1, {}),
        ("mp4", "aac", 48_000, 6, {"movflags": "frag_keyframe+empty_moov"}),  # As Safari records
        ("webm", "libopus", 48_000, 1, {"live": "1"}),  # As Chrome records: no length is stated.
        ("webm", "libopus", 48_000, 8, {}),
        ("mp3", "libmp3lame", 44_100, 2, {"write_xing": "0"}),
    ],
)
def test_clips_from_phones_and_browsers(container, codec, rate, channels, options):
    source = tone(rate, rate, channels)
    sound = heard(encoded(source, rate, container, codec, **options))
    assert 16_000 <= len(sound) < 17_200  # Lossy codecs pad.
    assert np.abs(np.fft.rfft(sound[:16_000])).argmax() == 440
    assert sound[4_000:12_000].std() == pytest.approx(source.mean(axis=1).std(), rel=0.25)


def test_an_mp3_that_does_not_state_its_length_is_read_to_its_end():
    """Its loud start makes an estimate from the first frame's bit rate far too short."""
    loud = np.random.default_rng(0).uniform(-0.9, 0.9, 44_100)
    data = recorded(np.concatenate([loud, np.zeros(4 * 44_100)]), 44_100, "MP3", bitrate_mode="VARIABLE")
    second_frame = data.index(data[:2], 4)
    assert b"Xing" in data[:second_frame]
    assert len(heard(data[second_frame:])) >= 5 * 16_000


@pytest.mark.parametrize(("kind", "second_rate"), [("MP3", 44_100), ("MP3", 48_000), ("OGG", 44_100)])
def test_files_joined_end_to_end(kind, second_rate):
    data = b"".join(recorded(tone(rate, rate), rate, kind) for rate in (44_100, second_rate))
    assert len(heard(data)) / 16_000 == pytest.approx(2, abs=0.15)


def test_an_mp3_with_a_tag_at_its_end():
    data = recorded(tone(44_100, 44_100), 44_100, "MP3")
    tagged = heard(data + b"LYRICSBEGIN" + b"la " * 300 + b"LYRICS200TAG" + bytes(125))
    np.testing.assert_allclose(tagged[:15_000], heard(data)[:15_000], atol=1e-6)


def test_a_flac_stream_that_does_not_state_its_length():
    data = bytearray(recorded(tone(16_000), kind="FLAC"))
    whole = heard(bytes(data))
    data[22:26] = bytes(4)
    assert np.array_equal(heard(bytes(data)), whole)


def test_silent_and_very_short_clips():
    assert heard(recorded(np.zeros(800))).tolist() == [0] * 800
    assert len(heard(recorded(tone(1), 48_000))) == 1
    with pytest.raises(PlaygroundError, match=r"empty\.wav.*no sound"):
        attach(recorded(np.zeros(0)), "empty.wav")


@pytest.mark.parametrize("length", [480_000, 480_001, 495_999, 672_000, 960_000, 960_100])
def test_a_long_clip_is_split_and_loses_no_sample(length):
    source = np.random.default_rng(length).uniform(-1, 1, length).astype(np.float32)
    parts = attach(recorded(source, subtype="FLOAT"), "talk.wav")
    assert len(parts) == -(-length // 480_000)
    assert all(16_000 <= len(samples(part)) <= 480_000 for part in parts)
    assert np.array_equal(np.concatenate([load_audio(part.url) for part in parts]), source)
    if length == 672_000:
        assert [part.name for part in parts] == ["talk.wav (part 1 of 2, 0–30 s)", "talk.wav (part 2 of 2, 30–42 s)"]


def test_trimming():
    whole = clip(32_000)
    part = trim(whole, 0.25, 1.5)
    assert part.name == "clip.wav (trimmed to 0.25–1.5 s)"
    assert np.array_equal(load_audio(part.url), samples(whole)[4_000:24_000])
    assert trim(whole, -1, 99) == whole
    for start, end in [(1, 1), (1.5, 0.5), (3, 4), (0, float("nan"))]:
        with pytest.raises(PlaygroundError, match=r"Nothing of clip\.wav"):
            trim(whole, start, end)


def test_the_same_file_is_stored_alike_every_time():
    data = recorded(tone(4_410, 44_100), 44_100)
    url = attach(data, "a")[0].url
    assert len(base64.b64decode(url.split(",")[1])) == 44 + 4 * 1_600  # No chunk that could hold the time
    assert attach(data, "b")[0].url == url


DAMAGED = {
    "empty": lambda: b"",
    "text": lambda: json.dumps({"messages": []}).encode(),
    **{
        kind: lambda kind=kind: (data := saved(noise(64, 64), kind))[: len(data) // 2]
        for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
    },
    "wav": lambda: recorded(tone(100))[:30],
    "flac": lambda: recorded(tone(32_000), kind="FLAC")[:-3_000],
    "m4a": lambda: encoded(tone(16_000), 16_000, "ipod", "aac")[:2_000],
    "not numbers": lambda: recorded(np.full(100, np.nan), subtype="FLOAT"),
}


@pytest.mark.parametrize("kind", DAMAGED)
def test_a_damaged_file_is_named(kind):
    with pytest.raises(PlaygroundError, match=r"^holiday\.bin cannot be read\. "):
        attach(DAMAGED[kind](), "holiday.bin")


def test_nothing_but_the_given_bytes_is_read(tmp_path, monkeypatch):
    file = tmp_path / "other.wav"
    file.write_bytes(recorded(tone(16_000)))
    monkeypatch.chdir(tmp_path)
    for playlist in (
        "ffconcat version 1.0\nfile other.wav\n",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\n{file}\n#EXT-X-ENDLIST\n",
    ):
        with pytest.raises(PlaygroundError, match="is neither"):
            attach(playlist.encode(), "list.m3u8")
    for url in (str(file), file.as_uri()):
        with pytest.raises(PlaygroundError, match="not a base64 data URL"):
            samples(Media(type="audio", url=url))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(PlaygroundError, match=r"huge\.png.*Too many pixels"):
        attach(png_of(side, side, 8, 2, b""), "huge.png")


def test_limits_on_length_and_size(monkeypatch):
    with pytest.raises(PlaygroundError, match="Too many seconds"):
        attach(recorded(np.zeros(3_601), rate=1), "slow.wav")
    live = encoded(tone(96_000, 48_000), 48_000, "webm", "libopus", live="1")
    with pytest.raises(LimitError, match="Too many seconds"):
        attach(live, "live.webm", limits.MEDIA_LIMITS._replace(seconds=1))
    with pytest.raises(LimitError, match="Too many samples"):
        attach(live, "live.webm", limits.MEDIA_LIMITS._replace(samples=50_000))
    monkeypatch.setattr("playground.conversation.media.MAX_FILE_BYTES", 10)
    with pytest.raises(LimitError, match="Too many bytes"):
        attach(saved(flag()), "a.png")


def test_a_visitors_picture_is_refused_from_its_header_however_it_arrives():
    data = png_of(15_000, 15_000, 8, 6, b"")
    with pytest.raises(LimitError, match="Too many pixels: 225,000,000, and the limit is 70,000,000"):
        attach(data, "huge.png", limits.VISITOR_MEDIA_LIMITS)
    with pytest.raises(LimitError, match="Too many pixels"):
        check_limits(Media(type="image", url=data_url("image/png", data)), limits.VISITOR_MEDIA_LIMITS)
    check_limits(Media(type="image", url=data_url("image/png", b"damaged")), limits.VISITOR_MEDIA_LIMITS)


def test_one_file_is_decoded_at_a_time(monkeypatch):
    busy, most, decode = [], [], image_files.decode

    def slowly(image):
        busy.append(image)
        time.sleep(0.01)
        most.append(len(busy))
        return decode(busy.pop())

    def use(shade):
        [part] = attach(saved(flag(left=(shade, 1, 2))), "flag.png")
        return load("pocket").media["image"].preview(part).size

    monkeypatch.setattr(image_files, "decode", slowly)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(use, range(6))) == [[64, 32]] * 6
    assert set(most) == {1}


def test_media_is_decoded_once_even_if_damaged(monkeypatch):
    calls, decode, handler = [], audio_files.decode, load("pocket").media["audio"]
    monkeypatch.setattr(audio_files, "decode", lambda *arguments: calls.append(1) or decode(*arguments))
    good, bad = data_url("audio/wav", recorded(tone(1_234))), data_url("audio/wav", b"once")
    for name in ("a", "b"):
        assert handler.facts(Media(type="audio", url=good)).size == (1_234,)
        assert handler.preview(Media(type="audio", url=good)).seconds == 1_234 / 16_000
        for ask in (handler.cost, handler.preview):
            obstacle = ask(Media(type="audio", url=bad, name=name)).obstacle
            assert obstacle.startswith(f"{name} cannot be read. It is damaged")
    assert len(calls) == 2


def test_running_out_of_memory_does_not_mark_a_picture_as_damaged(monkeypatch):
    def exhausted(image):
        raise MemoryError

    conversation = Conversation(messages=[Message(role="user", content=attach(saved(flag((1, 2, 3))), "a.png"))])
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(image_files, "decode", exhausted)
        render(conversation, load("pocket"))
    prompt = render(conversation, load("pocket"))
    assert prompt.attachments and not prompt.obstacles


def test_a_later_part_is_trimmed_by_the_times_in_its_name():
    source = np.random.default_rng(0).uniform(-1, 1, 42 * 16_000).astype(np.float32)
    second = attach(recorded(source, subtype="FLOAT"), "talk.wav")[1]
    trimmed = trim(trim(second, 31, 40), 32.5, 33)
    assert trimmed.name.endswith("(trimmed to 32.5–33 s)")
    assert np.array_equal(samples(trimmed), source[520_000:528_000])
    assert load("pocket").media["audio"].preview(trimmed).start == 32.5
