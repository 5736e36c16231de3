"""What the operator set up, on the command line and in the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from playground.chat.tools import Implementation
from playground.checkpoint import DEFAULT_MODEL, LISTED_MODELS, POCKET, Checkpoint, load
from playground.checkpoint.hub import is_local
from playground.engines import Engine
from playground.engines.local import LocalEngine
from playground.engines.servers import Server, connect
from playground.errors import PlaygroundError
from playground.reading import Opened


def _number(variable: str, default: int) -> int:
    text = os.environ.get(variable, str(default))
    if not text.isdecimal() or not int(text):
        raise PlaygroundError(f"{variable} must be a whole number above 0, not {text!r}.")
    return int(text)


def _switch(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true")


def _offered() -> tuple[str, ...]:
    return tuple(name.strip() for name in os.environ.get("PLAYGROUND_MODELS", "").split(",") if name.strip())


@dataclass(frozen=True, kw_only=True, eq=False)
class ServerConfig:
    model: str | None = None
    server_url: str | None = field(default=None, repr=False)
    functions: Mapping[str, Implementation] = field(default_factory=dict)
    file: Opened | None = None
    loopback: bool = True
    offered: tuple[str, ...] = field(default_factory=_offered)
    # The rest concerns visitors only.
    public: bool = field(default_factory=lambda: _switch("PLAYGROUND_PUBLIC") or "SPACE_ID" in os.environ)
    public_tools: bool = field(default_factory=lambda: _switch("PLAYGROUND_PUBLIC_TOOLS"))
    max_new_tokens: int = field(default_factory=lambda: _number("PLAYGROUND_MAX_NEW_TOKENS", 1024))
    max_prompt_tokens: int = field(default_factory=lambda: _number("PLAYGROUND_MAX_PROMPT_TOKENS", 16_384))
    max_upload_bytes: int = field(default_factory=lambda: _number("PLAYGROUND_MAX_UPLOAD_MB", 50) * 10**6)
    parallel_runs: int = field(default_factory=lambda: _number("PLAYGROUND_PARALLEL_RUNS", 1))
    engines: dict[str, Engine] = field(default_factory=dict)  # Those that were loaded before the page started

    @property
    def named_model(self) -> str | None:
        """A model that somebody named is never replaced by another."""
        return self.model or next(iter(self.offered), None)

    @property
    def default_model(self) -> str:
        return self.named_model or DEFAULT_MODEL

    def models(self, *, trusted: bool) -> list[str]:
        others = self.offered or (LISTED_MODELS if trusted else ())
        return list(dict.fromkeys([self.default_model, *others, POCKET]))

    def shown_file(self, *, trusted: bool) -> Opened | None:
        """Whoever serves on loopback does not expect a tunnel, or another site, to read it."""
        return self.file if trusted or self.public or not self.loopback else None

    def checkpoint(self, name: str, *, trusted: bool) -> Checkpoint:
        if name not in self.models(trusted=trusted):
            if not trusted:
                raise PlaygroundError(f"This playground offers only {', '.join(self.models(trusted=False))}.")
            if is_local(name):
                raise PlaygroundError("The page opens no folders. Start the playground with --model FOLDER.")
        return load(name)

    def engine(self, checkpoint: Checkpoint) -> Engine:
        """The pocket model runs here even beside a server, unless it is the model that the server has."""
        if self.server_url and (not checkpoint.is_toy or checkpoint.name == self.default_model):
            return self.server(checkpoint)
        return self.engines.get(checkpoint.name) or LocalEngine(checkpoint)

    def server(self, checkpoint: Checkpoint) -> Server:
        """Anew each time, since the server may have been restarted with another model."""
        if not self.server_url:
            raise PlaygroundError("There is no server. Start the playground with --server URL.")
        return connect(self.server_url, checkpoint)
