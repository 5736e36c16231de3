"""Mending a whole dataset into a new file, with a side file for the rows that cannot be mended."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import get_args

from playground import syntax
from playground.checkpoint import TOY_NOTICE, Checkpoint
from playground.checks import CheckedRow, Summary
from playground.checks.context import is_small
from playground.checks.dataset import compared
from playground.checks.finding import Finding, counted, listed
from playground.checks.loading import Traits
from playground.checks.parallel import map_rows
from playground.checks.registry import Code
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading import Row, codes
from playground.training import files
from playground.training.columns import REASON_COLUMN
from playground.training.mending import FixOptions, MendedRow, is_unread_column, mend_row

_DOUBTS = {code for code in Code if "warning" in code.severities}  # As notes, these mark what may be a fault.


@dataclass(kw_only=True)
class FixReport:
    """What `fix` wrote, what it changed, and what it could not mend."""

    output: Path
    side_file: Path
    # Where each file that was in the way has been moved, by its name. It may hold edits.
    moved: dict[Path, Path] = field(default_factory=dict)
    has_toy_ids: bool = False
    written: Summary = field(default_factory=Summary)
    unmended: Summary = field(default_factory=Summary)
    changes: Counter[str] = field(default_factory=Counter)  # How many rows had each kind of change, by its code
    other_columns: dict[str, None] = field(default_factory=dict)
    _examples: dict[str, str] = field(default_factory=dict, repr=False)

    def add_written(self, checked: CheckedRow, row: MendedRow) -> None:
        """Count one more row of the output."""
        told = [each for each in checked.findings if each.severity != "note" or each.code in _DOUBTS]
        self.written.add(checked._replace(findings=told))
        self.changes.update(code for code, _ in row.changes)
        self._examples = {code: f"row {checked.number}: {said}" for code, said in row.changes} | self._examples
        self.other_columns |= {key: None for key, value in (row.other or {}).items() if value is not None}

    def add_put_first(self, numbers: list[int]) -> None:
        """Count the rows that were moved to the start of the output."""
        self.changes["put-first"] = len(numbers)
        self._examples["put-first"] = (
            f"row {numbers[-1]}: Moved to the start, since it is the first with some column, key or type. "
            "`load_dataset` fails on those that are not in a file's first 10 MB."
        )

    @property
    def passed(self) -> bool:
        """Whether every row was written, with no warning left but those that `only` passed over."""
        left = {each.code for each in self.written.kinds}
        left |= {each.code for each in self.written.general if each.severity != "note"}
        return not self.unmended.rows and left.isdisjoint(("unused-field", Code.TRAINER_COLUMN, Code.SAME_IN_ALL_ROWS))

    @property
    def changes_text(self) -> list[str]:
        """Each kind of change with its count and an example, and then the columns that were only kept, as lines."""
        lines = [f"[{code}] {counted(n, 'row')}, such as {self._examples[code]}" for code, n in self.changes.items()]
        if self.other_columns:
            lines.append(f"Kept, and no part of any prompt: {listed([f'`{key}`' for key in self.other_columns], 12)}.")
        return lines

    def __str__(self) -> str:
        lines = (["Changes made, with an example of each:"] if self.changes else []) + self.changes_text
        if self.written.rows:
            every = self.written.rows + self.unmended.rows
            share = f" It has {self.written.rows:,} of the {every:,} rows:" if self.unmended.rows else ""
            lines += [f"Wrote {self.output}.{share}", str(self.written)]
            if self.has_toy_ids:
                lines.append(f"{TOY_NOTICE} To train Gemma, write the set again with its --model.")
            if any(is_unread_column(kind.examples[0]) for kind in self.written.kinds):
                lines.append(
                    "To train on such a column, name it, as in --columns context=NAME (or system, thought, images)."
                )
        else:
            lines.append(f"No row could be mended, so {self.output} was not written.")
            if self.output.exists():
                lines[-1] += " The file of that name is from an earlier run, and was left as it is."
        lines += [f"An earlier {old.name} differed, and is now {new}." for old, new in self.moved.items()]
        if self.unmended.rows:
            lines += ["", f"{counted(self.unmended.rows, 'row')} could not be mended. See {self.side_file}."]
            lines += self.unmended.findings_text
        elif self.side_file.exists():
            lines.append(f"{self.side_file} is from an earlier run, and was left as it is.")
        return "\n".join(lines)


def side_file_of(output: Path) -> Path:
    """Where the rows that cannot be mended go."""
    return output.with_name(f"{output.stem}.unmended.jsonl")


def fix_rows(
    rows: Iterable[Row],
    checkpoint: Checkpoint,
    output: Path,
    options: FixOptions,
    *,
    parallel: bool = False,
) -> FixReport:
    """Write the rows to `output` in their order. Nothing is written if an error ends it."""
    _refuse_impossible(checkpoint, output, options)
    report = FixReport(
        output=output, side_file=side_file_of(output), has_toy_ids=options.tokenize and checkpoint.is_toy
    )
    mended, again = tee(map_rows(partial(mend_row, options=options), rows, checkpoint, parallel=parallel))
    first = next(again)
    # Only a `prompt` column can be trained on without answers, as by GRPO.
    needs_answers = options.tokenize or "prompt" not in (first.own or {})
    is_parquet = output.suffix.lower() == ".parquet"
    facts = (each.facts._replace(traits=Traits()) if is_parquet else each.facts for each in chain([first], again))
    checked = compared(facts, checkpoint, needs_answers=needs_answers, needs_one_shape=not options.tokenize)

    def keep_earlier(path: Path, unfinished: Path) -> None:
        if moved := files.move_aside(path, unless_like=unfinished):
            report.moved[path] = moved

    with (
        files.atomically(report.side_file, partial(keep_earlier, report.side_file)) as side,
        files.atomically(output, partial(keep_earlier, output)) as file,
    ):
        spool = files.Spool(output.parent, checkpoint)
        with spool.file:
            for row, verdict in zip(mended, checked, strict=True):
                report.written.general += verdict.general
                verdict = verdict._replace(general=())
                if problems := list(filter(options.wants, verdict.findings)):
                    # A row may have another shape only because its own faults kept it from being converted.
                    problems = [each for each in problems if each.code != Code.OTHER_SHAPE] or problems
                    report.unmended.add(verdict._replace(findings=problems))
                    side.write(_side_line(row.original, problems))
                else:
                    report.add_written(verdict, row)
                    spool.add(verdict.number, (row.own or {}) | (row.other or {}))
            spool.write(file, output.suffix.lower())
    if spool.put_first:
        report.add_put_first(spool.put_first)
    return report


def _refuse_impossible(checkpoint: Checkpoint, output: Path, options: FixOptions) -> None:
    if output.suffix.lower() not in files.SUFFIXES:
        raise PlaygroundError(f"The output's name must end in .jsonl or .parquet, and {output.name} does not.")
    if unknown := [code for code in options.only if code not in {*Code, *get_args(codes.Code)}]:
        raise PlaygroundError(f"There is no finding `{unknown[0]}`. `check` prints the code of each in brackets.")
    if options.empty_thought and syntax.CHANNEL_OPEN not in checkpoint.controls:
        raise PlaygroundError(f"{checkpoint.name} has no thought channel, so no empty thought can be added.")
    if options.empty_thought and is_small(checkpoint):
        raise PlaygroundError("E2B and E4B are run without an empty thought. Name a large model, or use --tokenize.")


def _side_line(original: Json | str, problems: list[Finding]) -> bytes:
    """The row as it was, so that it can be edited there and given to `fix` again."""
    if isinstance(original, str):
        return original.strip().encode(errors="surrogateescape") + b"\n"
    reason = f"Row {problems[0].row}: " + " ".join(f"[{each.code}] {each.message}" for each in problems)
    return files.json_line(original | {REASON_COLUMN: reason})
