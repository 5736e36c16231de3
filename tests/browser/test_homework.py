"""Lessons that are handed out and handed in as links."""

import csv
import re
import textwrap

import pytest
from playwright.sync_api import expect

from playground.lessons import course
from tests.browser.solutions import SOLUTIONS


def test_homework_is_handed_in_as_a_link(visit, pocket):
    learner = visit(f"{pocket}#lesson=4")
    assert re.search("#met=(00)?&", learner.link())
    SOLUTIONS["04-thinking"](learner)
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    learner.press("Think")
    link = learner.link()
    expect(task := visit(link).page.locator("#task")).to_contain_text("Solved earlier")
    expect(task.locator(".met")).to_have_text(["✓ Select the token that does it"])
    expect(visit(link[:-5]).notices).to_contain_text("cut short")
    of_other_goals = visit(link.replace("&version=", "&version=0")).page
    expect(of_other_goals.locator("#lesson")).to_contain_text("before the lesson changed")
    of_other_goals.get_by_role("button", name="Think", exact=True).click()
    expect(of_other_goals.locator("#task .met")).to_have_count(1)
    (teacher := visit(f"{pocket}#lesson=2")).press("‹ All lessons", "Open")
    teacher.field("Text to open").fill(f"Here is my homework: {link}.\nThanks")
    teacher.press("Open the text")
    expect(teacher.page.locator("#task")).to_contain_text("Solved earlier")
    teacher.press("Think")
    expect(teacher.page.locator("#task")).to_contain_text("Solved.")
    teacher.press("‹ All lessons")
    expect(teacher.page.locator("#lesson li").first).to_be_visible()
    expect(teacher.page.get_by_label("solved")).to_have_count(0)
    teacher.press(course()["01-tokens"].title, "Open")
    expect(teacher.page.get_by_role("dialog")).to_contain_text(
        "(lesson 04-thinking, from a link that was sent with 1 of 2 met, though solved before)"
    )


def test_the_list_opens_a_lesson_afresh_after_another_persons_work(visit, pocket):
    learner = visit(f"{pocket}#lesson=4")
    SOLUTIONS["04-thinking"](learner)
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    teacher = visit(learner.link())
    expect(teacher.page.locator("#task")).to_contain_text("Solved.")
    teacher.press("‹ All lessons", course()["04-thinking"].title)
    expect(teacher.button("Think")).to_have_attribute("aria-pressed", "false")


def paste_links(person, text):
    person.press("Open")
    person.field("Text to open").fill(text)
    person.press("Open the text")


def test_a_wrapped_link_and_several_links_open(person):
    person.composer.fill("First")
    first = person.link()
    person.composer.fill("Second")
    second = person.link()
    paste_links(person, "\n".join(textwrap.wrap(first, 76, break_on_hyphens=False)))
    expect(person.composer).to_have_value("First")
    paste_links(person, f"Here they are.\n\nSo far:\nOne: {first}\nCut: {first[:-40]}\nTwo: {second}")
    expect(person.composer).to_have_value("Second")
    expect(person.notices).to_contain_text(re.compile("2 of 3 links.*Cut: This link is damaged"))


@pytest.mark.parametrize("as_file", [False, True])
def test_links_from_a_spreadsheet_are_listed_under_their_names(person, as_file):
    person.composer.fill("First")
    link = person.link()
    sheet = f'Time,Name,Link\n9:30,Row A,{link}\n9:31,"Row B",{link}\n,,{link}\n9:32,Row D,\n'
    if as_file:
        person.press("Open")
        with person.page.expect_file_chooser() as chooser:
            person.press("Choose a file…")
        chooser.value.set_files({"name": "form.csv", "mimeType": "text/csv", "buffer": sheet.encode()})
    else:
        paste_links(person, sheet)
    expect(person.notices).to_contain_text(re.compile("3 of 3 links.*No link.*9:32, Row D"))
    paste_links(person, f"{sheet}9:33,Row E,{link}")
    expect(person.notices).to_contain_text("1 of 4 links, and left 3")
    person.saved()
    person.page.reload()
    person.press("Open")
    for title in ("9:30, Row A: First", "9:31, Row B: First", "Link 3: First"):
        expect(person.page.locator(".saved")).to_contain_text(title)


def test_a_link_to_a_lesson_points_to_earlier_work_on_it(visit, pocket):
    learner = visit(link := visit(f"{pocket}#lesson=4").link())
    learner.press("Think")
    learner.saved()
    learner.page.goto(link)
    learner.press("Show that")
    expect(learner.button("Think")).to_have_attribute("aria-pressed", "true")


def test_a_link_to_a_lesson_has_its_colours(visit, pocket):
    person = visit(visit(f"{pocket}#lesson=8").link())
    expect(person.page.locator("option:checked", has_text="Colour")).to_have_text("Colour: author")


def test_back_returns_to_the_link_before_and_a_damaged_one_shows_no_marks(visit, pocket):
    learner = visit(f"{pocket}#lesson=4")
    untouched = learner.link()
    SOLUTIONS["04-thinking"](learner)
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    page = visit(learner.link()).page
    expect(pane := page.locator("#lesson")).to_contain_text("2 of 2 goals met")
    page.goto(untouched)
    expect(pane).to_contain_text("0 of 2 goals met")
    expect(page).to_have_url(f"{pocket}#lesson=04-thinking")
    page.go_back()
    expect(pane).to_contain_text("2 of 2 goals met")
    page.goto(untouched[:-9])
    expect(pane).not_to_contain_text("came in a link")


