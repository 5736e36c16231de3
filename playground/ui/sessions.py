"""What the server remembers of each open tab, so that a key press need not send or receive everything again.

The browser holds the work. All of this may be dropped at any time, none of it is written to disk, and no tab can name
another's entries.
"""

import threading
import time
from operator import itemgetter
from typing import NamedTuple

from cachetools import LRUCache

from playground import limits
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import MediaKind
from playground.ui.cards import Card

_MOST_SESSIONS = 2000
_IDLE_SECONDS = 3600
_FILE_OVERHEAD = 2000


class SessionExpired(Exception):
    """The page named a card or file that the server no longer has, and must send everything again."""


class ShownStream(NamedTuple):
    """The tokens that a tab was last sent, so that the next update can be a change to them."""

    version: str
    model: str
    ids: Numbers
    marks: Numbers


class MediaFile(NamedTuple):
    """A data URL, and the kinds of media as which it has been found within a visitor's limits."""

    url: str
    checked_as: set[MediaKind]


class Session:
    """One tab's cards and media files by their keys, and its token stream. Sizes are roughly in bytes."""

    def __init__(self, capacity: int) -> None:
        self.stream: ShownStream | None = None
        self.last_reply: list[list[int]] = []  # The IDs of each of its rounds, for the next run to draft from
        self.size = 0.0
        self.last_opened = time.monotonic()
        self._cards = LRUCache[str, tuple[Card, int]](min(capacity, 4 * limits.MAX_CHARACTERS), itemgetter(1))
        self._media = LRUCache[str, MediaFile](capacity, lambda file: _FILE_OVERHEAD + len(file.url))
        self._lock = threading.Lock()

    def set_stream(self, stream: ShownStream) -> None:
        self.stream = stream
        self._measure()

    def set_last_reply(self, rounds: list[list[int]]) -> None:
        self.last_reply = rounds
        self._measure()

    def cards(self, keys: list[str]) -> dict[str, tuple[Card, int]]:
        """The cards with these keys, each with its size."""
        with self._lock:
            try:
                return {key: self._cards[key] for key in keys}
            except KeyError:
                raise SessionExpired from None

    def add_card(self, key: str, card: Card, size: int) -> None:
        with self._lock:
            if size <= self._cards.maxsize:
                self._cards[key] = card, size
                self._measure()

    def media(self, key: str) -> MediaFile:
        """The file with this key."""
        with self._lock:
            try:
                return self._media[key]
            except KeyError:
                raise SessionExpired from None

    def add_media(self, key: str, url: str) -> None:
        with self._lock:
            known = self._media.get(key)
            if (known and known.url == url) or _FILE_OVERHEAD + len(url) > self._media.maxsize:
                return
            count = len(self._media)
            self._media[key] = MediaFile(url, set())
            if len(self._media) <= count:  # A file was pushed out, and the cards that hold it would keep it alive.
                self._cards.clear()
            self._measure()

    def _measure(self) -> None:
        """Every request adds up the sizes of all sessions, so each has its own ready."""
        stream = self.stream
        token_bytes = (8 * len(stream.ids) if stream else 0) + 36 * sum(map(len, self.last_reply))
        self.size = self._cards.currsize + self._media.currsize + token_bytes


class Sessions:
    """The sessions of many tabs. Past `capacity` the largest go first, so a greedy tab pushes out only its like."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._sessions: dict[str, Session] = {}  # The longest unused first
        self._lock = threading.Lock()

    def open(self, tab: str) -> Session:
        """The session of `tab`, which is new if it has none. Other sessions make room if need be."""
        now, sessions = time.monotonic(), self._sessions
        with self._lock:
            session = sessions.pop(tab, None) or Session(self._capacity // 2)
            session.last_opened = now
            while sessions:
                oldest = next(iter(sessions))
                if len(sessions) < _MOST_SESSIONS and now - sessions[oldest].last_opened < _IDLE_SECONDS:
                    break
                del sessions[oldest]
            excess = session.size + sum(each.size for each in sessions.values()) - self._capacity
            while excess > 0 and sessions:
                excess -= sessions.pop(max(sessions, key=lambda other: sessions[other].size)).size
            sessions[tab] = session
            return session
