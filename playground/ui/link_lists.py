"""Finding the playground's own links in an email or a spreadsheet, as when homework is handed in."""

import io
import re
from collections.abc import Iterator
from hashlib import blake2b

from pydantic import BaseModel

from playground import limits
from playground.errors import PlaygroundError
from playground.reading import decoding
from playground.reading.datasets import spreadsheet
from playground.reading.links import LINK

_JSON = re.compile(r"""[{\[]\s*+["']""")
_HEADING = re.compile(r"(?i)\b(?:name|link|timestamp|email)\b")
_LEAST_SHARE = 0.05  # Links are long, so in a list they outweigh even many rows without one.
_CELL_LENGTH, _MOST_CELLS = 50, 20


class ListedLink(BaseModel):
    """A link's fragment. Its `label` is the rest of its row, and `key` is equal for the same link under that label."""

    hash: str
    label: str
    key: str


class LinkList(BaseModel):
    """The links in a text, and, if any has a label, the rows that have none, other than a heading."""

    links: list[ListedLink]
    without: list[str]
    has_unused_names: bool  # Whether the links are only numbered, though lines of words stand between them


def find(data: bytes) -> LinkList | None:
    """The links of a file that is there for its links. None for any other file."""
    if len(data) > limits.MAX_LINK_LIST_BYTES:
        return None
    try:
        text = "".join(decoding.decode(io.BytesIO(data)).chunks).strip().encode(errors="replace").decode()
    except PlaygroundError:
        return None  # Opening it says why it is no text.
    if not ("#c=" in text or "#met=" in text) or _JSON.search(text):
        return None
    text = _unwrapped(text.replace("&amp;", "&"))
    hashes = LINK.findall(text)
    if sum(map(len, hashes)) <= _LEAST_SHARE * len(text):
        return None
    limits.refuse_above(len(hashes), limits.MAX_LISTED_LINKS, "links")
    limits.refuse_above(text.count("\n"), 10 * limits.MAX_LISTED_LINKS, "lines in a list of links")
    rows = _with_names_above(list(_rows(text)))
    links = [
        ListedLink(hash=each, label=label, key=blake2b(f"{label} {each}".encode(), digest_size=12).hexdigest())
        for label, found in rows
        for each in found
    ]
    if not rows[0][1] and _HEADING.search(rows[0][0]):
        rows = rows[1:]
    is_table = any(each.label for each in links)
    for number, each in enumerate(links if links[1:] else (), 1):
        each.label = each.label or f"Link {number}"
    without = [label for label, found in rows if not found]
    has_unused_names = not is_table and min(len(without), len(links)) > 1
    return LinkList(links=links, without=without if is_table else [], has_unused_names=has_unused_names)


def _with_names_above(rows: list[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    """Each link under the name above it, if the text is nothing but names that each have their links below.

    Any other line may be a signature, a greeting or somebody without a link, and then no name is used.
    """
    names = [label for label, _ in rows if label]
    if not (names[1:] and rows[0][0]) or any(label and found for label, found in rows):
        return rows
    named: list[tuple[str, list[str]]] = []
    for label, found in rows:
        if found:
            named[-1][1].extend(found)
        else:
            named.append((label, []))
    return named if all(found for _, found in named) else rows


def _unwrapped(text: str) -> str:
    """The text with plain newlines, or with none if it is a single link that an email has wrapped."""
    lines = text.splitlines()
    is_wrapped = lines[1:] and len(lines[0]) == len(lines[1]) and LINK.fullmatch("".join(lines))
    return ("" if is_wrapped else "\n").join(lines)


def _rows(text: str) -> Iterator[tuple[str, list[str]]]:
    """For each row of a table or line of a text that is not blank: the starts of its cells, and its links."""
    for _, row, cells in spreadsheet.split(io.StringIO(text), max(",;\t", key=text.count)):
        words = [" ".join(LINK.sub(" ", cell).split()).strip("<>.:,;| ") for cell in (cells or [row])[:_MOST_CELLS]]
        label = ", ".join(each[:_CELL_LENGTH] + ("…" if each[_CELL_LENGTH:] else "") for each in words if each)
        if (found := LINK.findall(row)) or label:
            yield label, found
