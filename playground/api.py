"""The verbs of the command line, for Python and notebooks.

A source is a file's path, JSON data, or text. `kind` overrules what it is taken for, and `row` picks one of its rows.
What opening it lost or had to change is a finding of `check` and `fix`, and a Python warning of the other verbs.
"""

import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from playground import attribution, checks, experiments, notebook, syntax, training
from playground.chat.tools import Tools, functions_of
from playground.chat.turn import Turn
from playground.checkpoint import DEFAULT_MODEL, Checkpoint, load
from playground.conversation import Conversation, Document
from playground.engines import EngineChooser, ModelPool, Sampling
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.prompt import render as render_document
from playground.reading import Conversion, Kind, Opened, Row, read
from playground.reading.chat.parts import MediaAccess
from playground.reading.sources import (
    Columns,
    Source,
    is_same_file,
    open_prompt,
    open_reply,
    prompt_pairs,
    rows_of,
    text_of,
)
from playground.traffic.steps import check_steps, is_recorded

MODELS = ModelPool()  # This process's loaded weights, so that a notebook's second run does not load them again


class CheckedSource(NamedTuple):
    """What a source was taken for, and its rows, each of which is checked as it is asked for."""

    kind: Kind
    format: str  # The same for a person
    rows: Iterator[checks.CheckedRow]

    @property
    def has_many_rows(self) -> bool:
        return self.kind in ("dataset", "recording")


def render(
    source: Source,
    *,
    model: str = DEFAULT_MODEL,
    template: Path | str | None = None,
    think: bool | None = None,
    kind: Kind | None = None,
    row: int | None = None,
    columns: Columns = None,
) -> Prompt:
    """Make the exact prompt. `template` is a Jinja file to use in place of the model's."""
    opened, checkpoint = open_prompt(source, kind, row, columns), _checkpoint(model, template)
    _warn_of(opened.conversions)
    if opened.template is not None:
        checkpoint = checkpoint.with_template(opened.template)
    elif not opened.has_prompt and isinstance(opened.document, Conversation):
        raise PlaygroundError(f"This is {opened.format}. It holds no prompt and none of the reply's tokens: parse it.")
    prompt = render_document(_with_thinking(opened.document, think), checkpoint)
    return notebook.displayed(notebook.NotebookPrompt, prompt)


