import re

import pytest

import playground
from playground.checkpoint import POCKET, load
from playground.lessons import course
from playground.lessons.lesson import Goal, Lesson
from playground.prompt import render
from playground.syntax import CONTROLS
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
    assert len(built_in) == 15 and broken.title == "mine.toml cannot be read"
    assert "`goals`, number 1, `has`" in broken.text
    assert not broken.goals[0].met(render(broken.open().document, load(POCKET)), None)
    file.write_text(file.read_text().replace("'('", "'x'").replace("<bos>", '[{"role": "user",}]'))
    assert course()["mine"].text.startswith("At `opens`: Line 1")


def chat(*texts, **switches):
    """Each text is `role: words`."""
    return {"messages": [dict(zip(("role", "content"), each.split(": ", 1), strict=True)) for each in texts]} | switches


def with_result(response):
    document = course()["08-cycle"].open().document.model_dump(exclude_none=True)
    document["messages"][-1]["tool_responses"] = [{"name": "get_weather", "response": response}]
    return document


ASKED = "<bos><|turn>user\nWhat is 8 + 5?<turn|>\n<|turn>model\n"
PORTED = "<bos><|turn>system\nBe kind.<turn|>\n<|turn>user\nHello.<turn|>\n<|turn>model\n"


@pytest.mark.parametrize(
    ("lesson", "answer", "met"),
    [
        ("02-turns", ASKED, [True, True, True, True]),
        ("02-turns", "<bos><|turn>model\n", [True, True, False, True]),
        ("02-turns", ASKED.replace("What", "<bos>What"), [False, True, False, False]),
        ("02-turns", ASKED.replace("<turn|>\n", "<turn|>"), [True, True, True, False]),
        ("02-turns", f"{ASKED}<turn|>\n<|turn>model\n", [True, False, True, True]),
        *(("02-turns", ASKED.replace("8 + 5", sum), [True, True, False, True]) for sum in ("18 + 5", "8 + 55")),
        ("02-turns", ASKED.replace("What", "\nWhat"), [True, True, False, True]),
        ("02-turns", ASKED.replace("?", "? "), [True, True, False, True]),
        ("02-turns", ASKED.rstrip(), [True, False, True, False]),
        ("03-system", chat("system: You are a <b>Pirate</b>.", "user: Hi", enable_thinking=True), [True, True]),
        ("03-system", chat("system: Be kind.", "user: You are a pirate."), [True, False]),
        ("06-low", chat("system: Keep it short.\nSummary: 42", "user: Hi", enable_thinking=True), [True, True]),
        *(
            ("14-why", [{"role": "user", "content": "?"}, {"role": "assistant", "reasoning": kept}], [is_met])
            for kept, is_met in [("This is a small sum. Tens first, then ones.", True), ("This is a small sum.", False)]
        ),
        ("06-low", chat("user: Summary", enable_thinking=True), [False, False]),
        ("06-low", chat("user: I want no summary.", enable_thinking=True), [False, False]),
        ("08-cycle", with_result({"sky": {"now": "rain"}, "temperature": -2.5}), [True]),
        ("08-cycle", with_result({"source": "sample data", "temperature": 18}), [False]),
        ("08-cycle", with_result({"temperature": "9"}), [False]),
        ("08-cycle", with_result("{sky:rain,temperature:9}"), [False]),
        ("12-gemma-3", PORTED, [True, True, True]),
        ("12-gemma-3", PORTED.replace("kind.<turn|>", "kind."), [True, False, True]),
        *(("12-gemma-3", PORTED + end, [True, True, False]) for end in ("\n", "<turn|>", "<bos>", "<|turn>model\n")),
        ("15-experiments", chat("user: Is it 42?", "assistant: It is 142."), [False, False]),
    ],
)
def test_a_goal_is_met_by_what_it_asks_for_and_by_nothing_less(lesson, answer, met):
    prompt = playground.render(answer, model="pocket")
    assert [goal.met(prompt, None) for goal in course()[lesson].goals] == met


def test_a_large_model_may_have_its_empty_thought():
    prompt = playground.render(ASKED + "<|channel>thought\n<channel|>", model=str(reference.folder("gemma4_v10")))
    assert all(goal.met(prompt, None) for goal in course()["02-turns"].goals)


def test_lights_match_their_own_text_as_goals_do():
    lesson = Lesson.model_validate(dict(course()["02-turns"]) | {"lights": ["8 + 5"]})
    prompt = playground.render(ASKED, model="pocket")
    assert lesson.lit(prompt) == [prompt.span(ASKED.index("8"), ASKED.index("?"))]


@pytest.mark.parametrize("marker", ["<|im_start|>", "<|thinking|>", "[INST]", *CONTROLS])
def test_any_models_marker_stands_for_itself(marker):
    goal = Goal(say="s", has=marker)
    assert goal.has.fullmatch(marker) and not goal.has.search("<a> It IS N|T")


def test_a_goal_that_names_no_code_says_so_and_is_never_met():
    sound, twice = (playground.render(start + ASKED, model="pocket") for start in ("", "<bos>"))
    misspelt, right = (Goal(say="s", of="warnings", lacks=code) for code in ("no-turns|double-bos", "no-turns|-bos"))
    assert "double-bos" in misspelt.say and not any(misspelt.met(each, None) for each in (sound, twice))
    assert (right.say, right.met(sound, None), right.met(twice, None)) == ("s", True, False)


@pytest.mark.parametrize("text", ["8 + 5?", "8 + 5?<turn|>", ASKED, "(?is)WHAT IS 8 + 5?"])
def test_a_goal_matches_its_own_text(text):
    asked, other = (playground.render(each, model="pocket") for each in (ASKED, ASKED.replace("8", "9")))
    assert [Goal(say="s", has=text).met(each, None) for each in (asked, other)] == [True, False]
    assert [Goal(say="s", lacks=text).met(each, None) for each in (asked, other)] == [False, True]


def test_a_mistyped_folder_leaves_the_built_in_lessons_and_is_listed_after_them(tmp_path, monkeypatch):
    built_in = list(course())
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path / "lesons"))
    *kept, last = course()
    assert kept == built_in and course()[last].title == "Your lessons cannot be read"
    assert "PLAYGROUND_LESSONS" in course()[last].text and str(tmp_path) not in course()[last].text
