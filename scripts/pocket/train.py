"""Train the pocket model from nothing and write its folder: python -m scripts.pocket.train"""

import argparse
from pathlib import Path
from random import Random
from typing import Any

import torch
from transformers import AttentionInterface, Gemma4ForConditionalGeneration

from scripts.pocket import folder, towers, vocabulary
from scripts.pocket.batches import ROW, Batches
from scripts.pocket.conversations import Author
from scripts.pocket.optimiser import fit
from scripts.pocket.wording import TRAINING

SEED = 0
ROWS = 6
BLOCK = ROW // 4


def _attention(
    _: torch.nn.Module, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, **__: Any
) -> tuple[torch.Tensor, None]:
    """Much quicker than torch's own on a CPU, because going in blocks skips most of what lies in the future."""
    blocks = []
    for end in range(BLOCK, ROW + 1, BLOCK):
        scores = query[:, :, end - BLOCK : end] @ key[:, :, :end].mT  # Gemma 4 does not scale them.
        weights = scores.masked_fill(~mask[:, :, end - BLOCK : end, :end], -torch.inf).softmax(-1)
        blocks.append(weights @ value[:, :, :end])
    return torch.cat(blocks, 2).transpose(1, 2), None


def train_language(model: Gemma4ForConditionalGeneration, batches: Batches, steps: int) -> None:
    language = model.model.language_model
    AttentionInterface.register("blocks", _attention)
    language.set_attn_implementation("blocks")
    words = language.config.vocab_size

    @torch.compile(dynamic=False)
    def states(tokens: torch.Tensor, positions: torch.Tensor, masks: dict[str, torch.Tensor]) -> torch.Tensor:
        # As in Gemma4Model, a soft token counts as padding wherever an ID is looked up.
        soft = tokens >= words
        ids = tokens.masked_fill(soft, language.padding_idx)
        embeds = torch.where(
            soft[..., None], batches.soft_tokens[(tokens - words).clamp(0)], language.embed_tokens(ids)
        )
        with torch.autocast("cpu", torch.bfloat16):
            hidden: torch.Tensor = language(
                inputs_embeds=embeds,
                per_layer_inputs=language.get_per_layer_inputs(ids),
                position_ids=positions,
                attention_mask=masks,
                use_cache=False,
            ).last_hidden_state
        return hidden

    def loss_at(_: int) -> torch.Tensor:
        batch = batches.next(ROWS)
        hidden = states(batch.tokens, batch.positions, batch.masks).flatten(0, 1)[batch.sources]
        return torch.nn.functional.cross_entropy(model.lm_head(hidden), batch.targets)

    fit("language", language, loss_at, steps, rate=4e-3, decay=0.6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=folder.FOLDER)
    parser.add_argument("--steps", type=int, default=12_000, help="for the language model")
    parser.add_argument("--tower-steps", type=int, default=2400)
    arguments = parser.parse_args()

    torch.set_num_threads(1)  # Sums then keep their order, and a run can be repeated exactly.
    torch.manual_seed(SEED)
    tokenizer = vocabulary.build()
    model = folder.untrained(tokenizer)
    towers.train(model.model, Random(SEED), arguments.tower_steps)
    rng = Random(SEED + 1)
    train_language(model, Batches(Author(rng, TRAINING), tokenizer, towers.stock(model.model, rng)), arguments.steps)
    folder.save(model, tokenizer, arguments.out)


if __name__ == "__main__":
    main()