def test_a_handout_that_was_once_solved_credits_no_learner(visit, pocket):
    teacher = visit(f"{pocket}#lesson=3")
    SOLUTIONS["03-system"](teacher)
    expect(teacher.page.locator("#task")).to_contain_text("Solved.")
    teacher.field("System text").fill("You are a ____")
    expect(teacher.page.locator("#task .met")).to_have_count(1)
    learner = visit(handout := teacher.link())
    expect(learner.page.locator("#task .met")).to_have_count(1)
    assert "#met=11&" in handout and "#met=10&" in learner.link()


def test_a_handout_that_is_opened_again_points_to_the_work_on_it(visit, pocket):
    learner = visit(link := visit(f"{pocket}#lesson=4").link())
    SOLUTIONS["04-thinking"](learner)
    learner.saved()
    again = visit(link, beside=learner)
    again.press("Show that")
    expect(again.button("Think")).to_have_attribute("aria-pressed", "true")


def test_named_homework_opens_with_its_goals_and_never_as_the_teachers_own(visit, pocket):
    learner = visit(f"{pocket}#lesson=4")
    SOLUTIONS["04-thinking"](learner)
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    paste_links(teacher := visit(pocket), f"Row A {pocket}#lesson=04-thinking\nRow B {learner.link()}")
    expect(teacher.notices).to_contain_text(re.compile("1 of 2 links.*Row A: This is the address of lesson 04"))
    teacher.press("Think")
    teacher.saved()
    teacher.press("‹ All lessons", course()["04-thinking"].title)
    expect(teacher.page.locator("#task .met")).to_have_count(0)
    expect(teacher.page.locator("#lesson")).not_to_contain_text("Row B")
    teacher.press("Playground", "Open")
    teacher.page.get_by_role("button", name=re.compile("^Row B")).click()
    expect(teacher.page.locator("#lesson")).to_be_visible()
    expect(teacher.page.locator("#lesson")).to_contain_text("Row B: This work came in a link")


@pytest.mark.parametrize("reloads", [False, True])
def test_a_link_has_the_marks_of_what_was_edited_outside_the_lessons_tab(visit, pocket, reloads):
    learner = visit(f"{pocket}#lesson=3")
    learner.press("System")
    learner.field("System text").fill("You are a pirate")
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    learner.press("Playground")
    if reloads:
        learner.saved()
        learner.page.reload()
    assert "undone" not in (link := learner.link()) and "#met=11&" in link
    learner.field("System text").fill("You are a cat")
    assert "undone=1" in learner.link()
    (other := visit(f"{pocket}#lesson=3")).press("Playground", "System")
    other.field("System text").fill("You are a pirate")
    assert "#met=11&" in other.link()


def test_a_click_while_marking_meets_no_goal(visit, pocket):
    (learner := visit(f"{pocket}#lesson=4")).press("Think")
    expect(learner.page.locator("#task .met")).to_have_count(1)
    paste_links(teacher := visit(pocket), f"Row A {learner.link()}")
    expect(teacher.page.locator("#task .met")).to_have_count(1)
    with teacher.page.expect_response("**/page/progress") as checked:
        teacher.token("<|think|>").click()
    assert checked.value.json()["met"] == [True, False]
    (reader := visit(learner.link())).token("<|think|>").click()  # Without a name, it may be the learner who goes on.
    expect(reader.page.locator("#task")).to_contain_text("Solved here, but not when it was sent")


def test_the_marks_of_a_list_download_as_a_table_also_the_second_time(visit, pocket):
    (learner := visit(f"{pocket}#lesson=3")).press("System")
    learner.field("System text").fill("You are a pirate")
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    solved = learner.link()
    learner.field("System text").fill("You are a cat")
    listed = f'Zoë "Z" {solved}\n=1+1 {learner.link()}\nRow C\nRow D {solved[:-9]}'
    teacher = visit(pocket)
    for opened in (2, 0):
        paste_links(teacher, listed)
        expect(teacher.notices).to_contain_text(f"Opened {opened} of 3 links")
        with teacher.page.expect_download() as download:
            teacher.press("Download the marks")
        rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
        assert [(*row[:4], bool(row[4])) for row in rows[1:]] == [
            ('Zoë "Z"', "03-system", "2", "2", False),
            ("'=1+1", "03-system", "1", "2", True),
            ("Row D", "03-system", "", "", True),
            ("Row C", "", "", "", True),
        ]


def test_the_marks_keep_a_forms_columns_and_tell_an_earlier_version(visit, pocket):
    link = visit(f"{pocket}#lesson=3").link()
    earlier = re.sub("version=.", "version=x", link)
    paste_links(teacher := visit(pocket), f'Name,Link,Class\n"Row, A",{link},9b\nRow B,{earlier},9c')
    with teacher.page.expect_download() as download:
        teacher.press("Download the marks")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["Name"], row["Class"], bool(row["Remark"]), "Link" in row) for row in rows] == [
        ("Row, A", "9b", False, False),
        ("Row B", "9c", True, False),
    ]


def test_a_copied_link_says_its_goals_and_unclear_names_are_said_in_the_marks(visit, pocket):
    link = (learner := visit(f"{pocket}#lesson=3")).link()
    expect(learner.page.locator("#toast")).to_contain_text("with 0 of 2 goals met")
    paste_links(teacher := visit(pocket), f"From: A\nHi\n{link}\n\nA\n\nFrom: B\n\nHere {link}\n\nB")
    with teacher.page.expect_download() as download:
        teacher.press("Download the marks")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert ["unclear whose" in row["Remark"] for row in rows] == [True, True]
