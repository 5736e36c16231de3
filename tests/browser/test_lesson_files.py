"""A teacher's own lesson files, while they are being written."""

import pytest
from playwright.sync_api import expect


def test_a_lesson_whose_file_was_mended_starts_again(visit, pocket, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    lesson = """title = "Greeting"\ntext = ""\ntask = "Reword it."\nopens = '[{"role": "user", "content": "Morning"}]'
    [[goal]]\nsay = "Gone"\nlacks = "Morning"\n"""
    (tmp_path / "own.toml").write_text(lesson)
    person = visit(f"{pocket}#lesson=own")
    expect(person.page.locator("#task")).to_contain_text("Mend the file")
    (tmp_path / "own.toml").write_text(lesson.replace("[[goal]]", "[[goals]]"))
    with person.page.expect_response("**/page/progress"):
        person.reload()
    expect(person.composer).to_have_value("Morning")
    person.press("‹ All lessons")
    expect(person.page.get_by_label("solved")).to_have_count(0)


def test_two_clicks_are_two_goals_and_a_new_goal_is_not_met_yet(visit, pocket, tmp_path, monkeypatch):
    def goal(pattern, of):
        return f"[[goals]]\nsay = 'A goal'\nof = '{of}'\nhas = '{pattern}'\n"

    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    text = """title = 'Mine'\ntext = 't'\ntask = 't'\nopens = '[{"role": "user", "content": "Hi"}]'\n"""
    (file := tmp_path / "3.toml").write_text(text + goal("<bos>", "selected") + goal("<turn|>", "selected"))
    person = visit(f"{pocket}#lesson=3")
    task = person.page.locator("#task")
    person.token("<bos>").click()
    expect(task.locator(".met")).to_have_count(1)
    person.token("<turn|>").click()
    expect(task).to_contain_text("Solved.")
    file.write_text(text + goal("Hi", "prompt") + goal("banana", "prompt"))
    person.reload()
    expect(task.locator(".met")).to_have_count(1)
    expect(task).not_to_contain_text("Solved.")


def test_an_open_tab_takes_up_a_changed_goal(visit, pocket, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    text = """title = 'Mine'\ntext = 't'\ntask = 't'\nopens = '<bos>'\ngoals = [{say = 's', has = 'apple'}]"""
    (file := tmp_path / "mine.toml").write_text(text)
    person = visit(f"{pocket}#lesson=mine")
    file.write_text(text.replace("apple", "pear"))
    person.composer.fill("pear")
    expect(person.page.locator("#task")).to_contain_text("Solved.")


def test_work_outlasts_a_typo_in_its_lessons_file(visit, pocket, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    text = """title = 'Mine'\ntext = 't'\ntask = 't'\nopens = '<bos>'\ngoals = [{say = 's', has = 'apple'}]"""
    (file := tmp_path / "mine.toml").write_text(text)
    person = visit(f"{pocket}#lesson=mine")
    person.composer.fill("apple")
    for source, shown in (text.replace("Mine", "Bo's"), "Mend the file"), (text, "Solved."):
        file.write_text(source)
        person.reload()
        expect(person.page.locator("#task")).to_contain_text(shown)
        expect(person.composer).to_have_value("apple")


def test_a_lesson_that_starts_again_says_where_the_work_is(visit, pocket, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    text = """title = 'Mine'\ntext = 't'\ntask = 't'\nopens = '<bos>'\ngoals = [{say = 's', has = 'apple'}]"""
    (file := tmp_path / "mine.toml").write_text(text)
    (person := visit(pocket)).composer.fill("My own")
    person.press("Lessons", "Mine")
    expect(person.composer).to_have_value("<bos>")
    person.composer.fill("apple")
    person.saved()
    file.write_text(text.replace("<bos>", "<bos>Hi"))
    person.reload()
    expect(person.notices).to_contain_text("Your earlier work is under Open")


@pytest.mark.parametrize(("old", "new"), [("<bos>", "<bos> "), ("Mine", "Bo's")])
def test_a_link_names_its_lesson_without_marks_while_the_file_differs(visit, pocket, tmp_path, monkeypatch, old, new):
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    text = """title = 'Mine'\ntext = 't'\ntask = 't'\nopens = '<bos>'\ngoals = [{say = 's', has = 'apple'}]"""
    (file := tmp_path / "mine.toml").write_text(text)
    person = visit(f"{pocket}#lesson=mine")
    person.composer.fill("apple")
    expect(person.page.locator("#task")).to_contain_text("Solved.")
    file.write_text(text.replace(old, new))
    link = person.link()
    expect(person.toast).to_contain_text("has no ticks")
    file.write_text(text)
    teacher = visit(pocket)
    teacher.load(f"Stu {link}")
    expect(teacher.page.locator("#task")).to_contain_text("Solved.")
    teacher.press("Open")
    expect(teacher.page.locator(".saved")).to_contain_text("Stu: apple (lesson mine, from a link)")
