"""An attached file loses its tags, and Pillow and FFmpeg decode it to what they decoded before."""

import io
import random

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from playground.conversation.media import attach, tags
from playground.conversation.media.data_urls import data_of
from tests.media import filmed, noise, recorded, saved, tone

SECRET = "12 Elm Street"


def stored(data):
    assert SECRET.encode() in data
    result = data_of(attach(data, "file")[0].url)
    assert SECRET.encode() not in result
    assert data_of(attach(result, "file")[0].url) == result
    return result


def photo(kind, orientation=1, **options):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = SECRET
    text.add_text("Place", SECRET)
    everywhere = dict.fromkeys(("comment", "xmp", "icc_profile"), SECRET.encode())
    return saved(noise(70, 50), kind, exif=exif, pnginfo=text, **everywhere, **options) + SECRET.encode()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {}),
        ("JPEG", {"orientation": 6, "progressive": True}),
        ("JPEG", {"keep_rgb": True, "restart_marker_blocks": 2}),
        ("MPO", {"save_all": True, "append_images": [noise(8, 8)]}),
        ("PNG", {}),
        ("WEBP", {"orientation": 3}),
    ],
)
def test_a_picture(kind, options):
    data = photo(kind, **options)
    before, after = (ImageOps.exif_transpose(Image.open(io.BytesIO(each))) for each in (data, stored(data)))
    assert np.array_equal(before, after)


def test_a_clip():
    data, tag = recorded(tone(16_000)), b"note" + (14).to_bytes(4, "little") + SECRET.encode() + b"\0"
    stored(data[:4] + (len(data) + len(tag) - 8).to_bytes(4, "little") + data[8:] + tag)


def tagged_video(container, codec, muxer=None):
    buffer = io.BytesIO()
    with (
        av.open(io.BytesIO(filmed(8, container=container, codec=codec, sound=1))) as source,
        av.open(buffer, "w", format=container, options=muxer or {}) as file,
    ):
        file.metadata.update(title=SECRET, comment=SECRET, location="+48.85+002.29/", creation_time="2024-05-06")
        copies = {each.index: file.add_stream_from_template(each) for each in source.streams}
        for packet in (each for each in source.demux() if each.size):
            packet.stream = copies[packet.stream.index]
            file.mux(packet)
    return buffer.getvalue()


def decoded(data):
    with av.open(io.BytesIO(data)) as file:
        frames = [(each.pts, each.to_ndarray().tobytes()) for each in file.decode(video=0, audio=0)]
        return frames, file.duration, file.streams.video[0].average_rate


@pytest.mark.parametrize(
    "video",
    [
        ("mp4", "libx264"),
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("mov", "libx264", {"movflags": "use_metadata_tags"}),
        ("webm", "libvpx"),
        ("webm", "libvpx", {"live": "1"}),
        ("matroska", "libx264"),
    ],
)
def test_a_video(video):
    data = tagged_video(*video)
    result = stored(data)
    assert decoded(result) == decoded(data)
    with av.open(io.BytesIO(result)) as file:
        keys = {key.lower() for each in (file, *file.streams) for key in each.metadata}
    assert not keys & {"location", "creation_time"}


def test_a_cameras_track_of_positions():
    """Made by declaring the sound to be GoPro's kind of data."""
    data = tagged_video("mp4", "libx264").replace(b"soun", b"meta").replace(b"mp4a", b"gpmd").replace(b"esds", b"free")

    def packets(file, kind):
        with av.open(io.BytesIO(file)) as container:
            return b"".join(bytes(each) for each in container.demux() if each.stream.type == kind)

    assert any(packets(data, "data"))
    assert not any(packets(stored(data), "data"))
    assert packets(stored(data), "video") == packets(data, "video")


def test_blanks_stay_inside_a_damaged_file():
    rng = random.Random(0)
    for whole in (tagged_video("mp4", "libx264", {"movflags": "frag_keyframe"}), tagged_video("webm", "libvpx")):
        for _ in range(200):
            data = bytearray(whole[: rng.randrange(5, 2000)])
            for _ in range(8):
                data[rng.randrange(4, len(data))] = rng.choice([0, 1, 0xBF, 0xFF, rng.randrange(256)])
            assert len(tags.blanked(bytes(data), tags.video_tags(bytes(data)))) == len(data)
