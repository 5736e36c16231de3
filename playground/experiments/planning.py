"""Setting an experiment up from files and options, as `run` takes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from playground import limits
from playground.chat.tools import Implementation, Toolbox, declare
from playground.checkpoint import load
from playground.conversation import Conversation, Document, Tool
from playground.engines import EngineChooser
from playground.errors import PlaygroundError
from playground.experiments.expectations import Expectation
from playground.experiments.experiment import Arm, Experiment
from playground.experiments.questions import Question, questions_of
from playground.experiments.variants import Variant, open_variant
from playground.reading import Row
from playground.reading.sources import Source


def plan(
    rows: Iterable[Row],
    *,
    model: str,
    chooser: EngineChooser,
    functions: Mapping[str, Implementation],
    sampling: Mapping[str, Any],
    think: bool | None = None,
    thought_budget: int | None = None,
    variants: Sequence[Source] = (),
    samples: int = 1,
    expect: str | Sequence[str] = (),
) -> Experiment:
    """The experiment, not yet run. A variant overrules the options, and they overrule a row's own settings."""
    if not isinstance(variants, list | tuple):
        raise PlaygroundError("`variants` must be a list.")
    expectations, tools = Expectation.all_of(expect), [declare(function) for function in functions.values()]
    opened = [open_variant(each, f"variant {number}") for number, each in enumerate(variants, 1)]
    questions = list(islice(questions_of(rows), limits.MAX_RUNS + 1))
    given = {name: value for name, value in sampling.items() if value is not None}
    arms = []
    for variant in opened or [Variant()]:
        checkpoint = load(variant.model or model)
        if variant.template is not None:
            checkpoint = checkpoint.with_template(variant.template)
        arms.append(
            Arm(
                variant=variant,
                checkpoint=checkpoint,
                engine=chooser.choose(checkpoint),
                toolbox=Toolbox(functions=functions),
                sampling={**given, **variant.sampling},
                thought_budget=thought_budget,
            )
        )
    questions = [_with_options(each, think, tools) for each in questions]
    return Experiment(arms=arms, questions=questions, samples=samples, expect=expectations)


def _with_options(question: Question, think: bool | None, tools: Sequence[Tool]) -> Question:
    document: Document | None = question.document
    if document is None or (think is None and not tools):
        return question
    if not isinstance(document, Conversation):
        what = "Tools cannot be added to" if tools else "Thinking cannot be switched in"
        return replace(question, document=None, error=f"{what} a raw prompt, which is used as it is.")
    if think is not None:
        document = document.replace(enable_thinking=think)
    if tools:
        names = {tool.name for tool in tools}
        document = document.replace(tools=[*(each for each in document.tools or () if each.name not in names), *tools])
    return replace(question, document=document)
