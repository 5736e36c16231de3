"""What every engine does: a Prompt goes in, and a stream of events comes out."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from playground.checkpoint import Checkpoint
from playground.errors import PlaygroundError
from playground.prompt import Prompt

ALTERNATIVES = 8  # How many of the likeliest tokens come with each one
_SEEDS = 2**32 - 1  # llama.cpp takes this one to mean "no seed".


class Sampling(BaseModel):
    """How the next token is drawn, and how many are."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    temperature: float = Field(default=1.0, ge=0)  # 0 is greedy.
    top_k: int = Field(default=0, ge=0)  # 0 is no cut.
    top_p: float = Field(default=1.0, gt=0, le=1)
    seed: int | None = Field(default=None, ge=0, lt=_SEEDS)
    max_tokens: int = Field(default=4096, ge=1)

    @classmethod
    def of(cls, checkpoint: Checkpoint, **changes: float | None) -> "Sampling":
        """What transformers' `generate` would use, with any changes that are not None."""
        config = {name: value for name, value in checkpoint.generation_config.items() if value is not None}
        defaults = {
            "temperature": config.get("temperature", 1.0) if config.get("do_sample") else 0.0,
            "top_k": config.get("top_k", 50),
            "top_p": config.get("top_p", 1.0),
            "max_tokens": config.get("max_new_tokens", cls().max_tokens),
        }
        try:
            return cls.model_validate(defaults | {name: value for name, value in changes.items() if value is not None})
        except ValidationError as error:
            detail = error.errors()[0]
            cause = detail["msg"].replace("Input should", "it must")
            raise PlaygroundError(f"{detail['loc'][0]} cannot be {detail['input']}: {cause}.") from error

    @classmethod
    def requested(cls, request: Mapping[str, Any]) -> dict[str, Any]:
        """The settings in a request body, without values that mean "unset" to a server, such as -1."""
        settings = {}
        for name, value in request.items():
            name = "max_tokens" if name in ("max_completion_tokens", "max_new_tokens", "n_predict") else name
            with suppress(ValidationError):
                settings[name] = getattr(cls.model_validate({name: value}), name)
        return settings

    def after(self, written: int) -> "Sampling":
        """The settings for the rest of a reply that has `written` tokens. The same seed would repeat the same draws."""
        seed = None if self.seed is None else (self.seed + written) % _SEEDS
        return self.model_copy(update={"seed": seed, "max_tokens": self.max_tokens - written})


class Choice(NamedTuple):
    """A token that could have come next."""

    id: int
    probability: float  # The model's own, before temperature and cut-offs


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far the work before the first token has come."""

    stage: Literal["download", "load", "read"]
    done: int  # Bytes of a download, tokens of a prompt being read
    total: int  # 0 where it is not known


@dataclass(frozen=True, kw_only=True)
class Reused:
    """This many tokens at the head of the prompt were already in the cache."""

    count: int


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Something about this run that is not exact, was not checked, or is not as the user would expect."""

    text: str


@dataclass(frozen=True, kw_only=True)
class Sampled:
    """One token of the reply."""

    id: int
    probability: float | None  # None if a server did not say
    alternatives: Sequence[Choice] = ()  # The likeliest tokens, best first


Event = Progress | Reused | Notice | Sampled


@dataclass(frozen=True, kw_only=True)
class Request:
    """What an engine is asked to continue, and how."""

    prompt: Prompt
    sampling: Sampling
    continuation: Sequence[int] = ()  # IDs that follow the prompt: the start of the reply
    visitor: str = ""  # No visitor may learn of another's cached prefix.

    @property
    def ids(self) -> list[int]:
        """All that the model reads."""
        return [*self.prompt.ids.tolist(), *self.continuation]


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """What has to happen before an engine's first run."""

    download_bytes: int | None = 0  # None if the Hub does not tell the size
    shortage: str | None = None  # Why the weights will not fit in memory or on disk


class Engine(Protocol):
    """Something that runs a model: this machine, ZeroGPU or a server."""

    @property
    def label(self) -> str:
        """Where it runs, such as "CPU, bfloat16" or "llama.cpp"."""

    def requirements(self) -> Requirements:
        """Say what a first run needs, without downloading or loading anything."""

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        """Stream the reply, token by token.

        It ends after a stop token (which it yields), at `max_tokens`, or soon after `stop` is set or it is closed.
        The caller has checked that all fits the context. Every failure is a PlaygroundError.
        """


Entry = TypeVar("Entry")


def for_kind(table: Mapping[str, Entry], kind: str, engine: str) -> Entry:
    """Look up what an engine does with a kind of media. A kind that is not in its table is refused."""
    if kind not in table:
        raise PlaygroundError(f"{engine} takes no {kind} input. Remove that part, or run the model another way.")
    return table[kind]
