"""Reading what people paste or open, in whatever format, into a conversation, a raw prompt, a reply or a template.

reader.py is the front door. Bytes become text (decoding.py), which is split into JSON rows (splitting.py) or searched
for logs, code and prompts (text/). A format (formats/) reads a row's `Fields` into `Contents`, and chat/ tidies that.
"""

from playground.reading.datasets.columns import AmbiguousColumnsError
from playground.reading.decoding import NotTextError
from playground.reading.opened import Conversion, Kind, Opened
from playground.reading.reader import Row, first_row, read, read_tools, rows
from playground.reading.reply import RecordedReply, Usage

__all__ = [
    "AmbiguousColumnsError",
    "Conversion",
    "Kind",
    "NotTextError",
    "Opened",
    "RecordedReply",
    "Row",
    "Usage",
    "first_row",
    "read",
    "read_tools",
    "rows",
]
