"""Picture files to upright RGB pixels, and back to a file that every reader decodes alike."""

import io
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from playground.conversation.media import tags
from playground.errors import LimitError
from playground.limits import MEDIA_LIMITS, MediaLimits, refuse_above

# Named, because some of Pillow's other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")


def identify(data: bytes, limits: MediaLimits = MEDIA_LIMITS) -> Image.Image | None:
    """The picture with only its header read, or None if the bytes are of another kind."""
    _set_up_pillow()
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError as error:
        raise LimitError(f"Too many pixels: the limit is {limits.pixels:,}.") from error
    refuse_above(image.width * image.height, limits.pixels, "pixels")
    return image


def decode(image: Image.Image) -> Image.Image:
    """The picture upright, with 8 bits a channel, and laid over white. `image` is reused, to spare memory."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    if image.mode != "RGB":
        image = image.convert("RGB")
    # Or a colour profile and the orientation would be saved again. Pillow's readers still need their frame times.
    image.info = {key: value for key, value in image.info.items() if key in ("timestamp", "duration")}
    return image


def portable_file(image: Image.Image, data: bytes) -> tuple[str, bytes] | None:
    """The media type and the file without its tags, if Pillow and torchvision both read it just as `decode` does."""
    if image.mode not in ("RGB", "L") or image.has_transparency_data:
        return None
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.format in ("JPEG", "MPO"):
        # Pillow also takes the orientation from XMP, and torchvision does not.
        exif = Image.Exif()
        exif.load(image.info.get("exif", b""))
        agree = exif.get(ExifTags.Base.Orientation, 1) == orientation and orientation in range(9)
        return ("image/jpeg", tags.plain_jpeg(data, int(orientation))) if agree else None
    # The mode of a 16-bit colour PNG is RGB too: only byte 24, the depth, tells them apart.
    plain = image.format == "PNG" and data[24] == 8 and orientation == 1 and frames(image) == 1
    return ("image/png", tags.plain_png(data)) if plain else None


def frames(image: Image.Image) -> int:
    """How many pictures an animation or a multi-page file holds."""
    # The further pictures in a camera's JPEG are previews and gain maps.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def png(image: Image.Image) -> bytes:
    """The picture as a PNG file, compressed only a little, for speed."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey at 255, which turns nearly all of it white."""
    values = np.nan_to_num(np.asarray(image))
    # Floats and 32-bit integers declare no white, so it is the first usual one that holds every value.
    usual = (1, 255, 65_535) if image.mode == "F" else (65_535,)
    white = max(next((top for top in usual if values.max() <= top), values.max()), 1)
    result = Image.fromarray(np.rint(values.clip(0) * np.float32(255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        result.putalpha(Image.fromarray(values != image.info["transparency"]))
    return result


@cache
def _set_up_pillow() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = MEDIA_LIMITS.pixels
