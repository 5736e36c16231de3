"""Each lesson, solved as a learner would."""

import re
import textwrap
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from playground.lessons import course
from playground.ui.lessons import Course
from tests import reference
from tests.browser.test_why import drag_over
from tests.serving import eventually

PORTED = "<bos><|turn>system\nBe kind.<turn|>\n<|turn>user\nHello.<turn|>\n<|turn>model\n"
SOLUTIONS = {
    "01-tokens": lambda p: [p.composer.fill("Hello, 2026."), p.token("6").click()],
    "02-turns": lambda p: p.press("Start with one <bos>", "Open a model turn"),
    "03-system": lambda p: [p.press("System"), p.page.keyboard.type("You are a pirate.")],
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
        p.menu("Attach", "Fill in the transcription prompt"),
    ],
    "12-gemma-3": lambda p: p.composer.fill(PORTED),
    "13-training": lambda p: p.field("Role").nth(1).select_option("assistant"),
    "14-why": lambda p: p.field("Thought").fill("This is a small sum. Tens first, then ones."),
    "15-experiments": lambda p: [
        p.press("Think", "+ model message"),
        p.field("Model text").fill("42"),
        p.page.get_by_title("Add to this message").last.click(),
        p.press("Thought"),
        p.field("Thought").fill("Add them."),
    ],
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


def rows_in_sight(page):
    return page.locator("#tokens").evaluate(
        """tokens => {
            const box = tokens.getBoundingClientRect(), rows = [...tokens.querySelectorAll(".row .token:first-child")];
            const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
            return rows.map(row => row.getBoundingClientRect()).filter(r => r.top >= top && r.bottom <= bottom).length;
        }"""
    )


def test_large_type_shows_larger_tokens_and_more_of_them(visit, pocket):
    person = visit(f"{pocket}#lesson=8", viewport={"width": 1280, "height": 720})
    expect(person.page.locator(".token.lit").first).to_be_visible()
    rows, height = rows_in_sight(person.page), person.tokens.first.bounding_box()["height"]
    person.press("Large type")
    person.reload()
    expect(person.page.locator(".token.lit").first).to_be_visible()
    assert rows_in_sight(person.page) > rows
    assert person.tokens.first.bounding_box()["height"] > 1.3 * height
    SOLUTIONS["08-cycle"](person)
    expect(person.page.locator("#task")).to_contain_text("Solved.")


def test_on_a_phone_the_task_stays_in_sight_of_the_tokens(visit, pocket):
    person = visit(f"{pocket}#lesson=1", viewport={"width": 390, "height": 760})
    SOLUTIONS["01-tokens"](person)
    expect(person.page.locator("#task")).to_contain_text("Solved.")
    expect(person.page.locator("#task")).to_be_in_viewport(ratio=1)
    expect(person.token("6")).to_be_in_viewport(ratio=1)


