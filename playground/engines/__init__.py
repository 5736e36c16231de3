"""Engines turn a Prompt into a stream of tokens. `EngineChooser` gives the right one."""

from playground.engines.choice import EngineChooser
from playground.engines.local import ModelPool
from playground.engines.protocol import (
    Choice,
    Engine,
    Event,
    Notice,
    Progress,
    Request,
    Requirements,
    Reused,
    Sampled,
    Sampling,
)

__all__ = [
    "Choice",
    "Engine",
    "EngineChooser",
    "Event",
    "ModelPool",
    "Notice",
    "Progress",
    "Request",
    "Requirements",
    "Reused",
    "Sampled",
    "Sampling",
]
