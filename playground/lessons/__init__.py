"""Teaching material, stored as data."""

from playground.lessons.examples import examples
from playground.lessons.lesson import Lesson, course, find_lesson

__all__ = ["Lesson", "course", "examples", "find_lesson"]
