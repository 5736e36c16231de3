"""The handler of pictures."""

import math
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from itertools import pairwise, product
from typing import Any, ClassVar, NamedTuple

from PIL.Image import Image, Resampling
from PIL.ImageStat import Stat
from pydantic import BaseModel, Field

from playground import syntax
from playground.caching import Cache
from playground.conversation.document import BUDGETS, Json, Media
from playground.conversation.media import image_files
from playground.conversation.media.data_urls import data_of, data_url
from playground.conversation.media.handler import (
    Architecture,
    Cost,
    Markers,
    MediaHandler,
    ModelInfo,
    Preview,
    Region,
    Tensors,
)
from playground.limits import MediaLimits

_THUMBNAIL_SIDE = 768  # For a model that takes no pictures
# The names of a picture's regions, by how many there are down it and across it
_DOWN = [[], [""], ["top", "bottom"], ["top", "middle", "bottom"]]
_ACROSS = [[], [""], ["left", "right"], ["left", "centre", "right"]]
_GEMMA4 = Markers(syntax.IMAGE, syntax.IMAGE_OPEN, syntax.IMAGE, syntax.IMAGE_CLOSE)
_GEMMA3 = Markers(
    syntax.START_OF_IMAGE, f"\n\n{syntax.START_OF_IMAGE}", syntax.IMAGE_SOFT_TOKEN, f"{syntax.END_OF_IMAGE}\n\n"
)


class Grid(NamedTuple):
    """A resized picture, in pixels and in soft tokens. The tokens run along its rows."""

    width: int
    height: int
    columns: int
    rows: int

    @property
    def tokens(self) -> int:
        return self.columns * self.rows


class BudgetCost(BaseModel):
    """The soft tokens that a picture would take at one budget."""

    budget: int
    tokens: int


class ImagePreview(Preview):
    """A picture's own size, its size and grid for the model, and what it would cost at each budget."""

    size: list[int] | None = None
    resized: list[int] | None = None
    columns: int | None = None
    rows: int | None = None
    budget: int | None = None
    budgets: list[BudgetCost] = Field(default_factory=list)


