"""What the operator set up, on the command line and in the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from playground.caching import cached_property
from playground.chat.samples import DECLARATIONS
from playground.chat.tools import Implementation, declare
from playground.checkpoint import DEFAULT_MODEL, LISTED_MODELS, POCKET, Checkpoint, load
from playground.checkpoint.hub import POCKET_FOLDER, is_local
from playground.conversation import Tool
from playground.engines import Engine, EngineChooser, Sampling
from playground.errors import PlaygroundError
from playground.ui.access_key import from_environment
from playground.ui.input_file import InputFile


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
    """The settings of one server. The operator started it, and everybody else who reaches it is a visitor."""

    model: str | None = None
    engines: EngineChooser = field(default_factory=EngineChooser, repr=False)
    functions: Mapping[str, Implementation] = field(default_factory=dict)  # From the `--tools` file, by name
    file: InputFile | None = None
    loopback: bool = True  # Whether it listens on a loopback address
    record: Path | None = None  # The file of `--record`
    access_key: str | None = field(default_factory=from_environment, repr=False)
    offered: tuple[str, ...] = field(default_factory=_offered)
    # The rest concerns visitors only.
    public: bool = field(default_factory=lambda: _switch("PLAYGROUND_PUBLIC") or "SPACE_ID" in os.environ)
    public_tools: bool = field(default_factory=lambda: _switch("PLAYGROUND_PUBLIC_TOOLS"))
    max_new_tokens: int = field(default_factory=lambda: _number("PLAYGROUND_MAX_NEW_TOKENS", 1024))
    max_prompt_tokens: int = field(default_factory=lambda: _number("PLAYGROUND_MAX_PROMPT_TOKENS", 16_384))
    max_upload_bytes: int = field(default_factory=lambda: _number("PLAYGROUND_MAX_UPLOAD_MB", 50) * 10**6)
    parallel_runs: int = field(default_factory=lambda: _number("PLAYGROUND_PARALLEL_RUNS", 1))

    @property
    def named_model(self) -> str | None:
        """The model that the operator chose, if any. The pocket model never stands in for it."""
        return self.model or next(iter(self.offered), None)

    @property
    def default_model(self) -> str:
        return self.named_model or DEFAULT_MODEL

    @cached_property
    def declarations(self) -> dict[str, Tool]:
        """The declaration of each of `functions`, by name."""
        return {name: DECLARATIONS.get(function) or declare(function) for name, function in self.functions.items()}

    def capped(self, sampling: Sampling, *, is_operator: bool) -> Sampling:
        """`sampling`, with no more tokens than the caller may generate."""
        most = sampling.max_tokens if is_operator else min(sampling.max_tokens, self.max_new_tokens)
        return sampling.model_copy(update={"max_tokens": most})

    def models(self, *, is_operator: bool) -> list[str]:
        """The names in the menu of models."""
        others = self.offered or (LISTED_MODELS if is_operator else ())
        return list(dict.fromkeys([self.default_model, *others, POCKET]))

    def shown_file(self, *, is_operator: bool) -> InputFile | None:
        """The file from the command line. Whoever serves on loopback does not expect visitors to read it."""
        return self.file if is_operator or not self.loopback else None

    def checkpoint(self, name: str | None, *, is_operator: bool) -> Checkpoint:
        """Load a model by the name that the caller knows it by, if they may use it. Without a name, the default."""
        if not name:
            return load(self.default_model)
        offered = {self.shown(each, is_operator=is_operator): each for each in self.models(is_operator=is_operator)}
        if name not in offered and not is_operator:
            raise PlaygroundError(f"This playground offers only {', '.join(offered)}.")
        if name not in offered and is_local(name):
            raise PlaygroundError(
                "The page opens no folders. Start the playground with --model FOLDER, or choose one of its models."
            )
        return load(offered.get(name, name))

    def shown(self, text: str, *, is_operator: bool) -> str:
        """A model's name or a message as the caller may see it. A visitor sees only the last part of a model's path."""
        if not is_operator:
            for path, name in self._public_names.items():
                text = text.replace(path, name)
        return text

    @cached_property
    def _public_names(self) -> dict[str, str]:
        """A distinct name for each way of writing the full path of a model on offer, the longest first."""
        models = self.models(is_operator=False)
        names, taken = {str(POCKET_FOLDER.resolve()): POCKET}, set(models)
        for number, model in enumerate(models, 1):
            if model != POCKET and is_local(model):
                path = Path(model).expanduser()
                paths = {str(path.resolve()), str(path.absolute())}
                if path.is_absolute():
                    paths.add(model)
                    name = f"{path.name} ({number})" if path.name in taken else path.name
                else:
                    name = model
                taken.add(name)
                names |= {written: name for each in paths for written in (each, repr(each)[1:-1])}
        return dict(sorted(names.items(), key=lambda item: -len(item[0])))

    def engine(self, checkpoint: Checkpoint) -> Engine:
        """What runs `checkpoint` here."""
        return self.engines.choose(checkpoint, is_default=checkpoint.name == self.default_model)

    def warm_up(self, checkpoint: Checkpoint) -> None:
        """Have `checkpoint` ready by its first run, if that is cheap. It returns at once."""
        self.engines.warm_up(checkpoint, is_default=checkpoint.name == self.default_model)
