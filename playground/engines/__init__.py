"""Engines turn a Prompt into a stream of tokens. `EngineChooser` gives the right one."""

from playground.engines.choice import EngineChooser
from playground.engines.local import ModelPool
from playground.engines.process import PocketProcess
from playground.engines.protocol import (
    Choice,
    Engine,
    Event,
    Influence,
    Notice,
    Progress,
    Request,
    Requirements,
    Reused,
    Sampled,
    Sampling,
    Scored,
    ScoreRequest,
)
from playground.engines.samples import run_samples

__all__ = [
    "Choice",
    "Engine",
    "EngineChooser",
    "Event",
    "Influence",
    "ModelPool",
    "Notice",
    "PocketProcess",
    "Progress",
    "Request",
    "Requirements",
    "Reused",
    "Sampled",
    "Sampling",
    "ScoreRequest",
    "Scored",
    "run_samples",
]
