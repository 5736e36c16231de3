"""Keeping a spelt control token as ordinary characters, as transformers' `sanitize_control_tokens` does.

The spelling is wrapped in two private-use characters before the template runs, and they are taken out again here.
"""

import re
from typing import Any

import numpy as np

from playground.checkpoint import Checkpoint
from playground.checkpoint.vocabulary import Encoded
from playground.errors import PlaygroundError

START, END = "\U000f0000", "\U000f0001"


def protect(value: Any, checkpoint: Checkpoint, *, keys: bool = False) -> Any:
    """Mark every control token that is spelt in JSON data, so that `encode` keeps it as text.

    transformers leaves keys unprotected. A tool's result can forge a turn through them, so `keys` covers them too.
    """
    if isinstance(value, str):
        return checkpoint.control_pattern.sub(rf"{START}\g<0>{END}", unmarked(value))
    if isinstance(value, dict):
        return {protect(k, checkpoint) if keys else k: protect(v, checkpoint, keys=keys) for k, v in value.items()}
    return [protect(item, checkpoint, keys=keys) for item in value] if isinstance(value, list) else value


def unmarked(text: str) -> str:
    """The text without the markers of `protect`."""
    return text.replace(START, "").replace(END, "")


def encode(text: str, checkpoint: Checkpoint) -> Encoded:
    """Tokenise marked text. Positions count it without the markers, and one that lost its pair still cuts a token."""
    vocabulary = checkpoint.vocabulary
    newline = vocabulary.ids("\n")
    ids: list[int] = []
    starts: list[int] = []
    offset = 0
    for index, piece in enumerate(re.split(f"{START}({checkpoint.control_pattern.pattern}){END}|[{START}{END}]", text)):
        if not piece:
            continue
        # transformers encodes a later piece after a newline, so that SentencePiece adds no space before it.
        for lead in ("\n", "") if index else ("",):
            piece_ids, piece_starts = (
                vocabulary.spell(lead + piece) if index % 2 else vocabulary.encode([lead + piece])[0]
            )
            skipped = len(newline) if lead else 0
            if piece_ids[:skipped].tolist() == newline[:skipped]:
                break
        if index % 2 and checkpoint.controls[piece] in piece_ids:
            raise PlaygroundError(f"This tokenizer cannot write {piece} as plain text.")
        ids += piece_ids[skipped:].tolist()
        starts += (piece_starts[skipped:] + offset - len(lead)).tolist()
        offset += len(piece)
    return Encoded(np.array(ids, np.int32), np.array(starts, np.int32))
