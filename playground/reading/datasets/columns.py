"""Columns that the user names, and columns that hold the files of a row's pictures, clips and videos."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any, get_args

from playground.conversation import Json, MediaKind, standard_role
from playground.errors import PlaygroundError
from playground.reading import values
from playground.reading.fields import Fields

_KINDS: tuple[str, ...] = get_args(MediaKind)
_OPTIONAL_ROLES = ("system", "context", "thought", "tools")  # JSON Lines often has these in some rows only.
_TEXT_ROLES = ("prompt", "completion", "system", "context", "thought", "chosen", "rejected", "messages", "text")
ROLES = (*_TEXT_ROLES, "tools", *(f"{kind}s" for kind in _KINDS))
MEDIA_COLUMNS = {kind: (f"{kind}s", kind) for kind in _KINDS}
_THOUGHT_KEYS = {"reasoning", "reasoning_content", "thinking"}
_SOURCE_KEYS = ("url", "path", "base64", *_KINDS)


class AmbiguousColumnsError(PlaygroundError):
    """It cannot be told which of a row's `columns` hold the prompt and the answer, so the user has to name them."""

    def __init__(self, cause: str, columns: list[str]) -> None:
        super().__init__(cause, columns)
        self.cause, self.columns = cause, columns

    def __str__(self) -> str:
        return f"{self.cause} Name the columns, as in --columns prompt=NAME,completion=NAME (and context=NAME)."


def renamed(row: Any, names: Mapping[str, str], *, has_all: bool) -> tuple[Json, list[str]]:
    """A row with its columns under the roles that `names` gives them, and the names of those that are left out.

    A table's row `has_all` the columns, so that a name which it lacks is a mistake.
    """
    row = values.expect(row, dict, "the row")
    for role, name in names.items():
        if role not in ROLES:
            raise AmbiguousColumnsError(f"A column cannot be the `{role}`. Choose from {', '.join(ROLES)}.", list(row))
        if name not in row and (has_all or role not in _OPTIONAL_ROLES):
            cause = f"There is no column `{name}`. The columns are: {', '.join(row)}."
            raise AmbiguousColumnsError(cause, list(row)) if has_all else PlaygroundError(cause)
    chosen = {role: row[name] for role, name in names.items() if name in row}
    for role in chosen.keys() & {"prompt", "completion"}:
        if isinstance(value := chosen[role], dict) and value.keys().isdisjoint(("role", "from")):
            raise PlaygroundError(f"Its `{names[role]}` must be text or messages, and is {values.shown(value)}.")
    # A blank cell is an empty text. Without one side, the row would be taken for another shape.
    chosen |= {role: "" for role in ("prompt", "completion") if role in chosen and chosen[role] is None}
    others = {key: value for key, value in row.items() if key not in names.values()}
    if isinstance(context := chosen.get("context"), list):  # The choices of a question, say
        chosen["context"] = "\n".join(map(str, context))
    match chosen.get("thought"), chosen.get("messages", others.get("messages")):
        case str(thought), [*earlier, {"role": "assistant"} as last] if not last.keys() & _THOUGHT_KEYS:
            del chosen["thought"]
            (chosen if "messages" in chosen else others)["messages"] = [
                *earlier,
                {**last, "reasoning_content": thought},
            ]
    if chosen.keys().isdisjoint(("prompt", "messages", "text")):  # The rest is found as usual.
        return others | chosen, []
    # These mean the same under any other names.
    plain = {"system", "tools", "chat_template_kwargs", *(key for keys in MEDIA_COLUMNS.values() for key in keys)}
    kept = {key: others.pop(key) for key in list(others) if key in plain and key not in chosen}
    return kept | chosen, list(others)


def with_media(fields: Fields, messages: list[Any]) -> list[Any] | None:
    """The messages with the files of the row's media columns in their places. None if it has no such column.

    A place is a part without a file, as in TRL, or a tag like `<image>`, as in LLaVA and LLaMA-Factory.
    """
    given = {kind: fields.take(*keys) for kind, keys in MEDIA_COLUMNS.items() if any(key in fields for key in keys)}
    if not given or not all(isinstance(each, dict) for each in messages):
        return messages if given else None
    for kind, column in given.items():
        files = [_file(each, kind) for each in (column if isinstance(column, list) else [column]) if each]
        messages = [
            each | {"content": _split(each["content"], kind)} if each.get("content") else each for each in messages
        ]
        places = [part for each in messages for part in _parts(each) if _is_place(part, kind)]
        for place, file in zip(places, files, strict=False):
            place |= file
        if files and not places:
            messages = _at_first_question(messages, [{"type": kind} | file for file in files], kind)
        elif len(places) != len(files):
            said = (
                f"The files of the {kind} column ({len(files)}) do not match their places in messages ({len(places)})."
            )
            fields.report.loss("media-count", said)
    return messages


def _file(value: Any, kind: str) -> Json:
    match value:
        case {"bytes": str(data)}:
            return {"url": data, "name": PureWindowsPath(str(value.get("path") or "")).name or None}
        case {"path": str(source)} | {"url": str(source)}:
            return {"url": source}
    return {"url": values.expect(value, str, f"the {kind} column")}


def _split(content: Any, kind: str) -> Any:
    """A copy of a message's content, with a part for each tag."""
    tag = f"<{kind}>"

    def parts(part: Any) -> Iterator[Any]:
        if not (isinstance(part, dict) and isinstance(part.get("text"), str) and tag in part["text"]):
            yield dict(part) if isinstance(part, dict) else part
            return
        for piece in filter(str.strip, re.split(f"({tag})", part["text"])):
            yield {"type": kind} if piece == tag else {"type": "text", "text": piece}

    if isinstance(content, str) and tag in content:
        content = [{"text": content}]
    return [new for old in content for new in parts(old)] if isinstance(content, list) else content


def _parts(message: Json) -> list[Any]:
    content = message.get("content") or []
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _is_place(part: Any, kind: str) -> bool:
    return isinstance(part, dict) and part.get("type") == kind and not any(part.get(key) for key in _SOURCE_KEYS)


def _at_first_question(messages: list[Json], files: list[Json], kind: str) -> list[Json]:
    """Without places, pictures go before the first question, as in TRL, and sound after it, as Google advises."""
    for index, message in enumerate(messages):
        if standard_role(str(message.get("role"))) == "user":
            content = [*_parts(message), *files] if kind == "audio" else [*files, *_parts(message)]
            return [*messages[:index], message | {"content": content}, *messages[index + 1 :]]
    raise PlaygroundError(f"The row has a column of {kind} files, but no user message to put them in.")
