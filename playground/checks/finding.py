"""What a check reports, and the form that it has until its place in the whole prompt is known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playground.conversation import Document
from playground.prompt import Prompt

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True, kw_only=True)
class Fix:
    label: str
    apply: Callable[[], Document]


@dataclass(frozen=True, kw_only=True)
class Finding:
    code: str
    severity: Severity
    message: str
    tokens: tuple[int, int] | None = None
    message_index: int | None = None
    field: str | None = None  # Of that message, or else of the document
    fix: Fix | None = None
    count: int = 1  # More than one where it also stands for the rest of its kind


@dataclass(frozen=True, kw_only=True)
class Report:
    prompt: Prompt | None  # None if the template refuses
    findings: list[Finding]  # Most severe first


class FixRule(NamedTuple):
    """An edit of a conversation, or of a raw prompt's text, that mends every fault of one kind in it."""

    label: str
    edit: Callable[[Any], Any]


class RawFinding(NamedTuple):
    code: str
    severity: Severity
    message: str
    span: tuple[int, int] | None = None  # In characters
    at: int | None = None  # The index of a message
    field: str | None = None
    remedy: FixRule | None = None
    tool: int | None = None
    # A symptom is left out when a cause is found in the same round, which runs from one user message to the next.
    cause: bool = False
    symptom: bool = False


def quoted(text: str, limit: int = 48) -> str:
    shown = text[:limit].replace("\n", "↵")
    if not shown.isprintable():  # What cannot be seen, or would steer a terminal, is escaped.
        shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in shown)
    return f"“{shown}{'…' * (len(text) > limit)}”"


def listed(items: list[str], limit: int = 4) -> str:
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
