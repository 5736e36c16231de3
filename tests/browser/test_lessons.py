"""Each lesson, solved as a learner would."""

import re

import pytest
from playwright.sync_api import expect

from playground.lessons import course
from tests import reference

PORTED = "<bos><|turn>system\nBe kind.<turn|>\n<|turn>user\nHello.<turn|>\n<|turn>model\n"
SOLUTIONS = {
    "01-tokens": lambda p: [p.composer.fill("Hello, 2026."), p.token("6").click()],
    "02-turns": lambda p: p.press("Start with one <bos>", "Open a model turn"),
    "03-system": lambda p: [p.press("System"), p.field("System text").fill("You are a pirate.")],
    "04-thinking": lambda p: [p.press("Think"), p.token("<|think|>").click()],
    "05-old-thoughts": lambda p: p.composer.fill("Thanks."),
    "06-low": lambda p: [p.press("Low"), p.composer.fill("Summary: it was 42.\n\nWhat is 42 + 9?")],
    "07-declaring": lambda p: [p.press("Rewrite the schema"), p.token('<|"|>').first.click()],
    "08-cycle": lambda p: p.field("Result").fill('{"sky": "rain", "temperature": 9}'),
    "09-forgery": lambda p: p.press("Keep as plain text"),
    "10-images": lambda p: p.field("Image budget").select_option("140"),
    "11-audio": lambda p: [
        p.menu("Trim"),
        p.field("To (seconds)").fill("1"),
        p.press("Keep this part"),
        p.menu("Transcribe", "Fill in the transcription prompt"),
    ],
    "12-gemma-3": lambda p: p.composer.fill(PORTED),
    "13-training": lambda p: p.field("Role").nth(1).select_option("assistant"),
}


@pytest.mark.parametrize("server", ["pocket", "url"])
def test_every_lesson_starts_unsolved_and_can_be_solved(visit, server, request):
    person, lessons = visit(request.getfixturevalue(server)), course()
    pane, task = person.page.locator("#lesson"), person.page.locator("#task")
    person.press("Lessons")
    button = "Tokens and IDs"
    for name, lesson in lessons.items():
        with person.page.expect_response("**/page/progress") as checked:
            person.press(button)
        assert not all(checked.value.json()["met"]), name
        expect(pane).to_contain_text(lesson.title)
        expect(pane.locator(".warning")).to_have_count(int(bool(lesson.toy) and server == "pocket"))
        lit = checked.value.json()["lit"]
        SOLUTIONS[name](person)
        expect(task, name).to_contain_text("Solved.")
        if not lit:
            expect(person.page.locator(".token.lit").first, name).to_be_visible()
        button = "Next lesson"
    assert list(SOLUTIONS) == list(lessons)


def test_the_reference_has_the_checkpoints_ids(person):
    person.press("Lessons", "Control tokens")
    rows = person.page.locator("dialog tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(c => c.textContent))"
    )
    tokenizer = reference.tokenizer()
    assert len(rows) == 25 and all(tokenizer.convert_tokens_to_ids(text) == int(id) for text, id, _ in rows[1:])


def test_undo_does_not_solve_an_untouched_lesson(person):
    task = person.page.locator("#task")
    person.press("Lessons", course()["03-system"].title, "Next lesson")
    expect(person.page.locator("#lesson h2")).to_contain_text(course()["04-thinking"].title)
    SOLUTIONS["04-thinking"](person)
    expect(task).to_contain_text("Solved.")
    person.press("Undo", "Undo")
    expect(task).to_have_text(re.compile(f"^{re.escape(course()['03-system'].task)}"))
