"""Following the model at work in a terminal: one turn, an experiment, or an explanation."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from json import dumps

from playground import results
from playground.attribution import Explanation
from playground.chat.generation import Generation, Token
from playground.chat.turn import Turn
from playground.checkpoint import Checkpoint
from playground.checks.finding import counted
from playground.cli.notices import tell_conversions, toy_notice
from playground.cli.terminal import show, show_json, tell
from playground.conversation import Json
from playground.engines import Engine, Progress
from playground.errors import PlaygroundError
from playground.experiments import Experiment, ExperimentRun
from playground.reading import Conversion


def run(experiment: Experiment, *, json: bool, force: bool) -> int:
    """Run all, and print each reply. The status is 1 if an expectation fails, and 2 if a run could not be made."""
    conversions = [each for question in experiment.questions for each in question.conversions]
    tell_conversions(conversions if len(experiment.questions) == 1 else _one_of_each(conversions))
    for arm in experiment.arms:
        for remark in arm.variant.remarks:
            tell(f"warning: {arm.variant.name}: {remark}")
    notices = {}
    for name, arm in {arm.checkpoint.name: arm for arm in experiment.arms}.items():
        notices[name] = toy_notice(arm.checkpoint)
        _tell_requirements(arm.engine, arm.checkpoint, force=force)
    if turn := experiment.only_turn():
        return _run_once(experiment, turn, notices[turn.checkpoint.name], json=json)
    return _run_all(experiment, notices, json=json)


def explain(explanation: Explanation, *, json: bool, force: bool) -> int:
    """Work an explanation out, and print it."""
    checkpoint = explanation.reply.prompt.checkpoint
    notice = toy_notice(checkpoint)
    _tell_requirements(explanation.engine, checkpoint, force=force)
    for event in explanation:
        _tell_progress(event)
    for each in explanation.notices:
        tell(each)
    if json:
        show_json(explanation.as_json() | notice)
    else:
        show(str(explanation))
    return 0


def _run_once(experiment: Experiment, turn: Turn, notice: Json, *, json: bool) -> int:
    with redirect_stdout(sys.stderr):  # What a tool prints is not a result.
        _follow(turn, live=not json and sys.stderr.isatty())
    [question], last = experiment.questions, turn.rounds[-1]
    failures = [] if last.error else experiment.failures(question, turn)
    data = results.turn_json(turn)
    if json:
        passed = {"passed": not (failures or last.error)} if question.expect or experiment.expect else {}
        show_json(data | notice | passed)
    else:
        show(results.reply_text(turn.replies[-1]))
    count = sum(len(each.tokens) for each in turn.rounds)
    for remark in filter(
        None, [*data["notices"], turn.pause, f"{counted(count, 'token')}, {last.why_it_ended}.", *failures]
    ):
        tell(remark)
    if last.error:
        raise PlaygroundError(last.error)
    return 1 if failures else 0


def _run_all(experiment: Experiment, notices: dict[str, Json], *, json: bool) -> int:
    """Each run is printed as it ends, and not kept, so that memory does not grow with the replies."""
    experiment.keep, stdout, separator = False, sys.stdout, ""
    told: set[str] = set()
    if json:
        show('{"runs": [', end="")
    with redirect_stdout(sys.stderr):
        for event in experiment:
            _tell_progress(event)
            if not isinstance(event, ExperimentRun):
                continue
            data = results.run_json(event) | (notices[event.turn.checkpoint.name] if event.turn else {})
            for notice in [each for each in data["notices"] if each not in told]:
                told.add(notice)
                tell(notice)
            with redirect_stdout(stdout):
                show(separator + dumps(data) if json else _run_text(event))
            separator = ","
    summary = experiment.summary
    show(f'], "summary": {dumps(summary.as_json())}}}' if json else str(summary))
    if json:
        tell(str(summary))
    return 2 if summary.errors else 1 if summary.failed else 0


def _run_text(run: ExperimentRun) -> str:
    verdict = "error" if run.error else {True: "passed", False: "FAILED", None: None}[run.passed]
    heading = " · ".join(filter(None, [f"row {run.row}", run.variant, f"seed {run.seed}", verdict]))
    reply = results.reply_text(run.turn.replies[-1]) if run.turn else None
    return "\n".join(filter(None, [f"== {heading}", reply, *(f"[failed] {each}" for each in run.failures), run.error]))


def _one_of_each(conversions: Iterable[Conversion]) -> list[Conversion]:
    """The first of each kind, since the rows of a file tend to be alike."""
    first: dict[tuple[str, bool], Conversion] = {}
    for each in conversions:
        first.setdefault((each.code, each.warning), each)
    return list(first.values())


def _tell_requirements(engine: Engine, checkpoint: Checkpoint, *, force: bool) -> None:
    requirements = engine.requirements()
    if requirements.shortage and not force:
        raise PlaygroundError(f"{requirements.shortage} With --force it is tried anyway.")
    if (size := requirements.download_bytes) != 0:
        amount = f"{size / 1e9:.2f} GB" if size else "the Hub does not tell the size"
        tell(f"Downloading the weights of {checkpoint.name} ({amount}).")


def _tell_progress(event: object) -> None:
    if isinstance(event, Progress) and event.total and sys.stderr.isatty():
        print(f"\r{event.stage} {event.done / event.total:.0%}\x1b[K\r", end="", file=sys.stderr)


def _follow(turn: Turn, *, live: bool) -> None:
    """Run the turn. If `live`, the raw tokens are shown as they come."""
    for event in turn:
        _tell_progress(event)
        if live and isinstance(event, Generation):
            print("\x1b[K" if len(turn.rounds) == 1 else "\n", end="", file=sys.stderr)
        elif live and isinstance(event, Token):
            tell(event.text, end="")
    if live:
        tell("\n")
