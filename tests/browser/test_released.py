"""What people stored with the first release opens whole. tests/released/ was made with it, on the pocket model."""

import json
from pathlib import Path

from playwright.sync_api import expect

SAMPLES = Path(__file__).parents[1] / "released"
PROMPT = (SAMPLES / "prompt.txt").read_text(encoding="utf-8")


def sees_it_whole(person):
    person.sees("Text", PROMPT)
    expect(person.page.locator(".picture img")).to_be_visible()
    expect(person.field("Thought").first).not_to_be_empty()


def test_a_file(visit, pocket):
    person = visit(pocket)
    person.press("Open")
    person.choose("Choose a file…", "conversation.json", (SAMPLES / "conversation.json").read_bytes())
    sees_it_whole(person)


def test_a_link(visit, pocket):
    person = visit(pocket + (SAMPLES / "link.txt").read_text().strip())
    sees_it_whole(person)
    expect(person.composer).to_have_value("A draft, not yet sent")


def test_an_autosave_before_and_after_it_is_saved_anew(visit, pocket):
    storage = json.loads((SAMPLES / "autosave.json").read_text(encoding="utf-8"))
    storage["origins"][0]["origin"] = pocket.rstrip("/")
    person = visit(pocket, storage_state=storage)
    for _ in range(2):
        sees_it_whole(person)
        expect(person.composer).to_have_value("A draft, not yet sent")
        expect(person.versions).to_contain_text("2 / 2")
        person.press("Previous version", "Next version")
        person.reload()
    person.press("Open", "What is 8 + 5?")
    expect(person.composer).to_have_value("What is 17 + 25?")
