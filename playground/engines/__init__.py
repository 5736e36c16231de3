"""Engines turn a Prompt into a stream of tokens."""

from playground.engines.protocol import (
    Choice,
    Engine,
    Event,
    Needs,
    Notice,
    Progress,
    Request,
    Reused,
    Sampled,
    Sampling,
)

__all__ = ["Choice", "Engine", "Event", "Needs", "Notice", "Progress", "Request", "Reused", "Sampled", "Sampling"]
