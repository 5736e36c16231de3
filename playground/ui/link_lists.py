"""Finding the playground's own links in an email or a spreadsheet, as when homework is handed in."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from itertools import chain, groupby, pairwise, repeat
from typing import NamedTuple

from pydantic import BaseModel

from playground import limits
from playground.errors import PlaygroundError
from playground.reading import decoding
from playground.reading.datasets import spreadsheet
from playground.reading.links import LINK

_JSON = re.compile(r"""[{\[]\s*+["']""")
_HEADING = re.compile(r"(?i)\b(?:name|link|timestamp|email)\b")
# Long lines of nothing but a link's characters, and perhaps a short one
_WRAPPED = re.compile(r"(?m)(?<=\S)((?:\n[\w.%&=+*-]{40,}+$){2,}+)(\n[\w.%&=+*-]++$)?")
_MARKDOWN_RULE = re.compile(r"(?m)^(?=.*\|)(?=.*---)[ |:-]++\n")  # Under a table's heading
_MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]*+)\]\((https?://[^()\s]++)\)")
_LEAST_SHARE = 0.05  # Links are long, so in a list they outweigh even many rows without one.
_CELL_LENGTH, _MOST_CELLS = 50, 20


class ListedLink(BaseModel):
    """A link's fragment. Its `label` is the rest of its row, and `key` is equal for the same link under that label."""

    hash: str
    label: str
    cells: list[str]  # The label by its columns
    column: str = ""  # The name of the one that it stands in, if a table has links in several
    key: str


class LinkList(BaseModel):
    """The links in a text, and, if any has a label, the cells of each row that has none."""

    links: list[ListedLink]
    without: list[list[str]]
    heading: list[str]  # The names of the columns, if the first row has them
    # If links are only numbered, though lines of words stand between them: the first such line with no link below
    unclear_at: str | None


class _Line(NamedTuple):
    """A row of a table or a line of a text: the starts of its cells without their links, and those links."""

    cells: list[str]
    links: list[str]
    places: Sequence[int] = ()  # In a table, the index of each link's cell

    @property
    def label(self) -> str:
        return ", ".join(filter(None, self.cells))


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
    lines = [each for each in _with_labels_beside(list(_lines(text))) if each.label or each.links]
    heading = lines.pop(0).cells if not lines[0].links and _HEADING.search(lines[0].label) else []
    columns = {place: "".join(heading[place : place + 1]) for line in lines for place in line.places}
    has_several = bool(heading) and len(columns) > 1
    links = [
        ListedLink(
            hash=each,
            label=line.label,
            cells=line.cells,
            column=columns.get(place, "") if has_several else "",
            key=_key(line.label, each),
        )
        for line in (map(partial(_without_cells, columns), lines) if has_several else lines)
        for each, place in zip(line.links, chain(line.places, repeat(-1)), strict=False)
    ]
    is_table, has_unlabelled = any(each.label for each in links), not all(each.label for each in links)
    for number, each in enumerate(links if links[1:] else (), 1):
        each.label = each.label or f"Link {number}"
    without = [line.cells for line in lines if not line.links]
    alone = (line.label for line, below in pairwise([*lines, _Line([], [])]) if not (line.links or below.links))
    unclear_at = next(alone, "") if has_unlabelled and min(len(without), len(links)) > 1 else None
    without = without if is_table and unclear_at is None else []  # Otherwise such a line may be a signature.
    return LinkList(links=links, without=without, heading=heading, unclear_at=unclear_at)


def _without_cells(places: Collection[int], line: _Line) -> _Line:
    """The line without the words at these places, which are each about one link. They stay if it has no others."""
    others = line._replace(cells=["" if place in places else cell for place, cell in enumerate(line.cells)])
    return others if others.label else line


def _key(label: str, link: str) -> str:
    return blake2b(f"{label} {link}".encode(), digest_size=12).hexdigest()


def _with_labels_beside(lines: list[_Line]) -> list[_Line]:
    """The lines with each link under its neighbours' words too, where it is plain that those are about it."""
    if any(each.label and each.links for each in lines):
        return _by_first_lines(lines) or lines
    return _by_names_above(lines) or _by_paragraphs(lines) or lines


def _by_names_above(lines: list[_Line]) -> list[_Line] | None:
    """For a text that is nothing but names that each have their links below."""
    named: list[_Line] = []
    for line in lines:
        if line.label or not named:
            named.append(_Line(line.cells, []))
        named[-1].links.extend(line.links)
    return named if named[1:] and all(each.label and each.links for each in named) else None


def _by_paragraphs(lines: list[_Line]) -> list[_Line] | None:
    """For a text whose links each stand among words in a paragraph. A name may be any of those, so all are kept."""
    joined = []
    for paragraph in _paragraphs(lines):
        runs = [has_links for has_links, _ in groupby(paragraph, lambda each: bool(each.links))]
        if runs.count(True) > 1 or all(runs):
            return None
        words = [each.label for each in paragraph[:_MOST_CELLS] if each.label]
        joined.append(_Line(words, [link for each in paragraph for link in each.links]))
    return joined if sum(bool(each.links) for each in joined) > 1 else None


def _by_first_lines(lines: list[_Line]) -> list[_Line] | None:
    """For links with words of their own, in paragraphs that each begin with a line of words, such as a name."""
    paragraphs = _paragraphs(lines)
    with_links = [each for each in paragraphs if any(line.links for line in each)]
    if len(with_links) < 2 or any(each[0].links for each in with_links):
        return None
    named = []
    for first, *rest in paragraphs:
        has_links = any(each.links for each in rest)
        named += [_Line([first.label, *each.cells], each.links) for each in rest] if has_links else [first, *rest]
    return named


def _paragraphs(lines: list[_Line]) -> list[list[_Line]]:
    return [list(group) for is_text, group in groupby(lines, lambda each: bool(each.label or each.links)) if is_text]


def _unwrapped(text: str) -> str:
    """The text with plain newlines, and with each link on one line again where an email has wrapped it."""

    def joined(found: re.Match[str]) -> str:
        long_lines, tail = found[1].split(), found[2] or ""
        has_ended = len(long_lines[-1]) < len(long_lines[0])  # Then what follows may be a name.
        return "".join(long_lines) + (tail if has_ended else tail.strip())

    return _WRAPPED.sub(joined, "\n".join(text.splitlines()))


def _lines(text: str) -> Iterator[_Line]:
    text, rules = _MARKDOWN_RULE.subn("", _MARKDOWN_LINK.sub(r"\1 \2", text))
    for _, row, cells in spreadsheet.split(io.StringIO(text), "|" if rules else max(",;\t", key=text.count)):
        words = [" ".join(LINK.sub(" ", cell).split()).strip("<>.:,;| ") for cell in (cells or [row])[:_MOST_CELLS]]
        starts = [each[:_CELL_LENGTH] + ("…" if each[_CELL_LENGTH:] else "") for each in words]
        yield _Line(starts, LINK.findall(row), [n for n, cell in enumerate(cells or ()) for _ in LINK.finditer(cell)])
