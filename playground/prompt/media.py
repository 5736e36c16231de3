"""Replacing each media placeholder by as many tokens as its picture or clip takes."""

from dataclasses import dataclass

from playground.conversation import MediaKind


@dataclass(frozen=True, kw_only=True)
class Attachment:
    kind: MediaKind
    message: int
    part: int  # Its index among the message's parts
    start: int  # The position of its first soft token
    count: int
