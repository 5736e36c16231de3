"""Reading what people paste or open, in whatever format, into a conversation, a raw prompt or a reply."""

from playground.reading.opened import Conversion, Kind, Opened
from playground.reading.reader import Row, first_row, read, rows
from playground.reading.reply import RecordedReply, Usage
from playground.reading.tools import read_tools

__all__ = ["Conversion", "Kind", "Opened", "RecordedReply", "Row", "Usage", "first_row", "read", "read_tools", "rows"]
