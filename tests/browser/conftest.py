import re

import pytest

from scripts import browser
from tests import reference
from tests.browser.person import Person
from tests.scripted import Scripted
from tests.serving import serving


@pytest.fixture(scope="package")
def chromium():
    if not browser.PROGRAM:
        pytest.skip("Chromium is not on PATH. Install it, or set CHROMIUM to its path.")
    with browser.chromium() as running:
        yield running


@pytest.fixture
def visit(chromium):
    """Opens a URL in a new browser profile, or in another tab of `beside`. No script may fail or reach elsewhere."""
    contexts, faults = [], []

    def opened(url, beside=None, script="", **options):
        options = {"viewport": {"width": 1440, "height": 900}} | options
        if not beside:
            contexts.append(chromium.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = (beside.page.context if beside else contexts[-1]).new_page()
        own = (re.split("[?#]", url)[0], "blob:", "data:")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.add_init_script(script)
        page.goto(url)
        if "#lesson=" in url:  # Until the lesson has opened, the page shows the conversation before it.
            page.locator("#lesson h2").wait_for()
        person = Person(page)
        person.settle()
        return person

    yield opened
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="package")
def _gemma():
    small, large = str(reference.folder()), str(reference.folder("gemma4_v10"))
    engine = Scripted()
    with serving(model=small, offered=(small, large), engines={small: engine}) as url:
        yield url, engine


@pytest.fixture
def model(_gemma):
    _gemma[1].say()
    yield _gemma[1]
    _gemma[1].go.set()


@pytest.fixture
def url(_gemma):
    """Google's tokenizer and template, with `model` in place of the weights."""
    return _gemma[0]


@pytest.fixture
def person(visit, url):
    """At an empty desk."""
    person = visit(url)
    person.press("New")
    return person


@pytest.fixture(scope="package")
def pocket():
    with serving(model="pocket") as url:
        yield url
