"""What the verbs return, with the HTML by which a notebook displays it. All text in it is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from json import dumps
from typing import TypeVar

from playground import checks
from playground.attribution import Explanation
from playground.attribution.explanation import percent
from playground.chat.turn import Turn
from playground.checkpoint import TOY_NOTICE, Checkpoint
from playground.checks.finding import counted, listed
from playground.exports import page
from playground.prompt import Prompt

Shown = TypeVar("Shown")

_MOST_ROWS = 100  # A notebook saves its outputs.
_CONTEXT, _MOST_TOKENS = 4, 200  # On each side of a difference, and in it


def displayed(kind: type[Shown], value: object) -> Shown:
    """A copy of `value` as an instance of `kind`, a subclass of its class that only adds how it is shown."""
    copy = object.__new__(kind)
    vars(copy).update(vars(value))
    return copy


class NotebookPrompt(Prompt):
    """A Prompt that is displayed as the coloured stream."""

    def __repr__(self) -> str:
        return f"<Prompt of {counted(len(self), 'token')} for {self.checkpoint.name}>"

    def _repr_html_(self) -> str:
        return page.html(self)


class NotebookTurn(Turn):
    """A Turn that is displayed with each round's thought beside its answer."""

    def __repr__(self) -> str:
        return f"<Turn of {counted(len(self.rounds), 'round')} by {self.checkpoint.name}>"

    def _repr_html_(self) -> str:
        rows = []
        for generation, reply in zip(self.rounds, self.replies, strict=False):
            calls = [f"{each.name}({dumps(each.arguments, ensure_ascii=False)})" for each in reply.tool_calls]
            problems = [f"Malformed: {each.message} {each.raw}" for each in reply.problems]
            answer = _block("text", reply.content) + "".join(_block("tool", each) for each in [*calls, *problems])
            ending = f"{counted(len(generation.tokens), 'token')}, {generation.why_it_ended}"
            rows.append([_block("thought", reply.thought), answer, escape(ending)])
        notices = dict.fromkeys(notice for each in self.rounds for notice in each.notices)
        return _framed(self.checkpoint, _table(["Thought", "Answer", ""], rows), *notices, self.pause)


class NotebookComparison(checks.Comparison):
    """A Comparison that is displayed with the tokens of each difference side by side."""

    def __repr__(self) -> str:
        return checks.as_text(self)

    def _repr_html_(self) -> str:
        def side(prompt: Prompt, start: int, end: int) -> str:
            last = min(end, start + _MOST_TOKENS)
            before, after = page.chips(prompt, max(start - _CONTEXT, 0), start), page.chips(prompt, end, end + _CONTEXT)
            return f"{before}<mark>{page.chips(prompt, start, last)}{'…' if last < end else ''}</mark>{after}"

        differing = [hunk for hunk in self.hunks if not hunk.equal]
        rows = [
            [escape(hunk.explanation), side(self.left, *hunk.left), side(self.right, *hunk.right)]
            for hunk in differing[:_MOST_ROWS]
        ]
        sizes = [
            f"{name}: {counted(len(each), 'token')}" for name, each in (("Left", self.left), ("Right", self.right))
        ]
        return _framed(self.left.checkpoint, _table(["", *sizes], rows), self.explanation, _more(differing))


class NotebookFindings(list[checks.Finding]):
    """A list of findings that is displayed as a table, and printed one to a line, with all the rows that have it."""

    def __str__(self) -> str:
        rows: dict[str, dict[str, None]] = {}
        for each in self:
            rows.setdefault(str(each), {}).update({str(each.row): None} if each.row else {})
        lines = [
            f"{'rows' if len(numbers) > 1 else 'row'} {listed(list(numbers))}: {text}" if numbers else text
            for text, numbers in rows.items()
        ]
        return "\n".join(lines) or "No findings."

    def _repr_html_(self) -> str:
        rows = [
            [
                escape(str(cell or ""))
                for cell in (each.row, each.severity, each.code, each.message, each.fix and each.fix.label)
            ]
            for each in self[:_MOST_ROWS]
        ]
        table = _table(["Row", "Severity", "Code", "Finding", "Fix"], rows)
        return _framed(None, table, _more(self) if self else "No findings.")


class NotebookExplanation(Explanation):
    """An Explanation that is displayed as its measured parts, strongest first."""

    def _repr_html_(self) -> str:
        rows = [
            [escape(each.part.kind), escape(each.part.label), escape(self.change(each.logprob_without))]
            for each in self.parts
            if each.logprob_without is not None
        ]
        span = f"{_block('text', self.text)}<p>has a probability of {percent(self.logprob)}.</p>"
        table = _table(["", "Part of the prompt", "Without it"], rows)
        return _framed(self.reply.prompt.checkpoint, span + table, self.verdict, *self.notices)


def _framed(checkpoint: Checkpoint | None, body: str, *remarks: str | None) -> str:
    notice = TOY_NOTICE if checkpoint and checkpoint.is_toy else None
    return page.styled(body + "".join(f"<p>{escape(each)}</p>" for each in (*remarks, notice) if each))


def _table(heads: Iterable[str], rows: Sequence[Iterable[str]]) -> str:
    """A table of cells that are HTML already, or nothing if there is no row."""
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>{body}</table>" if rows else ""


def _block(part: str, text: str | None) -> str:
    return f'<div class="block {part}">{escape(text)}</div>' if text else ""


def _more(items: Sequence[object]) -> str | None:
    return f"Only the first {_MOST_ROWS} of {len(items):,} are shown." if len(items) > _MOST_ROWS else None
