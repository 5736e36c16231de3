"""A lesson is one TOML file: some text, something to open, the tokens to light, and goals that can be checked."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from playground import checks
from playground.checks.registry import Code
from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.prompt.recover import held_conversation
from playground.prompt.training import trained
from playground.reading import Opened, codes, read
from playground.reading.sources import is_file_name

_NOTHING = re.compile("(?!)")  # It matches no text.
_FAULTS = {  # By pydantic's type of error
    "extra_forbidden": "There is no such key",
    "pattern_type": "This must be one text. For several choices, put | between them",
    "pattern_regex": "This is not a regular expression. For a sign such as ( itself, put a backslash before it",
}
# Gemma's and other models', or the start or the end of one. A bar at either end would match any text.
_CONTROL_TOKEN = re.compile(r"""\A\||(?<!\\)\|\Z|<\|(?= ?[\w"(])|(?<=[\w" ])\|>|\[(?:/?INST|MASK|CLS|SEP|PAD|UNK)\]""")
_SIGN_OF_A_SUM = re.compile(r"(?:(?<=\d)|(?<=\d ))[+*](?= ?\d)")
_FLAGS = re.compile(r"\A\(\?[a-z]++\)")
_CODES = [*Code, *get_args(codes.Code)]


def _forgiving(pattern: object) -> object:
    """A pattern also stands for its own text, so that `17 + 25` needs no backslash, and so does a control token in it.

    The `|` would otherwise let `<|think|>` match any `<`.
    """
    if not isinstance(pattern, str):
        return pattern
    pattern = pattern.replace("\b", r"\b")  # In double quotes, TOML makes a backspace of it.
    expression = _CONTROL_TOKEN.sub(lambda token: re.escape(token[0]), pattern)
    expression = _SIGN_OF_A_SUM.sub(r"\\\g<0>", expression)
    return f"{expression}|{re.escape(_FLAGS.sub('', pattern))}"


Pattern = Annotated[re.Pattern[str], BeforeValidator(_forgiving)]


class Goal(BaseModel):
    """One step of a lesson's task: some aspect `of` the prompt must match `has`, and not match `lacks`."""

    model_config = ConfigDict(extra="forbid")

    say: str
    of: Literal["prompt", "raw", "controls", "selected", "learnt", "thoughts", "answers", "warnings"] = "prompt"
    has: Pattern = re.compile("")
    lacks: Pattern = _NOTHING

    @model_validator(mode="after")
    def _refuse_unknown_codes(self) -> Self:
        """A goal that lacks a misspelt code would always be met. It says so instead, and cannot be."""
        names = f"{self.has.pattern}|{self.lacks.pattern}".split("|") if self.of == "warnings" else []
        for name in dict.fromkeys(names):
            if re.fullmatch(r"[\w -]+", name) and not any(name in code for code in _CODES):
                self.say += f" (This cannot be checked: no finding has the code {name}.)"
                self.has = _NOTHING
        return self

    def met(self, prompt: Prompt, selected: int | None, *, was_met: bool = False) -> bool:
        """Whether the prompt, with the token at `selected` chosen, reaches this goal.

        A selection lasts only until the next click, so a goal about one stays met once it `was_met`.
        """
        if self.of == "selected" and (was_met or selected is None or selected >= len(prompt)):
            return was_met
        text = self._subject(prompt, selected or 0)
        if self.of == "selected" and not {"·", "↵"}.isdisjoint(self.has.pattern + self.lacks.pattern):
            text = text.replace(" ", "·").replace("\n", "↵")  # The goal was copied from a chip.
        return bool(self.has.search(text)) and not self.lacks.search(text)

    def _subject(self, prompt: Prompt, selected: int) -> str:
        checkpoint, document = prompt.checkpoint, prompt.document
        conversation = document if isinstance(document, Conversation) else held_conversation(prompt)
        messages = conversation.messages if conversation else []
        match self.of:
            case "prompt":
                return prompt.text
            case "raw":
                return "" if isinstance(document, Conversation) else prompt.text
            case "thoughts":
                return "\n".join(message.reasoning_content or "" for message in messages)
            case "answers":
                return "\n".join(message.text for message in messages if message.role == "assistant")
            case "warnings":
                findings = checks.check(document, checkpoint).findings
                return "\n".join(each.code for each in findings if each.severity != "note")
            case "controls":
                ids = prompt.ids[checkpoint.is_control[prompt.ids]]
            case "learnt":
                ids = prompt.ids[trained(prompt)]
            case "selected":
                ids = prompt.ids[selected : selected + 1]
        return "".join(map(checkpoint.vocabulary.decoder(), ids.tolist()))


