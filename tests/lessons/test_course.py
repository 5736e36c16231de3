import re

from playground.checkpoint import POCKET, load
from playground.lessons import course
from playground.prompt import render
from tests import reference


def test_the_two_formats_in_the_lesson_are_what_googles_templates_write():
    said = {"messages": [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hello."}]}
    lesson = course()["12-gemma-3"]
    official = [reference.apply(said, name, tokenize=False) for name in ("gemma3", "gemma4_v5")]
    assert re.findall(r"(?s)```text\n(.*?)```", lesson.text) == official
    assert lesson.open().document.prompt == official[0]


def test_a_teacher_adds_a_lesson_by_adding_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    file = tmp_path / "mine.toml"
    file.write_text("title = 'Mine'\ntext = 't'\nopens = '<bos>'\ntask = 't'\ngoals = [{say = 's', has = 'x'}]")
    assert list(course().values())[-1].title == "Mine"
    file.write_text(file.read_text().replace("'x'", "'('"))
    *built_in, broken = course().values()
    assert len(built_in) == 15 and broken.title == "mine.toml cannot be read" and "goals.0.has" in broken.text
    assert not broken.goals[0].met(render(broken.open().document, load(POCKET)), None)
