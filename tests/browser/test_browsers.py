"""Browsers other than a default Chromium."""

import json
import os
import shutil

import pytest
from marionette_driver import By
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

from tests import reference
from tests.serving import eventually, free_port

FIREFOX = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")

# As a browser does when site data is blocked.
BLOCK_SITE_DATA = """for (const name of ["localStorage", "sessionStorage", "indexedDB"]) {
    Object.defineProperty(window, name, {get() { throw new DOMException("Access is denied.", "SecurityError") }});
}"""
# Safari copies only while the click is still being handled.
COPY_ONLY_IN_A_CLICK = """for (const name of ["write", "writeText"]) {
    const write = navigator.clipboard[name].bind(navigator.clipboard);
    navigator.clipboard[name] = (data) => window.event?.type === "click" ? write(data) : Promise.reject(new Error());
}"""


def test_with_site_data_blocked_it_works_and_says_that_nothing_is_saved(visit, url, model):
    model.say("42<turn|>")
    person = visit(url, script=BLOCK_SITE_DATA)
    expect(person.notices).to_contain_text("nothing is saved")
    person.run()
    person.press("New", "Open", "What is 8 + 5? … What is 17 + 25?")
    expect(person.answer).to_have_text("42")


def test_copying_starts_within_the_click(visit, url):
    person = visit(url, script=COPY_ONLY_IN_A_CLICK)
    assert "#c=" in person.link()
    assert "position" in person.copy()


def test_without_field_sizing_a_card_shows_all_its_lines(visit, url):
    person = visit(url, script="CSS.supports = () => false")
    person.page.add_style_tag(content="textarea { field-sizing: fixed !important }")
    person.load([{"role": "user", "content": "one\ntwo\nthree\nfour"}])
    assert person.field("User text").evaluate("box => box.clientHeight >= box.scrollHeight && box.clientHeight > 60")


@pytest.fixture
def firefox(tmp_path):
    """Playwright needs a patched Firefox, so the system's is driven by Mozilla's own client."""
    if not FIREFOX:
        pytest.skip("Firefox is not on PATH. Install it, or set FIREFOX to its path.")
    driver = Marionette(bin=FIREFOX, port=free_port(), headless=True, gecko_log=str(tmp_path / "firefox.log"))
    try:
        driver.start_session()
        driver.timeout.implicit = 60
        driver.set_window_rect(width=1440, height=1000)
        yield driver
    finally:
        driver.cleanup()


def test_the_main_job_in_firefox(firefox, url, model):
    def find(test_id):
        return firefox.find_element(By.CSS_SELECTOR, f"[data-testid={test_id}]")

    def press(label):
        firefox.find_element(By.XPATH, f"//button[text()='{label}' and not(ancestor::details)]").click()

    model.say("<|channel>thought\nHm.<channel|>42<turn|>")
    firefox.navigate(url)
    press("New")
    press("Think")
    find("composer").send_keys("Why?")
    press("IDs")
    ids = reference.apply({"messages": [{"role": "user", "content": "Why?"}], "enable_thinking": True})
    eventually(lambda: find("token-stream").text == json.dumps(ids))
    press("Tokens + IDs")
    find("run").click()
    eventually(lambda: (find("thought").text, find("answer").text) == ("Hm.", "42") and find("run").is_enabled())
    assert "<channel|>" in find("token-stream").text
    assert model.requests[0].prompt.ids.tolist() == ids
    press("Open")  # Its list waits for the autosave.
    firefox.find_element(By.CSS_SELECTOR, ".saved")
    firefox.refresh()
    eventually(lambda: find("answer").text == "42")
