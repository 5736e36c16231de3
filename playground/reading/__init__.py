"""Reading what people paste or open, in whatever format, into a conversation or a raw prompt."""

from playground.reading.opened import Conversion, Opened
from playground.reading.reader import Row, read, rows
from playground.reading.tools import read_tools

__all__ = ["Conversion", "Opened", "Row", "read", "read_tools", "rows"]
