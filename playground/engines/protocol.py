"""What every engine does: a Prompt goes in, and a stream of events comes out."""

import math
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
MAX_BATCH = 16  # How many replies are written side by side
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
        rest = self if self.seed is None else self.with_seed(self.seed + written)
        return rest.model_copy(update={"max_tokens": self.max_tokens - written})

    def with_seed(self, seed: int) -> "Sampling":
        """The same settings with this seed, which wraps around past the largest."""
        return self.model_copy(update={"seed": seed % _SEEDS})


class Choice(NamedTuple):
    """A token that could have come next."""

    id: int
    probability: float  # The model's own, before temperature and cut-offs


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far work has come that yields no tokens."""

    stage: Literal["download", "load", "read", "estimate"]
    done: int  # Bytes of a download, or tokens of a prompt
    total: int  # 0 where it is not known


@dataclass(frozen=True, kw_only=True)
class Reused:
    """This many tokens at the head of the prompt were already in the cache."""

    count: int


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Something about this run that is not exact, was not checked, or is not as the user would expect."""

    text: str
    sample: int | None = None  # The one reply that it is about, as in `Sampled`


@dataclass(frozen=True, kw_only=True)
class Sampled:
    """One token of a reply."""

    id: int
    probability: float | None  # None if a server did not say
    alternatives: Sequence[Choice] = ()  # The likeliest tokens, best first
    sample: int = 0  # Whose reply it is, as an index into the request's `seeds`


@dataclass(frozen=True, kw_only=True)
class Scored:
    """One given token, and how likely the model was to write it there."""

    id: int
    logprob: float  # The natural logarithm of its probability
    alternatives: Sequence[Choice]  # The likeliest tokens, best first

    @property
    def probability(self) -> float:
        return math.exp(self.logprob)


@dataclass(frozen=True, kw_only=True)
class Influence:
    """An estimate of how much each token before the last scored one supports the scored tokens.

    It has no unit and serves only to rank: add up the values of a part. A negative part speaks against those tokens.
    """

    values: Sequence[float]  # By position


Event = Progress | Reused | Notice | Sampled | Scored | Influence


@dataclass(frozen=True, kw_only=True)
class Input:
    """What a model is to read."""

    prompt: Prompt
    continuation: Sequence[int] = ()  # IDs that follow the prompt: the start of the reply
    visitor: str = ""  # No visitor may learn of another's cached prefix.

    @property
    def ids(self) -> list[int]:
        """All that the model reads."""
        return [*self.prompt.ids.tolist(), *self.continuation]


@dataclass(frozen=True, kw_only=True)
class Request(Input):
    """What an engine is asked to continue, and how."""

    sampling: Sampling
    seeds: Sequence[int] = ()  # In place of `sampling.seed`, to write one reply for each, side by side
    earlier: Sequence[Sequence[int]] = ()  # The IDs of earlier versions of the reply. They only make it quicker.

    @property
    def samples(self) -> list[Sampling]:
        """The settings of each reply."""
        return [self.sampling.with_seed(seed) for seed in self.seeds] or [self.sampling]


@dataclass(frozen=True, kw_only=True)
class ScoreRequest(Input):
    """Which given tokens an engine is asked for the probabilities of."""

    span: range | None = None  # Their positions in `ids`. By default they are the continuation.
    influence: bool = False  # Whether to end with an `Influence`, which takes about twice as long as reading the prompt
    trial: bool = False  # Leave the cached prefix as it is, so that many edits of one prompt all resume from that one.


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

    @property
    def scoring_obstacle(self) -> str | None:
        """Why it cannot `score`, if so."""

    def requirements(self) -> Requirements:
        """Say what a first run needs, without downloading or loading anything."""

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        """Stream the reply, token by token.

        It ends after a stop token (which it yields), at `max_tokens`, or soon after `stop` is set or it is closed.
        The caller has checked that all fits the context. Every failure is a PlaygroundError.
        """

    def score(self, request: ScoreRequest, stop: threading.Event) -> Iterator[Event]:
        """Stream a `Scored` for each token of the span, as one plain forward pass gives it.

        It ends early if `stop` is set or it is closed. Every failure is a PlaygroundError.
        """


Entry = TypeVar("Entry")


def for_kind(table: Mapping[str, Entry], kind: str, engine: str) -> Entry:
    """Look up what an engine does with a kind of media. A kind that is not in its table is refused."""
    if kind not in table:
        raise PlaygroundError(f"{engine} takes no {kind} input. Remove that part, or run the model another way.")
    return table[kind]
