"""Teaching material, stored as data."""

from playground.lessons.examples import examples

__all__ = ["examples"]