def test_a_lesson_in_another_sites_frame(chromium, pocket, tmp_path):
    (tmp_path / "index.html").write_text(f'<iframe src="{pocket}?embed#lesson=8" width="720" height="520"></iframe>')
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as blog,
        chromium.new_context() as context,
    ):
        threading.Thread(target=blog.serve_forever, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://localhost:{blog.server_port}")  # To a browser, another site than 127.0.0.1
        frame = page.frames[1]
        expect(frame.locator(".token.lit").first).to_be_in_viewport()
        assert rows_in_sight(frame) >= 8
        expect(frame.locator("#task")).not_to_be_in_viewport()  # It would cover the lesson's text.
        frame.get_by_label("Result", exact=True).fill('{"sky": "rain", "temperature": 9}')
        expect(frame.locator("#task")).to_contain_text("Solved.")
        expect(frame.locator("#task")).to_be_in_viewport(ratio=0.9)
        with context.expect_page() as opened:
            frame.get_by_role("button", name="Open in the playground").click()
        expect(opened.value.get_by_label("Result", exact=True)).to_have_value(re.compile("rain"))
        expect(opened.value.locator("#lesson h2")).to_contain_text(course()["08-cycle"].title)
        blog.shutdown()


@pytest.mark.parametrize(("view", "width", "height"), [("large", 1280, 720), ("embed", 720, 520), ("", 390, 760)])
def test_why_can_be_asked_in_the_compact_views(visit, pocket, view, width, height):
    person = visit(f"{pocket}?{view}#lesson=14", viewport={"width": width, "height": height})
    person.page.locator("#ask-why").click()
    expect(person.page.locator("#parts li").first).to_be_in_viewport()


@pytest.mark.parametrize(("view", "width", "height"), [("large", 1024, 768), ("embed", 720, 520)])
def test_a_compact_view_leads_to_the_task(visit, pocket, view, width, height):
    person = visit(f"{pocket}?{view}#lesson=8", viewport={"width": width, "height": height})
    person.press("To the task ↓")
    expect(person.page.locator("#task")).to_be_in_viewport(ratio=0.9)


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
    expect(teacher.page.get_by_role("dialog")).to_contain_text("(lesson 04-thinking, from a link, once solved)")


def test_back_from_the_first_lesson_shows_the_list(person):
    person.press("Lessons", course()["01-tokens"].title)
    expect(person.page).to_have_url(re.compile("01-tokens$"))
    person.page.go_back()
    expect(person.page.locator("#lesson h2")).to_have_text("Lessons")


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


def test_links_from_a_spreadsheet_are_listed_under_their_names(person):
    person.composer.fill("First")
    link = person.link()
    paste_links(person, f'Time,Name,Link\n9:30,Row A,{link}\n9:31,"Row B",{link}\n,,{link}')
    expect(person.notices).to_contain_text("3 of 3 links")
    person.saved()
    person.page.reload()
    person.press("Open")
    for title in ("9:30 Row A: First", "9:31 Row B: First", "Link 3: First"):
        expect(person.page.locator(".saved")).to_contain_text(title)


def test_a_link_to_a_lesson_points_to_earlier_work_on_it(visit, pocket):
    learner = visit(link := visit(f"{pocket}#lesson=4").link())
    learner.press("Think")
    learner.saved()
    learner.page.goto(link)
    learner.press("Show that")
    expect(learner.button("Think")).to_have_attribute("aria-pressed", "true")


def test_a_goal_about_the_selection_stays_met_after_a_reload(visit, pocket):
    person = visit(f"{pocket}#lesson=7")
    person.token('<|"|>').first.click()
    expect(task := person.page.locator("#task")).to_contain_text("✓")
    person.reload()
    expect(task).to_contain_text("✓")
    expect(task).not_to_contain_text("Solved")


def test_large_type_from_the_address_stays_on_in_another_tab(visit, pocket):
    other = visit(pocket, beside=visit(f"{pocket}?large"))
    expect(other.page.locator("html.large")).to_have_count(1)


def test_a_link_to_a_lesson_has_its_colours(visit, pocket):
    person = visit(visit(f"{pocket}#lesson=8").link())
    expect(person.page.locator("option:checked", has_text="Colour")).to_have_text("Colour: author")


def test_the_selection_never_passes_to_another_token(visit, pocket):
    person = visit(f"{pocket}#lesson=4")
    person.token("What").click()
    expect(person.details).to_contain_text("has ID")
    person.press("Think")
    expect(person.details).to_contain_text("Select one")


def test_back_returns_to_the_link_before_and_a_damaged_one_shows_no_marks(visit, pocket):
    learner = visit(f"{pocket}#lesson=4")
    untouched = learner.link()
    SOLUTIONS["04-thinking"](learner)
    expect(learner.page.locator("#task")).to_contain_text("Solved.")
    page = visit(learner.link()).page
    expect(pane := page.locator("#lesson")).to_contain_text("had solved the lesson")
    page.goto(untouched)
    expect(pane).to_contain_text("0 of 2 goals met")
    expect(page).to_have_url(f"{pocket}#lesson=04-thinking")
    page.go_back()
    expect(pane).to_contain_text("had solved the lesson")
    page.goto(untouched[:-9])
    expect(pane).not_to_contain_text("came in a link")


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


def test_a_handout_that_was_once_solved_credits_no_learner(visit, pocket):
    teacher = visit(f"{pocket}#lesson=3")
    SOLUTIONS["03-system"](teacher)
    expect(teacher.page.locator("#task")).to_contain_text("Solved.")
    teacher.field("System text").fill("You are a ____")
    expect(teacher.page.locator("#task .met")).to_have_count(1)
    learner = visit(handout := teacher.link())
    expect(learner.page.locator("#task .met")).to_have_count(1)
    assert "#met=11&" in handout and "#met=10&" in learner.link()


def test_removing_the_part_that_why_names_solves_its_lesson(visit, pocket):
    page = visit(f"{pocket}#lesson=14").page
    answer = page.get_by_test_id("answer")
    expect(answer).to_contain_text("43")
    drag_over(page, answer, "43")
    page.locator("#ask-why").click()
    line = page.locator("#parts li", has_text="17 + 20", has_not_text="All of the thought")
    line.get_by_role("button", name="Remove and run").click()
    expect(page.locator("#task")).to_contain_text("Solved.")
