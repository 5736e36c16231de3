"""The files that are open as lists. Their rows are checked a stretch at a time, as the page asks for them."""

import secrets
import threading
import time
from collections.abc import Iterator
from itertools import chain, islice

from cachetools import TTLCache

from playground import limits
from playground.checkpoint import Checkpoint
from playground.checks import Summary, check_rows
from playground.errors import PlaygroundError
from playground.reading import Kind, Row
from playground.traffic.steps import CheckedStep, StepChecker
from playground.ui.input_file import InputFile

_STRETCH_SECONDS = 0.3
_IDLE_SECONDS = 3600
_ROW_BYTES = 2000  # Roughly what a checked row takes


class Listing:
    """One file's rows with their findings. Only those are kept: a row that is opened is read from the file again."""

    def __init__(self, file: InputFile, kind: Kind, checkpoint: Checkpoint, *, is_operator: bool) -> None:
        self.id = secrets.token_urlsafe(16)  # Only the tab that opened the file knows it.
        self.file, self.kind, self.checkpoint = file, kind, checkpoint
        self.max_length = file.max_length if kind == "dataset" else None
        self.most_rows = limits.LISTED_ROWS if is_operator else limits.VISITOR_ROWS
        self.checked: list[CheckedStep] = []
        self.summary = Summary()
        self.column_names: list[str] = []  # Of the first row
        self.is_done = False
        self.is_partial = False  # Whether the file has more than `most_rows`
        self.failure: PlaygroundError | None = None  # Why it could not be read to its end
        self._is_operator, self._version = is_operator, file.version
        self._unchecked = self._check()
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        """Roughly the bytes that it holds once every row is checked."""
        return self.most_rows * _ROW_BYTES + (len(self.file.content) if isinstance(self.file.content, bytes) else 0)

    @property
    def has_changed(self) -> bool:
        """Whether the file on disk is no longer the one that was listed."""
        return self.file.version != self._version

    def check_more(self) -> None:
        """Check the next rows, for so short a time that the page can show progress."""
        with self._lock:
            deadline = time.monotonic() + _STRETCH_SECONDS
            try:
                for step in self._unchecked:
                    self.checked.append(step)
                    self.summary.add(step.row)
                    if time.monotonic() > deadline:
                        return
            except PlaygroundError as error:
                self.failure = error
            self.is_done = True

    def rows(self) -> Iterator[Row]:
        """All the rows of the file, listed or not."""
        if self.has_changed:
            raise PlaygroundError(f"{self.file.name} has changed on disk. Read it again first.")
        return self.file.rows(is_operator=self._is_operator)

    def row(self, number: int) -> Row:
        """The row with this number, listed or not."""
        count = 0
        for count, row in enumerate(self.rows(), 1):
            if count == number:
                return row
        raise PlaygroundError(f"There is no row {number:,}. The file has {count:,}.")

    def _check(self) -> Iterator[CheckedStep]:
        rows = self.rows()
        first = next(rows)
        self.column_names = list(columns) if isinstance(columns := first.original(), dict) else []
        listed = chain([first], islice(rows, self.most_rows - 1))
        if self.kind == "recording":
            yield from map(StepChecker(self.checkpoint).check, listed)
        else:
            yield from map(CheckedStep, check_rows(listed, self.checkpoint, max_length=self.max_length))
        self.is_partial = next(rows, None) is not None


class Listings:
    """Listings by their ID. Past `capacity` bytes, or after an idle hour, the oldest are forgotten."""

    def __init__(self, capacity: int) -> None:
        self._kept: TTLCache[str, Listing] = TTLCache(capacity, _IDLE_SECONDS, getsizeof=lambda each: each.size)
        self._lock = threading.Lock()

    def add(self, listing: Listing) -> None:
        with self._lock:
            self._kept[listing.id] = listing

    def get(self, id: str) -> Listing:
        with self._lock:
            if not (listing := self._kept.pop(id, None)):
                raise PlaygroundError("The server no longer has this file. Open it again.")
            self._kept[id] = listing
            return listing