class Lesson(BaseModel):
    """One lesson file. docs/teaching.md describes its keys."""

    model_config = ConfigDict(extra="forbid")

    folder: Path  # Where its media is looked for
    title: str
    text: str
    toy: str = ""  # What the pocket model cannot show
    opens: str
    colour: Literal["part", "author", "training"] = "part"
    lights: list[Pattern] = []
    task: str
    goals: list[Goal]

    def open(self) -> Opened:
        """Read the conversation or prompt that the lesson starts from."""
        return read(self.opens, folder=self.folder)

    def lit(self, prompt: Prompt) -> list[tuple[int, int]]:
        """The ranges of tokens that the lesson highlights."""
        return [prompt.span(*match.span()) for pattern in self.lights for match in pattern.finditer(prompt.text)]


class UnreadableLesson(Lesson):
    """What stands in for a file with a mistake, and says what is wrong with it."""


def course() -> dict[str, Lesson]:
    """The lessons that ship, then a teacher's own. They are read anew each time, so an edit needs no restart."""
    return {id: _read(path) for id, path in _files().items()}


def find_lesson(id: str) -> Lesson:
    """One lesson, by its file's name without `.toml`."""
    if not (path := _files().get(id)):
        raise PlaygroundError(f"There is no lesson {id}.")
    return _read(path)


def _files() -> dict[str, Path]:
    folders = [Path(__file__).with_name("course")]
    if own := os.environ.get("PLAYGROUND_LESSONS"):
        folders.append(Path(own))
    files = {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"), key=_natural_order)}
    return files if folders[-1].is_dir() else files | {"your-lessons": folders[-1] / "Your lessons"}


def _natural_order(path: Path) -> str:
    """As a file manager sorts: whatever the case, and with 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.stem.casefold())


def _read(path: Path) -> Lesson:
    """A file with a mistake gives a lesson that says what is wrong, so that a class can go on with the others."""
    try:
        lesson = Lesson.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")) | {"folder": path.parent})
        if is_file_name(lesson.opens):
            raise PlaygroundError("This is a file's name. Paste the file's text here instead.")
        lesson.open()
        return lesson
    except OSError as error:
        cause = f"{error.strerror}. Check that PLAYGROUND_LESSONS names a folder that can be read, and start again."
    except PlaygroundError as error:
        cause = f"At `opens`: {error} For a conversation, paste what Export › Conversation saves, between two `'''`."
    except ValidationError as error:
        # A mistyped key is also a missing one, and only the first says what to mend.
        detail = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        fault = _FAULTS.get(detail["type"], detail["msg"])
        if detail["type"] == "extra_forbidden":
            keys = Goal.model_fields if detail["loc"][1:] else Lesson.model_fields
            fault += ". The keys here are " + ", ".join(f"`{key}`" for key in keys if key != "folder")
        place = ", ".join(f"number {each + 1}" if isinstance(each, int) else f"`{each}`" for each in detail["loc"])
        cause = f"At {place}: {fault}."
    except ValueError as error:
        cause = f"It is not valid TOML in UTF-8: `{error}`. Text needs straight quotes round it, and not curly ones. "
        cause += "If it holds a backslash, use single quotes. If it holds a quote itself, put three at each end."
    return UnreadableLesson(
        folder=path.parent,
        title=f"{path.name} cannot be read",
        text=cause,
        opens='{"messages": [{"role": "user", "content": ""}]}',
        task="Mend the file, and reload the page.",
        goals=[Goal(say="The file can be read", has=_NOTHING)],
    )