def run(
    source: Source,
    *,
    model: str = DEFAULT_MODEL,
    server: str | None = None,
    server_model: str | None = None,
    device: str | None = None,
    think: bool | None = None,
    tools: Tools = (),
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    max_tokens: int | None = None,
    thought_budget: int | None = None,
    variants: Sequence[Source] = (),
    samples: int = 1,
    expect: str | Sequence[str] = (),
    kind: Kind | None = None,
    row: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> Turn | experiments.Experiment:
    """Run the model to the end of its turn. The result's `replies[-1]` holds the thought and the answer.

    With several rows, or with `variants`, `samples` or `expect`, the result is an experiment: it has `runs`, a
    `summary`, and whether all `passed`.

    A sampling setting that is None comes from the source, if that is a request, and otherwise from the checkpoint.
    """
    planned = experiment(
        source,
        model=model,
        server=server,
        server_model=server_model,
        device=device,
        think=think,
        tools=tools,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        seed=seed,
        max_tokens=max_tokens,
        thought_budget=thought_budget,
        variants=variants,
        samples=samples,
        expect=expect,
        kind=kind,
        row=row,
        columns=columns,
    )
    _warn_of(each for question in planned.questions for each in question.conversions)
    running = (not (planned.expect or planned.questions[0].expect) and planned.only_turn()) or planned
    for _ in running:
        pass
    if not isinstance(running, Turn):
        return running
    if error := running.rounds[-1].error:
        raise PlaygroundError(error)
    return notebook.displayed(notebook.NotebookTurn, running)


def experiment(
    source: Source,
    *,
    model: str = DEFAULT_MODEL,
    server: str | None = None,
    server_model: str | None = None,
    device: str | None = None,
    tools: Tools = (),
    kind: Kind | None = None,
    row: int | None = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> experiments.Experiment:
    """Set up what `run` runs, for a caller who wants to follow it. It takes the same options."""
    chooser = EngineChooser(server_url=server, server_model=server_model, device=device, pool=MODELS)
    sampling = {name: options.pop(name, None) for name in Sampling.model_fields}
    rows = rows_of(source, kind, row, columns)
    return experiments.plan(
        rows, model=model, chooser=chooser, functions=functions_of(tools), sampling=sampling, **options
    )


def why(
    source: Source,
    *,
    model: str = DEFAULT_MODEL,
    span: str | None = None,
    measure: int | None = None,
    device: str | None = None,
    kind: Kind | None = None,
    row: int | None = None,
) -> attribution.Explanation:
    """Find the parts of the prompt that the last model message rests on, or the last place in it that reads `span`.

    `measure` is how many parts are really removed. The others are only ranked by an estimate.
    """
    opened = open_prompt(source, kind, row)
    _warn_of(opened.conversions)
    found = explanation(opened, model=model, span=span, measure=measure, device=device)
    for _ in found:
        pass
    return notebook.displayed(notebook.NotebookExplanation, found)


def explanation(
    opened: Opened, *, model: str = DEFAULT_MODEL, device: str | None = None, **options: Any
) -> attribution.Explanation:
    """Set up what `why` works out, for a caller who wants to follow it."""
    checkpoint = load(model)
    engine = EngineChooser(device=device, pool=MODELS).choose(checkpoint)
    return attribution.explain(opened, checkpoint, engine, **options)


def parse(text: Source, *, in_thought: bool = False, row: int | None = None) -> syntax.Reply:
    """Read a reply: a model's raw output, or a server's response, stream or log.

    A string is always the text itself, since a model may answer with a file's name; give a file as a `Path`.
    `in_thought` says that the reply's prompt ended inside an open thought.
    """
    opened = open_reply(text, row)
    _warn_of(opened.conversions)
    return opened.parsed_reply(in_thought=in_thought)


def check(
    source: Source,
    *,
    model: str = DEFAULT_MODEL,
    template: Path | str | None = None,
    kind: Kind | None = None,
    row: int | None = None,
    columns: Columns = None,
    max_length: int | None = None,
) -> list[checks.Finding]:
    """Find what is wrong with a prompt, or with every row of a file, a `datasets.Dataset` or a trainer's batch.

    Each finding has its `row`, unless it is about the whole file or the checkpoint.
    """
    checked = check_source(
        source, model=model, template=template, kind=kind, row=row, columns=columns, max_length=max_length
    )
    return notebook.NotebookFindings(finding for each in checked.rows for finding in (*each.findings, *each.general))


def check_source(
    source: Source,
    *,
    model: str = DEFAULT_MODEL,
    template: Path | str | None = None,
    kind: Kind | None = None,
    row: int | None = None,
    columns: Columns = None,
    max_length: int | None = None,
) -> CheckedSource:
    """What `check` does, row by row, so that a file of any size takes the same memory."""
    _refuse_no_length(max_length)
    found = rows_of(source, kind, None, columns)
    first = next(found)
    if first.collection == "recording" or is_recorded(first):
        if max_length:
            raise PlaygroundError("A greatest length is for the rows of a dataset, and this is a recording.")
        every = _with_progress(chain([replace(first, collection="recording")], found))
        rows = check_steps(every, _checkpoint(model, template))
        return CheckedSource("recording", "a recording", rows if row is None else iter([_step(rows, row)]))
    if row is not None:
        first = next(rows_of(chain([first], found), kind, row))
    elif first.collection:
        every, checkpoint = _with_progress(chain([first], found)), _checkpoint(model, template)
        rows = checks.check_rows(every, checkpoint, max_length=max_length, parallel=True)
        return CheckedSource(first.collection, f"a {first.collection}", rows)
    opened = first.open()  # A file that cannot be read is an error, where one row of many is a finding.
    only = [replace(first, opened=opened)]
    is_picked = row is not None and opened.is_training_row  # The other rows are not there to show what the set is for.
    rows = checks.check_rows(
        only, _checkpoint(model, template), max_length=max_length, needs_answers=is_picked, fixes=True
    )
    return CheckedSource(opened.kind, opened.format, rows if row is None else map(_alone, rows))


def _step(steps: Iterator[checks.CheckedRow], number: int) -> checks.CheckedRow:
    """One step, checked after those before it, with what they found about the checkpoint."""
    general: list[checks.Finding] = []
    for step in steps:
        general += step.general
        if step.number == number:
            return step._replace(general=general)
    raise PlaygroundError(f"There is no row {number:,}.")


def _alone(checked: checks.CheckedRow) -> checks.CheckedRow:
    note = checks.Finding(code="more-rows", severity="note", message="This row was not compared with the others.")
    return checked._replace(general=[*checked.general, note])


def check_row(
    row: Mapping[str, Any], *, model: str = DEFAULT_MODEL, columns: Columns = None, max_length: int | None = None
) -> dict[str, Any]:
    """Check one row, for `datasets.map`. It gives the columns `ok`, `findings`, `tokens` and `trained_tokens`.

    `findings` holds, with spaces between them, the codes of the warnings and errors, and of the notes that TRL would
    not train the row as it was checked. Duplicates are not looked for.
    """
    given = Row(number=1, data=row, columns=columns, collection="dataset", media=MediaAccess(Path()))
    checked = next(checks.check_rows([given], load(model), max_length=max_length, needs_answers=True))
    found = [each for each in checked.findings if each.severity != "note" or each.code == "truncated"]
    found += [each for each in checked.general if each.code in ("trainer-column", "converted-rows")]
    codes = " ".join(dict.fromkeys(each.code for each in found))
    return {"ok": not codes, "findings": codes, "tokens": checked.tokens or 0, "trained_tokens": checked.trained or 0}


def fix(
    source: Source,
    output: os.PathLike[str] | str,
    *,
    model: str = DEFAULT_MODEL,
    only: Collection[str] = (),
    empty_thought: bool = False,
    tokenize: bool = False,
    max_length: int | None = None,
    columns: Columns = None,
) -> training.FixReport:
    """Write a dataset to `output` as transformers' chat JSON, mended. Rows that cannot be go to a side file.

    `only` names the findings to mend. `empty_thought` implies `tokenize`, since chat JSON cannot hold an empty thought.
    """
    _refuse_no_length(max_length)
    path = Path(output).expanduser()
    for written in (path, training.side_file_of(path)):
        if is_same_file(source, written):
            raise PlaygroundError(f"This would write {written}, which is the input. Give the output another name.")
    codes = [code.strip() for code in (only.split(",") if isinstance(only, str) else only)]
    options = training.FixOptions(
        only=codes, tokenize=tokenize or empty_thought, empty_thought=empty_thought, max_length=max_length
    )
    rows = (replace(each, collection="dataset") for each in rows_of(source, columns=columns))
    return training.fix_rows(_with_progress(rows), load(model), path, options, parallel=True)


def _refuse_no_length(max_length: int | None) -> None:
    if max_length is not None and max_length < 1:
        raise PlaygroundError("The greatest length of a row must be at least 1.")


def _with_progress(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, counted on a terminal or in a notebook if they take more than a second."""
    from tqdm.auto import tqdm  # type: ignore[import-untyped]

    yield from tqdm(rows, unit=" rows", delay=1, leave=False, disable=None)


def diff(
    left: Source,
    right: Source | None = None,
    *,
    model: str = DEFAULT_MODEL,
    server: str | None = None,
    server_model: str | None = None,
    other_model: str | None = None,
    other_template: Path | str | None = None,
    row: int | None = None,
    other_row: int | None = None,
) -> checks.Comparison:
    """Compare `left` with `right`, or with itself as a server, another model or another template renders it.

    Files of several rows are compared row by row, up to the first pair that differs. `row` picks that row of each
    source that has several, and `other_row` another for the right side, as to compare two steps of one recording.
    """
    ours, theirs = load(model), _checkpoint(other_model or model, other_template)
    connected = EngineChooser(server_url=server, server_model=server_model).server(theirs) if server else None
    for number, (opened, other) in enumerate(prompt_pairs(left, right, row, other_row), 1):  # noqa: B007
        _warn_of([*opened.conversions, *(other.conversions if other else ())])
        document = (other or opened).document
        if connected:
            document = connected.rendered(document)
        elif not (other or other_model or other_template):
            document = _logged_prompt(opened)
        comparison = checks.compare(render_document(opened.document, ours), render_document(document, theirs))
        if not comparison.same:
            break
    which = f"All {number:,} rows were compared." if comparison.same else f"Row {number:,} is the first that differs."
    remarks = [which if number > 1 else "", comparison.explanation, *(connected.rendering_caveats if connected else ())]
    comparison = replace(comparison, explanation=" ".join(filter(None, remarks)))
    return notebook.displayed(notebook.NotebookComparison, comparison)


def _warn_of(conversions: Iterable[Conversion]) -> None:
    """Pass the warnings among them on to whoever called the verb, since its result has no place for them."""
    for message in dict.fromkeys(each.message for each in conversions if each.warning):
        warnings.warn(message, stacklevel=3)


def _checkpoint(model: str, template: Path | str | None) -> Checkpoint:
    return load(model).with_template(text_of(Path(template)).replace("\r\n", "\n")) if template else load(model)


def _with_thinking(document: Document, think: bool | None) -> Document:
    if think is None:
        return document
    if not isinstance(document, Conversation):
        raise PlaygroundError("Thinking cannot be switched in a raw prompt, which is used as it is.")
    return document.replace(enable_thinking=think)


def _logged_prompt(opened: Opened) -> Document:
    """The prompt that a file records beside its messages."""
    if opened.logged_prompt is None:
        raise PlaygroundError(
            "There is nothing to compare with. Give a second file, a server, or another row, model or template."
        )
    return read({"prompt": opened.logged_prompt}).document
