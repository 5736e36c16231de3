"""Google's published Gemma templates, known by the start of their SHA-256."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Revision:
    """One release of Google's Gemma 4 templates: its date, the hashes of its two sizes, and what changed."""

    date: str
    small: str  # E2B and E4B
    large: str  # 12B, 26B-A4B and 31B
    change: str


REVISIONS = (
    Revision(date="2026-04-02", small="55572b8d3c83", large="2dfbfc7d5389", change="The launch template."),
    Revision(
        date="2026-04-10",
        small="781d10940fbc",
        large="85a08664d16d",
        change='Messages with the role "tool" work, thoughts are replayed on calls, and a newline follows <|think|>.',
    ),
    Revision(
        date="2026-04-28",
        small="33204f1acb5b",
        large="94899c0f917d",
        change="Parameters named type or description are no longer dropped.",
    ),
    Revision(date="2026-05-18", small="2f1b4d75d067", large="36e3a42e5cf1", change="Tool results can hold media."),
    Revision(
        date="2026-07-15",
        small="0a2c8073c878",
        large="ae53464bf3be",
        change="None is written null, turns balance, preserve_thinking exists, and a thought opens after a result.",
    ),
)
CURRENT = REVISIONS[-1]
BY_DIGEST = {digest: revision for revision in REVISIONS for digest in (revision.small, revision.large)}
