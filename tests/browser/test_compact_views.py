"""Lessons in large type, in a frame and on a phone."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from playground.lessons import course
from tests.browser.solutions import SOLUTIONS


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


def test_large_type_from_the_address_stays_on_in_another_tab(visit, pocket):
    other = visit(pocket, beside=visit(f"{pocket}?large"))
    expect(other.page.locator("html.large")).to_have_count(1)
