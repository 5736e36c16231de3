"""Teach the vision and audio towers to put a label into every soft token.

They learn before the language model and apart from it, which then reads a fixed stock of their output. That is many
times cheaper than running the towers in every batch.
"""

from collections.abc import Callable, Sequence
from random import Random

import torch
from PIL import Image
from transformers import Gemma4Model

from scripts.pocket import media
from scripts.pocket.folder import IMAGES, SOUNDS, WIDTH
from scripts.pocket.optimiser import fit

BATCH = 12
SOFT_TOKEN = IMAGES.patch_size * IMAGES.pooling_kernel_size  # Its side in pixels.


def train(model: Gemma4Model, rng: Random, steps: int) -> None:
    def seen(labels: Sequence[str], progress: float) -> torch.Tensor:
        # Attention is quadratic in patches, so most batches are smaller than the smallest budget gives.
        side = rng.choice([3, 4, 4, 5] if progress < 0.6 else [4, 5, 6, 7, 8, 9])
        columns, rows = side + rng.choice([-1, 0, 0, 1, 2]), side
        if rng.random() < 0.5:
            columns, rows = rows, columns
        return _see(model, [media.picture(rng, label, columns / rows) for label in labels], columns, rows)

    def heard(labels: Sequence[str], _: float) -> torch.Tensor:
        return _hear(model, rng, labels, rng.uniform(0.2, 0.6))

    _teach("vision", [model.vision_tower, model.embed_vision], media.PICTURES, seen, rng, steps)
    _teach("audio", [model.audio_tower, model.embed_audio], media.TONES, heard, rng, steps // 5)


@torch.no_grad()
def stock(model: Gemma4Model, rng: Random) -> dict[str, torch.Tensor]:
    """For each label, the soft tokens of some examples: (examples, tokens, width)."""
    pictures = {label: _see(model, [media.picture(rng, label, 1) for _ in range(24)], 8, 8) for label in media.PICTURES}
    return pictures | {label: _hear(model, rng, [label] * 100, 1) for label in media.TONES}


def _teach(
    name: str,
    parts: list[torch.nn.Module | None],
    labels: Sequence[str],
    soft_tokens: Callable[[Sequence[str], float], torch.Tensor],
    rng: Random,
    steps: int,
) -> None:
    # A label's code is the sum of a random vector for each word, so that colour and shape are learnt separately.
    vectors = {word: torch.randn(WIDTH) for word in sorted({word for label in labels for word in label.split()})}
    codes = torch.stack([torch.stack([vectors[word] for word in label.split()]).mean(0) for label in labels])

    def loss_at(step: int) -> torch.Tensor:
        wanted = rng.choices(range(len(labels)), k=BATCH)
        tokens = soft_tokens([labels[index] for index in wanted], step / steps)
        distances = torch.cdist(tokens, codes[None]).square().transpose(1, 2) / WIDTH
        targets = torch.tensor(wanted)[:, None].expand(-1, tokens.shape[1])
        return torch.nn.functional.cross_entropy(-8 * distances, targets) + distances.gather(1, targets[:, None]).mean()

    fit(name, torch.nn.ModuleList(part for part in parts if part), loss_at, steps, rate=4e-3, decay=0.7)


def _see(model: Gemma4Model, pictures: list[Image.Image], columns: int, rows: int) -> torch.Tensor:
    resized = [picture.resize((columns * SOFT_TOKEN, rows * SOFT_TOKEN)) for picture in pictures]
    budget = 70 if columns * rows <= 70 else 140
    batch = IMAGES.preprocess(resized, do_resize=False, max_soft_tokens=budget, return_tensors="pt")
    patches = columns * rows * IMAGES.pooling_kernel_size**2
    output = model.get_image_features(batch["pixel_values"][:, :patches], batch["image_position_ids"][:, :patches])
    return torch.stack(output.pooler_output)


def _hear(model: Gemma4Model, rng: Random, labels: Sequence[str], seconds: float) -> torch.Tensor:
    batch = SOUNDS([media.tone(rng, label, seconds) for label in labels], return_tensors="pt")
    tokens: torch.Tensor = model.get_audio_features(batch["input_features"], batch["input_features_mask"]).pooler_output
    return tokens
