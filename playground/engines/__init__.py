"""Engines turn a Prompt into a stream of tokens."""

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
    "Event",
    "Notice",
    "Progress",
    "Request",
    "Requirements",
    "Reused",
    "Sampled",
    "Sampling",
]
