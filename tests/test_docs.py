"""The manual's examples run, and its links lead somewhere."""

import doctest
import re
import shlex
import shutil

import pytest

from playground.checkpoint import load
from playground.cli import main, parser
from playground.lessons import course
from playground.prompt import render
from tests.serving import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [each for page in pages for each in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text("utf-8"))]


@pytest.fixture(autouse=True)
def beside_the_assets(monkeypatch, tmp_path):
    shutil.copytree(ROOT / "assets", tmp_path / "assets")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("line", re.findall(r"(?m)^gemma-playground (.*assets/.*)", "".join(blocks("sh"))))
def test_a_command(line, capsys):
    assert main(shlex.split(line, comments=True)) == line.endswith("exits with 1")
    assert capsys.readouterr().out


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code[:20])
def test_python(code):
    if code.startswith(">>>"):
        assert not doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(code, {}, "docs", None, 0)).failed
    else:
        exec(code, {})


def test_the_synopsis_has_every_option():
    [synopsis] = blocks("text", [ROOT / "docs" / "command-line.md"])
    commands = parser()._subparsers._group_actions[0].choices
    for usage in synopsis.split("gemma-playground ")[1:]:
        offered = set(commands[usage.split()[0]]._option_string_actions) - {"-h", "--help"}
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", usage)) == offered


def test_the_sample_lesson(tmp_path, monkeypatch):
    (tmp_path / "mine.toml").write_text(*blocks("toml"))
    monkeypatch.setenv("PLAYGROUND_LESSONS", str(tmp_path))
    lesson = course()["mine"]
    prompt = render(lesson.open().document, load("pocket"))
    assert lesson.lit(prompt) and not lesson.goals[0].met(prompt, None)


def test_links():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text("utf-8"))]
    assert links and not [(page.name, link) for page, link in links if not (page.parent / link).exists()]
