"""Each lesson, solved as a learner would."""

import re

import pytest
from playwright.sync_api import expect

from playground.lessons import course
from playground.ui.lessons import Course
from tests import reference
from tests.browser.solutions import SOLUTIONS
from tests.browser.test_why import drag_over
from tests.serving import eventually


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
        if lesson.lights and not lit:
            expect(person.page.locator(".token.lit").first, name).to_be_visible()
        button = "Next lesson"
    assert list(SOLUTIONS) == list(lessons)


def test_a_lessons_lights_stay_on_in_the_run(visit, pocket):
    person = visit(f"{pocket}#lesson=1")
    expect(person.page.locator(".token.lit")).to_have_count(1)
    person.run()
    expect(person.page.get_by_text("generated from here")).to_be_visible()
    expect(person.page.locator(".token.lit")).to_contain_text(["<bos>"])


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


def test_a_lessons_address_its_tick_and_the_ending(visit, pocket):
    person = visit(f"{pocket}#lesson=13")
    page, pane, task = person.page, person.page.locator("#lesson"), person.page.locator("#task")
    expect(page).to_have_url(f"{pocket}#lesson=13-training")
    SOLUTIONS["13-training"](person)
    expect(task).to_contain_text("Solved.")
    person.reload()
    expect(task).to_contain_text("Solved.")
    page.goto(f"{pocket}#lesson={len(course())}")
    person.press("Finish")
    expect(pane.locator("li")).to_have_count(len(course()) - 1)
    person.press(course()["03-system"].title)
    expect(page).to_have_url(f"{pocket}#lesson=03-system")
    page.goto(f"{pocket}#lesson=nothing")
    expect(person.notices).to_contain_text("There is no lesson nothing")
    expect(pane.locator("li", has=page.get_by_label("solved"))).to_have_text([f"{course()['13-training'].title}✓"])
    versions = [each.version for each in Course(**page.request.post(f"{pocket}page/lessons", data={}).json()).lessons]
    page.evaluate("versions => localStorage.solved = JSON.stringify(versions)", dict.fromkeys(versions, ""))
    person.press([*course().values()][-1].title, "Finish")
    expect(pane).to_contain_text("You have solved all")
    person.press("Start a conversation")
    expect(page).to_have_url(pocket)


def test_back_returns_to_the_work_on_the_lesson_before(visit, pocket):
    person = visit(f"{pocket}#lesson=1")
    expect(person.page.locator("#task")).to_be_visible()
    person.composer.fill("My own words")
    person.press("Next lesson")
    expect(person.page).to_have_url(re.compile("02-turns$"))
    person.page.go_back()
    expect(person.page.locator("#lesson h2")).to_contain_text(course()["01-tokens"].title)
    expect(person.composer).to_have_value("My own words")
    person.press("Start again")
    expect(person.composer).not_to_have_value("My own words")


def test_lessons_that_were_only_read_do_not_bury_saved_work(person):
    person.composer.fill("My own question")
    person.press("Lessons", course()["01-tokens"].title)
    for lesson in [*course().values()][1:4]:
        person.press("Next lesson")
        expect(person.page.locator("#lesson h2")).to_contain_text(lesson.title)
    saved = "import('./static/autosave.js').then(async ({library}) => (await library.list()).map(each => each.lesson))"
    eventually(lambda: [each for each in person.page.evaluate(saved) if each] == ["04-thinking"])
    person.press("Playground", "Back to my own")
    expect(person.composer).to_have_value("My own question")


def test_a_lessons_colouring_ends_with_the_return_to_ones_own_conversation(person):
    person.composer.fill("My own question")
    person.press("Lessons", course()["13-training"].title)
    expect(colour := person.page.locator("#stream-head select")).to_have_value("training")
    person.press("Playground", "Back to my own")
    expect(colour).to_have_value("part")


def test_a_lesson_that_was_started_again_stays_so_after_a_visit_to_another(visit, pocket):
    (person := visit(f"{pocket}#lesson=1")).composer.fill("My own words")
    person.press("Start again")
    expect(person.composer).to_have_value("Hello.")
    person.press("Next lesson")
    expect(person.page.locator("#lesson h2")).to_contain_text("2.")
    person.press("‹ All lessons", course()["01-tokens"].title)
    expect(person.page.locator("#lesson h2")).to_contain_text("1.")
    expect(person.composer).to_have_value("Hello.")


