"""The front door: anything that is pasted or opened goes through `rows`, or through `read` for a single row."""

import gzip
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count, islice
from operator import attrgetter
from pathlib import Path
from typing import IO, Any, cast

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.limits import MEDIA_LIMITS, MediaLimits
from playground.reading import bodies, decoding, formats, overruling, pairing, splitting, text, tools, values
from playground.reading.chat.parts import MediaAccess
from playground.reading.contents import Contents
from playground.reading.datasets import columns, objects, spreadsheet
from playground.reading.datasets.objects import as_json
from playground.reading.fields import is_label
from playground.reading.opened import Conversion, ConversionLog, Kind, Opened, is_content
from playground.reading.text import fences, leftovers, plain

# A file, its bytes, a text, JSON data, a batch of tensors, or an iterable of rows such as a `datasets.Dataset`
Input = IO[bytes] | bytes | str | Mapping[str, Any] | Iterable[Any]

# These are shown as they were written, so that there is no need to say what they were taken for.
_AS_WRITTEN = (
    "a conversation",
    "a raw prompt",
    "token IDs",
    "a tokenised row",
    "an OpenAI chat request",
    "a completion request",
)
_FROM_A_SERVER = re.compile(
    r'"(?:finish_?[rR]eason|stop_reason|done_reason|delta)"\s*+:|"role"\s*+:\s*+"(?:assistant|model)"'
    r"|\bdata: \{|level=[A-Z]++ source=|\[GIN\] |\bsrv [ \w()]{12}: |[A-Z]{4} \d\d-\d\d \d"
)


@dataclass(frozen=True, kw_only=True)
class Row:
    """One input of a file: a row of a dataset, an exchange of a recording, or a prompt or a reply in a log."""

    number: int  # From 1
    line: int = 1
    text: str = ""  # As the file has it
    collection: Kind | None = None  # "dataset" or "recording", if the file holds several rows or is said to
    in_dataset: bool = False  # Also true of a dataset's only row, and of one that was picked from it
    from_table: bool = False  # Whether it is a row of CSV, in which a list is only text
    from_batch: bool = False  # Whether it is one sequence of a trainer's batch, or of a packed row
    in_array: bool = False  # Whether it is an item of one JSON array, and not a line of JSON Lines
    is_strict: bool = True  # Whether JSON allows what stands round it in the file
    # Either what it has been opened to, or how to read it. Without both, its columns are read as JSON data.
    opened: Opened | None = None
    read: Callable[[ConversionLog], Contents] | None = None
    kind: Kind | None = None  # What the user says that it is
    data: Any = None  # Its columns, if it comes from a table or from Python and not from JSON text
    columns: Mapping[str, str] | None = None  # The user's name for each of `datasets.columns.ROLES` that is in use
    request_id: str | None = None  # What a log calls the request that this is, or that it answers
    encoding: str = "UTF-8"
    media: MediaAccess = field(default_factory=MediaAccess)

    def open(self) -> Opened:
        """Read the row, or raise a PlaygroundError that says why it cannot be."""
        if self.opened:
            return self.opened
        report = ConversionLog(self.line)
        report.in_dataset = self.in_dataset or self.collection == "dataset"
        contents = self.contents(report)
        if self.encoding != "UTF-8" and self.number == 1:
            report.note("encoding", f"The file is not UTF-8, and was read as {self.encoding}.")
        if self.kind:
            contents = overruling.as_kind(contents, self.kind, report)
        elif contents.format not in _AS_WRITTEN and (self.number == 1 or not self.collection):
            report.note("taken-for", f"Read as {contents.format}.")
        opened = contents.opened(report, self.media._replace(must_exist=self.collection != "dataset"))
        return replace(opened, from_batch=True) if self.from_batch else opened

    def original(self) -> Json | str:
        """Its columns as the file has them, or its text if that is not a JSON object."""
        if not self.text:
            return dict(self.data) if hasattr(self.data, "keys") else {"messages": self.data}
        with suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(self.text), dict):
                return data
        return self.text

    def contents(self, report: ConversionLog) -> Contents:
        """What its format finds in it, before messages are tidied and media is decoded."""
        if not values.is_whole(self.text):
            raise PlaygroundError(f"This is not {self.encoding} text, unlike the start of the file. Save it as UTF-8.")
        if self.read:
            return self.read(report)
        data = values.parse(self.text, report, line=self.line) if self.text else values.checked(as_json(self.data))
        if not self.columns:
            return bodies.read_data(data, report)
        named, others = columns.renamed(data, self.columns, has_all=self.from_table)
        for key in others:
            report.unused(key, warning=is_content(key, data[key]) and not is_label(key, data[key]), value=data[key])
        contents = bodies.read_data(named, report)
        if any(self.columns.get(role, role) != role for role in ("prompt", "completion", "chosen", "rejected")):
            report.forget("untemplated-pair")  # It is about what TRL makes of columns with these names in the file.
        merged = [role for role, name in self.columns.items() if name in data and role not in named]
        return replace(
            contents, used_keys=frozenset(self.columns.get(key, key) for key in [*contents.used_keys, *merged])
        )


