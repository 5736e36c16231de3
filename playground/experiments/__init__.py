"""Experiments: every question, under every variant, several times, and how often an expectation is met."""

from playground.experiments.expectations import Expectation
from playground.experiments.experiment import Arm, Experiment
from playground.experiments.planning import plan
from playground.experiments.questions import Question, questions_of, up_to_last_question
from playground.experiments.results import ExperimentRun, ExperimentSummary, RunFigures
from playground.experiments.variants import Variant, open_variant

__all__ = [
    "Arm",
    "Expectation",
    "Experiment",
    "ExperimentRun",
    "ExperimentSummary",
    "Question",
    "RunFigures",
    "Variant",
    "open_variant",
    "plan",
    "questions_of",
    "up_to_last_question",
]