def test_back_to_my_own_is_to_the_latest_also_from_the_same_lesson(person):
    for text in "first", "second":
        person.composer.fill(text)
        person.page.evaluate("location.hash = 'lesson=1'")
        expect(person.composer).to_have_value(re.compile("^Hello"))
        person.composer.fill("Hello there")
        person.press("Playground", "Back to my own")
        expect(person.composer).to_have_value(text)
        person.press("New")
        expect(person.composer).to_have_value("")


def test_back_from_the_first_lesson_shows_the_list(person):
    person.press("Lessons", course()["01-tokens"].title)
    expect(person.page).to_have_url(re.compile("01-tokens$"))
    person.page.go_back()
    expect(person.page.locator("#lesson h2")).to_have_text("Lessons")


def test_a_goal_about_the_selection_stays_met_after_a_reload(visit, pocket):
    person = visit(f"{pocket}#lesson=7")
    person.token('<|"|>').first.click()
    expect(task := person.page.locator("#task")).to_contain_text("✓")
    person.reload()
    expect(task).to_contain_text("✓")
    expect(task).not_to_contain_text("Solved")


def test_the_selection_never_passes_to_another_token(visit, pocket):
    person = visit(f"{pocket}#lesson=4")
    person.token("What").click()
    expect(person.details).to_contain_text("has ID")
    person.press("Think")
    expect(person.details).to_contain_text("Select one")


def test_a_lesson_goes_on_from_the_work_that_undo_brought_back(visit, pocket):
    person = visit(f"{pocket}#lesson=5")
    person.composer.fill("Mine")
    person.press("Start again")
    expect(person.composer).to_have_value("")
    person.press("Undo", "Next lesson")
    expect(person.page.locator("#task")).to_contain_text(course()["06-low"].task)
    person.press("‹ All lessons", course()["05-old-thoughts"].title)
    expect(person.composer).to_have_value("Mine")


def test_a_class_is_served_from_a_folder_whose_path_it_never_sees(visit, url, model):
    learner = visit(f"{url}#lesson=3", extra_http_headers={"Via": "a proxy"})
    SOLUTIONS["03-system"](learner)
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    model.say("Ahoy.<turn|>")
    learner.run()
    expect(learner.answer).to_have_text("Ahoy.")
    assert str(reference.CACHE) not in learner.page.content()


def test_start_again_twice_is_undone_once(visit, pocket):
    person = visit(f"{pocket}#lesson=5")
    person.composer.fill("My own words")
    for _ in range(2):
        person.press("Start again")
        expect(person.composer).to_have_value("")
        person.saved()
    person.press("Undo")
    expect(person.composer).to_have_value("My own words")


@pytest.mark.parametrize("name", [name for name in SOLUTIONS if name[:2] in "03 04 06 07 08 09 10 11 12"])
def test_a_run_does_not_unsolve_a_lesson(visit, pocket, name):
    person = visit(f"{pocket}#lesson={name}")
    SOLUTIONS[name](person)
    expect(person.page.locator("#task")).to_contain_text("Solved.")
    person.run()
    person.reload()
    expect(person.page.locator("#task")).to_contain_text("Solved.")


def test_a_transcription_prompt_in_another_message_than_the_clip_solves_nothing(visit, pocket):
    person = visit(f"{pocket}#lesson=11")
    person.run()
    SOLUTIONS["11-audio"](person)
    person.settle()
    expect(person.page.locator("#task .met")).to_have_count(1)


def test_a_text_that_the_transcription_prompt_replaces_outlasts_a_reload(visit, pocket):
    person = visit(f"{pocket}#lesson=11")
    person.composer.fill("My own notes")
    person.menu("Attach", "Fill in the transcription prompt")
    expect(person.composer).to_have_value(re.compile("^Transcribe"))
    person.reload()
    person.press("Open")
    expect(person.page.get_by_role("dialog")).to_contain_text("My own notes")


def test_a_reply_says_that_it_was_made_without_thinking(visit, pocket):
    person = visit(f"{pocket}#lesson=4")
    person.run()
    expect(person.page.locator("#made-with")).to_have_text("")
    person.press("Think")
    expect(person.page.locator("#made-with")).to_have_text("made with thinking off")


def test_removing_the_part_that_why_names_solves_its_lesson(visit, pocket):
    page = visit(f"{pocket}#lesson=14").page
    answer = page.get_by_test_id("answer")
    expect(answer).to_contain_text("43")
    drag_over(page, answer, "43")
    page.locator("#ask-why").click()
    line = page.locator("#parts li", has_text="17 + 20", has_not_text="All of the thought")
    line.get_by_role("button", name="Remove and run").click()
    expect(page.locator("#task")).to_contain_text("Solved.")