class ImageHandler(MediaHandler[Image]):
    """Pictures. Gemma 4 resizes each to fit a budget of soft tokens, and Gemma 3 squeezes each into one square."""

    kind = "image"
    architectures: ClassVar[Mapping[str, Architecture]] = {
        "gemma4": Architecture(_GEMMA4, "Gemma4ImageProcessor"),
        "gemma4_unified": Architecture(_GEMMA4, "Gemma4UnifiedImageProcessor"),
        "gemma3": Architecture(_GEMMA3, "Gemma3ImageProcessor"),
    }
    preview_class = ImagePreview
    tower, settings_key, argument = "vision_config", "image_processor", "images"
    noun = "image"
    file_types = "a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC picture"
    capable_models = "Gemma 4, or Gemma 3 of 4B or more"

    @classmethod
    def parts_of(cls, data: bytes, name: str, limits: MediaLimits) -> list[Media]:
        if not (image := image_files.identify(data, limits)):
            return []
        frames, portable = image_files.frames(image), image_files.portable_file(image, data)
        decoded = image_files.decode(image)  # Also for a file that is kept, since only decoding shows damage.
        url = data_url(*portable) if portable else _png_url(decoded)
        return [Media(type=cls.kind, url=url, name=f"{name} (first of {frames} frames)" if frames > 1 else name)]

    @staticmethod
    def decode(url: str, limits: MediaLimits) -> Image | None:
        image = image_files.identify(data_of(url), limits)
        return image_files.decode(image) if image else None

    @staticmethod
    def openai_part(url: str) -> Json:
        return {"type": "image_url", "image_url": {"url": url}}

    def __init__(self, model: ModelInfo, cache: Cache[Any]) -> None:
        super().__init__(model, cache)
        model_type = model.config.get("model_type")
        self._is_square = model_type == "gemma3"
        if self.can_count and model_type == "gemma4_unified" and not find_spec("torchvision"):
            # transformers has a Pillow twin of every other image processor.
            self.unsupported_reason = f'{model.name} needs torchvision for images: run `pip install ".[torchvision]"`.'

    def grid(self, size: tuple[int, ...], budget: int | None) -> Grid:
        """What a picture of this width and height is resized to."""
        if not (budget := self._budget(budget)):
            target, side = self.settings.get("size", {"width": 224, "height": 224}), math.isqrt(self._square_tokens)
            return Grid(target["width"], target["height"], side, side)
        width, height = size
        cell = self.settings.get("patch_size", 16) * self.settings.get("pooling_kernel_size", 3)
        # In transformers' order of operations, because the rounding decides the count.
        scale = math.sqrt(budget * cell**2 / (width * height))
        columns, rows = math.floor(scale * width / cell), math.floor(scale * height / cell)
        if not rows:
            columns, rows = min(width // height, budget), 1
        elif not columns:
            columns, rows = 1, min(height // width, budget)
        return Grid(columns * cell, rows * cell, columns, rows)

    def layout(self, size: tuple[int, ...], budget: int | None) -> Json:
        """The fields of `ImagePreview` for a picture of this width and height."""
        grid = self.grid(size, budget)
        costs = [BudgetCost(budget=each, tokens=self.grid(size, each).tokens) for each in BUDGETS]
        return {
            "size": size,
            "resized": (grid.width, grid.height),
            "columns": grid.columns,
            "rows": grid.rows,
            "budget": budget,
            "budgets": costs if budget else [],
        }

    def regions(self, media: Media, budget: int | None) -> list[Region]:
        """Up to three by three, cut along the grid of soft tokens."""
        grid = self.grid(self.facts(media).size, budget)
        return [
            Region(
                f"{down} {across}".strip() or "all",
                [row * grid.columns + column for row, column in product(range(top, bottom), range(left, right))],
                (left / grid.columns, top / grid.rows, right / grid.columns, bottom / grid.rows),
            )
            for down, (top, bottom) in _thirds(grid.rows, _DOWN)
            for across, (left, right) in _thirds(grid.columns, _ACROSS)
        ]

    def _blanked(self, content: Image, media: Media, regions: Sequence[Region]) -> Media:
        """They take the picture's median colour. On a plain ground, a patch of any other would be a new figure."""
        picture, colour = content.copy(), tuple(Stat(content).median)
        for region in regions:
            left, top, right, bottom = (
                round(edge * side) for edge, side in zip(region.box, 2 * picture.size, strict=True)
            )
            picture.paste(colour, (left, top, right, bottom))
        return media.replace(url=_png_url(picture))

    @property
    def resample(self) -> int:
        """The filter with which the model's processor resizes."""
        return int(self.settings.get("resample", Resampling.BILINEAR if self._is_square else Resampling.BICUBIC))

    @property
    def _square_tokens(self) -> int:
        return int(self.model.processor_config.get("image_seq_length", 256))

    def _budget(self, asked: int | None) -> int | None:
        return None if self._is_square else asked or int(self.settings.get("max_soft_tokens", 280))

    def _measure(self, content: Image) -> tuple[tuple[int, ...], int]:
        return content.size, 4 * content.width * content.height

    def _cost(self, media: Media, size: tuple[int, ...], budget: int | None) -> Cost:
        return Cost(count=self.grid(size, budget).tokens, budget=self._budget(budget), obstacle=self.unsupported_reason)

    def _tensors(self, content: Image, budget: int | None, frame: int | None) -> tuple[Tensors, int]:
        # Gemma3Processor switches pan and scan off, whatever the settings say.
        options = {"do_pan_and_scan": False} if self._is_square else {"max_soft_tokens": self._budget(budget)}
        tensors = dict(self._processor([content], return_tensors="np", **options))
        tensors.pop("num_crops", None)
        count = tensors.pop("num_soft_tokens_per_image", [self._square_tokens])[0]
        return tensors, count

    def _processor_class(self) -> str:
        """The class that AutoProcessor takes on this machine."""
        return super()._processor_class() + ("" if find_spec("torchvision") else "Pil")

    def _preview(self, content: Image, media: Media, budget: int | None) -> Json:
        if not self.can_count:
            scale = min(1, _THUMBNAIL_SIDE / max(content.size))
            thumbnail = content.resize((math.ceil(content.width * scale), math.ceil(content.height * scale)))
            return {"size": content.size, "preview": _png_url(thumbnail)}
        return self.layout(content.size, budget) | {"preview": self._lossless_url(content, budget, resized=True)}

    def _lossless_url(self, content: Image, budget: int | None, *, resized: bool) -> str:
        if resized:
            grid = self.grid(content.size, budget)
            content = content.resize((grid.width, grid.height), self.resample)
        return _png_url(content)


def _thirds(cells: int, names: list[list[str]]) -> list[tuple[str, tuple[int, int]]]:
    """The name, first cell and end of each third of a side. A side of one or two cells has fewer."""
    count = min(cells, 3)
    return list(zip(names[count], pairwise(round(cells * cut / count) for cut in range(count + 1)), strict=True))


def _png_url(image: Image) -> str:
    return data_url("image/png", image_files.png(image))
