"""Templates that fail, never end or never stop growing."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from playground import limits
from playground.checkpoint import POCKET, TemplateError, load
from playground.checks import check
from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.prompt import render

HELLO = Conversation(messages=[{"role": "user", "content": "Hello."}])
ECHO = "{{ messages[0].content }}"
LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
POWER = "{{ 9 ** (9 ** 9) }}"  # One step of the interpreter, which Jinja takes while it compiles


def text_with(source):
    return render(HELLO, load(POCKET).with_template(source)).text


def test_a_template_that_never_ends_is_stopped_while_others_go_on(monkeypatch):
    monkeypatch.setattr(limits, "TEMPLATE_SECONDS", 1)
    with ThreadPoolExecutor() as pool:  # The page's requests run in threads too.
        reports = [pool.submit(check, HELLO, load(POCKET).with_template(source)) for source in (LOOP, POWER)]
        assert "Hello." in render(HELLO, load(POCKET)).text
    for report in reports:
        assert report.result().prompt is None
        assert "did not finish within 1 seconds" in report.result().findings[0].message
    monkeypatch.undo()
    assert text_with(ECHO) == "Hello."


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{% for a in range(17) %}{{ 'x' * (10 ** 6 + a) }}{% endfor %}", "Too many characters"),
        ("x" * (limits.MAX_TEMPLATE_CHARACTERS + 1), "Too many characters in a template"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ " + "1 + " * 5000 + "1 }}", "recursion"),
        *[("{{ messages[0].role.ljust(2 * 10 ** 9) }}", "out of memory")] * (sys.platform == "linux"),
    ],
    ids=lambda text: text[:24],
)
def test_a_template_that_grows_without_bound_is_refused(source, cause):
    with pytest.raises(PlaygroundError, match=cause):
        text_with(source)
    assert text_with(ECHO) == "Hello."


@pytest.mark.parametrize(
    ("second_line", "cause"),
    [
        ("{% if %}", "Expected an expression"),
        ("{{ messages | nothing }}", "No filter named 'nothing'"),
        ("{{ raise_exception('Not today.') }}", "Not today."),
        ("{{ 1 // 0 }}", "by zero"),
        ("{{ messages.append(1) }}", "unsafe"),
    ],
)
def test_an_error_names_its_line(second_line, cause):
    with pytest.raises(TemplateError, match=f"failed at line 2: .*{cause}") as caught:
        text_with(f"{ECHO}\n{second_line}")
    assert caught.value.line == 2
