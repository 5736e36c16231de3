"""Links that are handed in by email or through a form."""

import csv
import io
import json

import pytest

from playground import limits
from playground.errors import LimitError
from playground.ui import link_lists

LINK = "http://127.0.0.1:7860/#met=1&c=" + "a" * 200


def labels(text, encoding="utf-8"):
    found = link_lists.find(text.encode(encoding))
    assert all(each.hash == LINK[LINK.index("#") :] for each in found.links)
    return [each.label for each in found.links], [", ".join(filter(None, each)) for each in found.without]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_tables_links_are_labelled_by_their_own_rows(delimiter, encoding):
    rows = [["Name", "Remark", "First", "Second"], ["Ä", "", LINK, LINK], ["B", 'Help, from\n"Ä" too', LINK, ""]]
    csv.writer(table := io.StringIO(), delimiter=delimiter).writerows([*rows, ["C", "x" * 60, "", ""]])
    without = [f"C, {'x' * 50}…"]
    assert labels(table.getvalue(), encoding) == (["Ä", "Ä", 'B, Help, from "Ä" too'], without)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LINK, [""]),
        (LINK.replace("&", "&amp;"), [""]),
        (f"{LINK[:76]}\n{LINK[76:152]}\n{LINK[152:228]}\n{LINK[228:]}", [""]),
        (f"{LINK}\n{LINK}", ["Link 1", "Link 2"]),
        (f"One: <{LINK}>\n{LINK}", ["One", "Link 2"]),
        (f"A\n{LINK}\n\nB:\n\n{LINK}", ["A", "B"]),
        (f"Hello\n{LINK}\nA\n{LINK}\nB", ["Link 1", "Link 2"]),
        (f"{LINK}\nA\n{LINK}\nB", ["Link 1", "Link 2"]),
        (f'"A {LINK}\nB {LINK}', ['"A', "B"]),
    ],
)
def test_an_emails_links_are_labelled_by_the_words_on_their_own_lines(text, expected):
    assert labels(text) == (expected, [])


@pytest.mark.parametrize("text", [json.dumps([{"role": "user", "content": LINK}]), "A long log\n" * 900 + LINK, "#c="])
def test_a_text_that_only_mentions_a_link_is_no_list(text):
    assert link_lists.find(text.encode()) is None


def test_too_many_links_are_refused():
    with pytest.raises(LimitError, match="links"):
        link_lists.find(f"{LINK}\n".encode() * (limits.MAX_LISTED_LINKS + 1))


def test_names_above_links_are_used_only_if_each_has_some():
    assert labels(f"A\n{LINK}\n{LINK}\nB\nC\n{LINK}") == (["Link 1", "Link 2", "Link 3"], [])
    assert labels(f"A\n{LINK}\n{LINK}\nB\n{LINK}") == (["A", "A", "B"], [])
    texts = f"A\n{LINK}\nB\n{LINK}\nC", f"Hello\n{LINK}\n{LINK}", f"A\n{LINK}\nB\n{LINK}"
    assert [link_lists.find(each.encode()).unclear_at for each in texts] == ["C", None, None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Hello,\n\nA\n{LINK}\n{LINK}\n\nB\n(ill)\n\nC\n{LINK}", (["A", "A", "C"], ["Hello", "B, (ill)"])),
        (f"Mine\n{LINK}\nA\n\nFrom B\nLate\n{LINK}", (["Mine, A", "From B, Late"], [])),
        (f"{LINK}\nA\n\n{LINK}\nB", (["A", "B"], [])),
        (f"Hello\n{LINK}\n\nYours\nA", ([""], [])),
        (f"A\nOne: {LINK}\nTwo: {LINK}\n\nB\nOne: {LINK}\n\nC", (["A, One", "A, Two", "B, One"], ["C"])),
        (f"A\nB: {LINK}\nC: {LINK}", (["B", "C"], ["A"])),
        (f"A\n\n{LINK}\n\nB\n\nC\n{LINK}", (["Link 1", "Link 2"], [])),
    ],
)
def test_links_in_paragraphs_get_all_the_words_of_theirs(text, expected):
    assert labels(text) == expected


def test_a_link_knows_its_column_where_a_table_has_links_in_several():
    tables = f"Name,One,Two\nA,{LINK},{LINK}\nB,,done: {LINK}", f"Name,Link\nA,{LINK}\nB,{LINK}"
    found = [[link.column for link in link_lists.find(each.encode()).links] for each in tables]
    assert found == [["One", "Two", "Two"], ["", ""]]
    assert labels(tables[0])[0] == ["A", "A", "B"]


@pytest.mark.parametrize("length", [170, 200, 230])
def test_a_link_that_an_email_wrapped_is_whole_again_and_takes_no_name_along(length):
    link = "http://localhost/#c=".ljust(length + 76, "x")
    wrapped = "\n".join(link[start : start + 76] for start in range(0, len(link), 76))
    found = link_lists.find(f"Ann\n{wrapped}\nBen\n{wrapped}".encode())
    assert [(each.label, each.hash) for each in found.links] == [(name, link[17:]) for name in ("Ann", "Ben")]


def test_a_table_may_be_in_markdown():
    found = link_lists.find(f"| Name | Link |\n|:--|---|\n| Ana | []({LINK}) |\n| Ben | {LINK} |\n| Cy | |".encode())
    assert [each.label for each in found.links] == ["Ana", "Ben"] and ["".join(each) for each in found.without] == [
        "Cy"
    ]