def read(
    source: Input, *, folder: Path | None = None, kind: Kind | None = None, media_limits: MediaLimits = MEDIA_LIMITS
) -> Opened:
    """Open a text, a file's bytes or JSON data. Of several rows the first is opened. `rows` explains the options."""
    return first_row(rows(source, folder=folder, kind=kind, media_limits=media_limits))


def rows(
    source: Input,
    *,
    folder: Path | None = None,
    kind: Kind | None = None,
    columns: Mapping[str, str] | None = None,
    media_limits: MediaLimits = MEDIA_LIMITS,
    unpack: bool = True,
) -> Iterator[Row]:
    """The inputs that a source holds, at least one, as they are needed. The content decides what each is.

    `kind` overrules that, and `columns` says which column is what, as in {"prompt": "Frage"}. Media paths are read
    relative to `folder`, and without one never. Without `unpack`, gzip and Parquet are refused: a small file of
    either can fill the memory.
    """
    blank = Row(number=1, kind=kind, columns=columns, media=MediaAccess(folder, media_limits))
    if isinstance(source, str):
        limits.refuse_above(len(source), limits.MAX_FILE_BYTES, "bytes")
        chunks: Iterator[str] = iter([source.removeprefix("\ufeff")])
    elif isinstance(source, bytes | io.IOBase):
        file = io.BytesIO(source) if isinstance(source, bytes) else cast(IO[bytes], source)
        signature = decoding.first_bytes(file) if unpack else b""
        if signature.startswith(b"PAR1\x15"):
            from playground.reading.datasets import arrow  # Slow to import

            return _collected(_data_rows(arrow.parquet_rows(file), replace(blank, collection="dataset")))
        chunks, encoding = decoding.decode(gzip.GzipFile(fileobj=file) if signature[:2] == b"\x1f\x8b" else file)
        blank = replace(blank, encoding=encoding)
    else:
        return _collected(_object_rows(source, blank))
    start = next(chunks, "")
    chunks = chain([start], chunks)
    if kind in overruling.AS_IT_STANDS:
        return _collected(_rows_of_kind(splitting.Window("", chunks).everything(), blank))
    if delimiter := spreadsheet.delimiter_of(start[: decoding.CHUNK], is_table=kind == "dataset" or bool(columns)):
        return _collected(_table_rows(spreadsheet.records(chunks, delimiter), replace(blank, collection="dataset")))
    return _collected(_text_rows(chunks, blank))


def read_tools(source: str) -> list[Json]:
    """One tool's definition or many, in any dialect, checked. An empty text is no tools."""
    return tools.checked_tools(*fences.unfenced(source.removeprefix("\ufeff")))


def first_row(found: Iterator[Row], wanted: Callable[[Opened], bool] = lambda _: True) -> Opened:
    """Open the first row that is `wanted`, or else the very first, with a note if there are others."""
    first = next(found)
    chosen, opened = first, first.open()
    if not first.collection:
        return opened
    if not wanted(opened):
        others = ((row, row.open()) for row in found)
        chosen, opened = next((pair for pair in others if wanted(pair[1])), (first, opened))
    if chosen is first and next(found, None) is None and wanted(opened):
        return opened
    note = Conversion(code="more-rows", message=f"The file has several rows. Only row {chosen.number:,} was opened.")
    return replace(opened, conversions=[note, *opened.conversions])


def _collected(found: Iterator[Row]) -> Iterator[Row]:
    """The rows, marked as those of a dataset or of a recording if there are several."""
    if not (head := list(islice(found, pairing.SAMPLE))):
        raise PlaygroundError("There is nothing to open: the table has no rows.")
    first = head[0]
    collection = first.kind if first.kind in ("dataset", "recording") else first.collection
    if head[1:] and not collection:
        collection = "recording" if _is_traffic(head) else "dataset"
    for row in chain(head, found):
        yield replace(row, collection=collection) if collection else row


def _is_traffic(head: list[Row]) -> bool:
    """Whether the first rows hold a reply, or are all requests. A batch file's requests are no steps."""
    found = list(filter(None, (pairing.contents_of(row.contents) for row in head)))
    is_batch = "custom_id" in head[0].original()
    are_requests = not is_batch and {each.kind for each in found} == {"request"} and all(each.request for each in found)
    return are_requests or any(each.reply for each in found)


def _object_rows(source: Any, blank: Row) -> Iterator[Row]:
    """The rows of Python's objects. A stream's events make one, and a request joins its response, as in a file."""
    items, blank_of_dataset = objects.examples(source), replace(blank, collection="dataset")
    if items is None:
        items = source if isinstance(source, Mapping | list) else as_json(source)
        if not (isinstance(items, list) and items and splitting.is_row(as_json(items[0]))):
            return _data_rows([items], blank)
        blank_of_dataset = replace(blank, in_dataset=True)
    rest = iter(items)
    head = list(islice(rest, pairing.SAMPLE))
    if head and formats.list_key(as_json(head[0])):
        whole = [*head, *islice(rest, limits.MAX_TOKENS)]
        limits.refuse_above(len(whole), limits.MAX_TOKENS, "events or messages")
        return _data_rows([whole], blank)
    if head and blank.kind != "dataset" and _is_traffic([replace(blank, data=each) for each in head]):
        return _paired(_data_rows(chain(head, rest), blank))
    return _data_rows(chain(head, rest), blank_of_dataset)


