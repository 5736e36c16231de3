"""The control tokens of both Gemma formats, and how to find them in text that has no IDs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from types import MappingProxyType
from typing import NamedTuple


class Part(IntEnum):
    """The kinds of content; each has one colour."""

    STRUCTURE = 0
    TEXT = 1
    THOUGHT = 2
    TOOL = 3
    RESULT = 4
    MEDIA = 5


class Format(StrEnum):
    """The generation of Gemma whose control tokens a model or a stream uses."""

    GEMMA4 = "gemma4"
    GEMMA3 = "gemma3"  # Gemma 1 to 3
    OTHER = "other"


class Piece(NamedTuple):
    """One real control token, or any amount of text. Text that only spells a control token is text."""

    text: str
    control: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class Control:
    """What a control token means, its kind of content, and the formats that have it."""

    meaning: str
    part: Part
    formats: frozenset[Format]


PAD, EOS, BOS, UNK, MASK = "<pad>", "<eos>", "<bos>", "<unk>", "<mask>"
TURN_OPEN, TURN_CLOSE = "<|turn>", "<turn|>"
THINK = "<|think|>"
CHANNEL_OPEN, CHANNEL_CLOSE = "<|channel>", "<channel|>"
TOOL_OPEN, TOOL_CLOSE = "<|tool>", "<tool|>"
CALL_OPEN, CALL_CLOSE = "<|tool_call>", "<tool_call|>"
RESULT_OPEN, RESULT_CLOSE = "<|tool_response>", "<tool_response|>"
QUOTE = '<|"|>'
IMAGE_OPEN, IMAGE, IMAGE_CLOSE = "<|image>", "<|image|>", "<image|>"
AUDIO_OPEN, AUDIO, AUDIO_CLOSE = "<|audio>", "<|audio|>", "<audio|>"
VIDEO = "<|video|>"
START_OF_TURN, END_OF_TURN = "<start_of_turn>", "<end_of_turn>"
START_OF_IMAGE, IMAGE_SOFT_TOKEN, END_OF_IMAGE = "<start_of_image>", "<image_soft_token>", "<end_of_image>"

THOUGHT_LABEL = "thought\n"
THOUGHT_OPENER = CHANNEL_OPEN + THOUGHT_LABEL
EMPTY_THOUGHT = THOUGHT_OPENER + CHANNEL_CLOSE


class TurnSyntax(NamedTuple):
    """How one generation of Gemma writes a turn, and the tokens at which its replies end."""

    opener: str
    closer: str
    roles: tuple[str, ...]
    stops: tuple[str, ...]


TURNS = {
    Format.GEMMA4: TurnSyntax(TURN_OPEN, TURN_CLOSE, ("system", "user", "model"), (EOS, TURN_CLOSE, RESULT_OPEN)),
    Format.GEMMA3: TurnSyntax(START_OF_TURN, END_OF_TURN, ("user", "model"), (EOS, END_OF_TURN)),
}
TURN_OPENERS = frozenset(turn.opener for turn in TURNS.values())
TURN_CLOSERS = frozenset(turn.closer for turn in TURNS.values())
STOPS = frozenset(stop for turn in TURNS.values() for stop in turn.stops)
# Regular expressions, without a group, for either generation's marker
TURN_OPENER_PATTERN = f"(?:{'|'.join(map(re.escape, sorted(TURN_OPENERS)))})"
TURN_CLOSER_PATTERN = f"(?:{'|'.join(map(re.escape, sorted(TURN_CLOSERS)))})"

_BOTH = frozenset({Format.GEMMA4, Format.GEMMA3})
_NEW = frozenset({Format.GEMMA4})
_OLD = frozenset({Format.GEMMA3})

_TABLE = {
    (_BOTH, Part.STRUCTURE): {
        BOS: "Short for “beginning of sequence”. It marks where the text starts, and a prompt needs exactly one.",
        EOS: "Ends the sequence. Generation stops here.",
        PAD: "Fills out the shorter sequences of a batch. It does not belong in a prompt.",
        UNK: "Stands for text that the vocabulary cannot spell. Gemma falls back to bytes, so it is rarely seen.",
        MASK: "Reserved for hiding a token in training. Chat does not use it.",
    },
    (_NEW, Part.STRUCTURE): {
        TURN_OPEN: "Opens a turn. The role (system, user or model) and a newline follow.",
        TURN_CLOSE: "Closes a turn. The model writes it when its answer is complete, and generation stops.",
    },
    (_NEW, Part.THOUGHT): {
        THINK: "Asks the model to reason before it answers. It heads the system turn and holds for every turn.",
        CHANNEL_OPEN: "Opens the hidden thought. The word “thought” and a newline follow.",
        CHANNEL_CLOSE: "Closes the hidden thought. The answer or a tool call comes next.",
    },
    (_NEW, Part.TOOL): {
        TOOL_OPEN: "Opens a tool's declaration in the system turn: its name, purpose and parameters.",
        TOOL_CLOSE: "Closes a tool's declaration.",
        CALL_OPEN: "Opens a tool call. The model only asks; the application runs the tool.",
        CALL_CLOSE: "Closes a tool call.",
        QUOTE: "Marks both ends of a string in a declaration, call or result. Nothing between them is escaped.",
    },
    (_NEW, Part.RESULT): {
        RESULT_OPEN: "Opens a tool's result. The model writes it to hand over, and the application fills in the rest.",
        RESULT_CLOSE: "Closes a tool's result. The model carries on in the same turn.",
    },
    (_NEW, Part.MEDIA): {
        IMAGE_OPEN: "Opens an image.",
        IMAGE: "Holds the place of one soft token: a vector from the image takes its place inside the model.",
        IMAGE_CLOSE: "Closes an image.",
        AUDIO_OPEN: "Opens an audio clip.",
        AUDIO: "Holds the place of one soft token, 40 ms of sound: a vector from the clip takes its place.",
        AUDIO_CLOSE: "Closes an audio clip.",
        VIDEO: "Holds the place of one soft token of a video frame.",
    },
    (_OLD, Part.STRUCTURE): {
        START_OF_TURN: "Opens a turn in Gemma 1 to 3. The role (user or model) and a newline follow.",
        END_OF_TURN: "Closes a turn in Gemma 1 to 3. The model writes it when its answer is complete.",
    },
    (_OLD, Part.MEDIA): {
        START_OF_IMAGE: "Opens an image in Gemma 3. In a template's output it stands for the whole image.",
        IMAGE_SOFT_TOKEN: "Holds the place of one soft token of an image in Gemma 3.",
        END_OF_IMAGE: "Closes an image in Gemma 3.",
    },
}

CONTROLS: Mapping[str, Control] = MappingProxyType(
    {
        token: Control(meaning=meaning, part=part, formats=formats)
        for (formats, part), meanings in _TABLE.items()
        for token, meaning in meanings.items()
    }
)


# The control tokens of each format and, under None, of both
_SPELLINGS = {
    format: [token for token, control in CONTROLS.items() if format is None or format in control.formats]
    for format in (*Format, None)
}
_PATTERNS = {key: re.compile(f"({'|'.join(map(re.escape, tokens)) or '(?!)'})") for key, tokens in _SPELLINGS.items()}


def split(text: str, format: Format | None = None) -> list[Piece]:
    """Take every spelling of a control token as the real one, as a tokenizer does."""
    return [Piece(chunk, index % 2 == 1) for index, chunk in enumerate(_PATTERNS[format].split(text)) if chunk]


def unfinished(text: str, format: Format | None = None) -> str:
    """The end of the text, if more text could turn it into a control token."""
    _, bracket, rest = text.rpartition("<")
    tail = bracket + rest
    return tail if bracket and any(token != tail and token.startswith(tail) for token in _SPELLINGS[format]) else ""
