"""Conversations as rows of tokens to train on.

The prompt of a later turn is not the earlier stream carried on, since the template drops old thoughts. So a row is a
tree: many prompts with their replies, whose shared beginnings (the tool declarations above all) are stored once. A
token attends only to its ancestors, and so sees exactly what it would in a prompt of its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from random import Random

import numpy as np
import torch
from transformers import GemmaTokenizer

from scripts.pocket import tools
from scripts.pocket.conversations import Author, Exchange, Setting
from scripts.pocket.folder import TEMPLATE, WINDOW
from scripts.pocket.tools import Json

ROW = 384


@dataclass
class Tree:
    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    taught: list[bool] = field(default_factory=list)
    children: dict[tuple[int, int], int] = field(default_factory=dict)

    def add(self, tokens: list[int], taught: list[bool]) -> None:
        """Whatever does not fit into the row is cut off."""
        node = -1
        for token, teach in zip(tokens, taught, strict=True):
            if (node, token) not in self.children:
                if len(self.tokens) == ROW:
                    return
                self.children[node, token] = len(self.tokens)
                self.tokens.append(token)
                self.parents.append(node)
                self.taught.append(teach)
            node = self.children[node, token]

    def ancestry(self) -> torch.Tensor:
        """Whether token j is token i or leads to it, at [i, j]."""
        seen = np.eye(len(self.tokens), dtype=bool)
        for node, parent in enumerate(self.parents[1:], 1):
            seen[node] |= seen[parent]
        return torch.from_numpy(seen)


@dataclass(frozen=True, kw_only=True)
class Batch:
    tokens: torch.Tensor  # An ID past the vocabulary is a row of `Batches.soft_tokens`.
    positions: torch.Tensor
    masks: dict[str, torch.Tensor]
    sources: torch.Tensor  # The flat index of each token whose successor is taught,
    targets: torch.Tensor  # and that successor.


class Batches:
    def __init__(self, author: Author, tokenizer: GemmaTokenizer, stock: dict[str, torch.Tensor]) -> None:
        self.author, self.rng, self.tokenizer = author, author.rng, tokenizer
        self.soft_tokens = torch.cat([examples.flatten(0, 1) for examples in stock.values()])
        self._stock: dict[str, list[list[int]]] = {}
        start = len(tokenizer)
        for label, examples in stock.items():
            count, length, _ = examples.shape
            self._stock[label] = torch.arange(start, start + count * length).view(count, length).tolist()
            start += count * length
        self._id = tokenizer.get_vocab()
        self._encode = lru_cache(4096)(tokenizer.encode)

    def next(self, rows: int) -> Batch:
        trees = [self.tree() for _ in range(rows)]
        tokens, parents, taught = (
            torch.tensor([getattr(tree, name) for tree in trees]) for name in ("tokens", "parents", "taught")
        )
        seen = torch.stack([tree.ancestry() for tree in trees])
        positions = seen.sum(2) - 1
        # A leap after the system turn stands for a long history in between.
        for row, tree in enumerate(trees):
            if self.rng.random() < 0.25:
                positions[row, tree.tokens.index(self._id["<turn|>"]) + 2 :] += self._leap(tree)
        near = positions[:, :, None] - positions[:, None, :] < WINDOW
        return Batch(
            tokens=tokens,
            positions=positions,
            masks={"full_attention": seen[:, None], "sliding_attention": (seen & near)[:, None]},
            sources=(parents + ROW * torch.arange(rows)[:, None])[taught],
            targets=tokens[taught],
        )

    def _leap(self, tree: Tree) -> int:
        return self.rng.randrange(4000) if tree.tokens[2] == self._id["system"] else 0

    def tree(self) -> Tree:
        rng = self.rng
        declared = tools.declare(rng, self.author.wording) if rng.random() < 0.58 else {}
        setting = self.author.setting(declared, think=rng.random() < 0.5, brief=rng.random() < 0.4)
        tree = Tree()
        history = setting.opening()
        restarts = rng.choice([0, 0.5, 0.8, 0.8])
        while len(tree.tokens) < ROW:
            exchange = self.author.any_exchange(setting)
            tree.add(*self._turn(setting, history, exchange))
            earlier = (
                replace(setting, think=not setting.think) if rng.random() < 0.2 else setting
            )  # Think was switched.
            history = setting.opening() if rng.random() < restarts else history + exchange.messages(earlier)
        return tree

    def _turn(self, setting: Setting, history: list[Json], exchange: Exchange) -> tuple[list[int], list[bool]]:
        messages = history + exchange.messages(setting)
        interrupted = setting.think and self.rng.random() < 0.08
        if interrupted:  # As by a thinking budget: the rest must then be done without the thought.
            step = exchange.steps[0]
            thought = self.tokenizer.decode(self._cut(self._encode(step.thought(setting.brief))))
            messages[len(history) + 1] = step.message(think=False, brief=False) | {"reasoning_content": f"{thought}\0"}
        text = self.tokenizer.apply_chat_template(
            messages, chat_template=TEMPLATE, tokenize=False, **setting.switches()
        )
        assert isinstance(text, str)
        prompt, opener, reply = text.removesuffix("\n").rpartition("<|turn>model\n")
        tokens = list(self._prompt(prompt + opener, messages))
        taught = [False] * len(tokens)
        # What the model does not write itself: tool results, and the forced end of a thought.
        for index, piece in enumerate(
            re.split(r"((?<=<\|tool_response>).*?<tool_response\|>|\0\n<channel\|>)", reply, flags=re.S)
        ):
            ids = self._encode(piece.replace("\0\n", self.rng.choice(["", "\n"])))
            tokens += ids
            taught += [index % 2 == 0] * len(ids)
        return tokens, taught

    def _cut(self, ids: list[int]) -> list[int]:
        return ids[: self.rng.randrange(len(ids))]

    def _prompt(self, text: str, messages: list[Json]) -> Iterator[int]:
        parts = (
            part for message in messages if message["role"] == "user" for part in message["content"] if "label" in part
        )
        for line in text.splitlines(keepends=True):
            for token in self._encode(line):
                if token in (self._id["<|image|>"], self._id["<|audio|>"]):
                    yield from self._medium(next(parts))
                else:
                    yield token

    def _medium(self, part: Json) -> list[int]:
        # Every soft token carries the label, so a few stand for all, and now and then more than a window of them.
        rng = Random(part["seed"])
        example = rng.choice(self._stock[part["label"]])
        count = rng.choice([rng.randint(6, 24)] * 5 + [rng.randint(24, 70), 64, rng.randint(70, 120)])
        soft = [example[index * len(example) // count] for index in range(count)]
        return [self._id[f"<|{part['type']}>"], *soft, self._id[f"<{part['type']}|>"]]