def _paired(found: Iterable[Row]) -> Iterator[Row]:
    """The rows, numbered anew after each request has been joined with its response."""
    pairs = pairing.paired(found, attrgetter("contents"), attrgetter("request_id"))
    for number, (row, last, read) in enumerate(pairs, 1):
        text_of_both = f"{row.text}\n{last.text}" if last.text and last is not row else row.text
        yield replace(row, number=number, text=text_of_both, read=read or row.read)


def _data_rows(items: Iterable[Any], blank: Row) -> Iterator[Row]:
    numbers = count(1)
    for item in items:
        if sequences := objects.unbatched(item):
            yield from (replace(blank, number=next(numbers), data=each, from_batch=True) for each in sequences)
        else:
            yield replace(blank, number=next(numbers), data=item)


def _table_rows(records: Iterator[spreadsheet.Record], blank: Row) -> Iterator[Row]:
    def refuse(record: spreadsheet.Record, _: ConversionLog) -> Contents:
        raise values.error_at(f"line {record.line}", f"{record.error} Correct it in the table itself.")

    for number, record in enumerate(records, 1):
        read = partial(refuse, record) if record.error else None
        yield replace(blank, number=number, line=record.line, data=record.cells, read=read, from_table=True)


def _text_rows(chunks: Iterator[str], blank: Row) -> Iterator[Row]:
    pieces = splitting.split(chunks)
    first = next(pieces)
    if first.is_json:
        yield from _paired(_json_rows(chain([first], pieces), blank))
        return
    whole, line, position = first.text, first.line, 0
    if not whole.strip():
        raise PlaygroundError("There is nothing to open: the text is empty.")
    if "\0" in whole:
        raise decoding.NotTextError("This is not text. If it is a conversation or a prompt, save it as UTF-8.")
    found = text.find(whole)
    if not found and values.looks_like_json(whole):
        yield replace(blank, line=line, text=whole)  # Opening it says what is wrong with it.
        return
    if len(found) > 1:
        blank = replace(blank, collection="recording")
    for number, (start, end, read) in enumerate(found or [plain.whole(whole)], 1):
        line, position = line + whole.count("\n", position, start), start
        yield replace(blank, number=number, line=line, text=whole[start:end], read=read)


def _json_rows(pieces: Iterable[splitting.RowText], blank: Row) -> Iterator[Row]:
    for piece in pieces:
        if sequences := objects.unbatched(piece.value):
            yield from (replace(blank, data=each, from_batch=True) for each in sequences)
        else:
            row = replace(
                blank,
                line=piece.line,
                text=piece.text,
                in_array=piece.in_array,
                is_strict=piece.is_strict,
                request_id=piece.request_id,
            )
            yield replace(row, read=leftovers.beside_records(row.contents, piece.beside)) if piece.beside else row


def _rows_of_kind(whole: str, blank: Row) -> Iterator[Row]:
    """The rows that are of the kind which the user named. If there are none, the whole text is taken for it."""
    kind, other, found = blank.kind or "prompt", None, 0
    # A model writes JSON and fences too. They are its raw reply unless a server plainly wrote them.
    is_from_a_server = kind == "reply" and bool(_FROM_A_SERVER.search(whole))
    is_fenced_answer = kind == "reply" and not is_from_a_server and fences.unfenced(whole)[0] is not whole
    if whole.strip() and not plain.MARKER.match(whole.lstrip()) and not is_fenced_answer:
        try:
            for row in _text_rows(iter([whole]), replace(blank, kind=None)):
                contents = row.contents(report := ConversionLog(row.line))
                if getattr(contents, kind) is not None:
                    found += 1
                    # A long stream is slow to read. Unlike a prompt, a reply reads the same whatever rows follow it.
                    again = partial(_read_again, contents, report) if kind == "reply" else row.read
                    yield replace(row, kind=kind, collection=None, read=again)
                elif contents.kind in ("conversation", "request"):
                    other = contents.format
        except PlaygroundError:
            if found or is_from_a_server:
                raise

    def read(report: ConversionLog) -> Contents:
        if other and kind == "reply":
            report.loss("other-kind", f"This looks like {other}. It holds no reply, so all of it was taken for one.")
        elif kind == "reply" and plain.begins_as_failure(whole):
            report.loss("other-kind", "This looks like a traceback or an error. All of it was taken for a reply.")
        return overruling.as_it_stands(whole, kind, report)

    if not found:
        yield replace(blank, text=whole, read=read)


def _read_again(contents: Contents, earlier: ConversionLog, report: ConversionLog) -> Contents:
    report.repeat(earlier)
    return deepcopy(contents)
