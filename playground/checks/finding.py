"""What a check reports, the fixes that it can offer, and helpers for wording its message."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from playground.conversation import Conversation, Document
from playground.prompt import Prompt

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A change that is known to clear a finding. `apply()` returns the changed document."""

    label: str
    apply: Callable[[], Document]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that is wrong with an input, or worth knowing about it. docs/findings.md lists the codes."""

    code: str
    severity: Severity
    message: str
    tokens: tuple[int, int] | None = None
    message_index: int | None = None
    field: str | None = None  # Of that message, or else of the document
    fix: Fix | None = None
    count: int = 1  # More than one where it also stands for the rest of its kind
    row: int | None = None  # In a file of rows

    def __str__(self) -> str:
        fix = f" Fix: {self.fix.label}." if self.fix else ""
        return f"{self.severity} [{self.code}] {self.message}{fix}"


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of checking one document."""

    prompt: Prompt | None  # None if the template refuses, and for a pasted reply or template
    findings: list[Finding]  # Most severe first
    rejected: Prompt | None = None  # The other side of a preference pair


class ConversationFix(NamedTuple):
    """An edit that mends every finding of one kind in a conversation."""

    label: str
    edit: Callable[[Conversation], Conversation]


class TextFix(NamedTuple):
    """An edit that mends every finding of one kind in a raw prompt, and returns its new text."""

    label: str
    edit: Callable[[Prompt], str]


FixRule = ConversationFix | TextFix


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """The findings with errors first and notes last, and otherwise in their order."""
    return sorted(findings, key=lambda each: SEVERITIES.index(each.severity))


def quoted(text: str, limit: int = 48) -> str:
    """The start of a text in quotation marks, with whatever is invisible or could steer a terminal escaped."""
    shown = text[:limit].replace("\n", "↵")
    if not shown.isprintable():
        shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in shown)
    return f"“{shown}…”" if len(text) > limit else f"“{shown}”"


def listed(items: list[str], limit: int = 4) -> str:
    """The items as "a, b and c", or past `limit` as "a, b, c and 7 more"."""
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def counted(count: int, noun: str) -> str:
    """A number with its noun: "1 token", "1,200 tokens"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
