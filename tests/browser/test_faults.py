"""Whatever fails, the work is still there."""

import re

from playwright.sync_api import expect

from tests import media, reference
from tests.scripted import WAIT
from tests.serving import free_port, program


def test_the_page_opens_on_the_pocket_model_without_a_hub_and_outlives_its_server(visit, tmp_path):
    options = {"port": free_port(), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HOME": str(tmp_path)}
    with program(**options) as url:
        person = visit(url)
        expect(person.notices).to_have_text(re.compile(r"^Gemma did not load.{0,50}$", re.S), use_inner_text=True)
        person.menu("Details")
        expect(person.notices).to_contain_text("could not be reached", use_inner_text=True)
        expect(person.button("Retry")).to_be_visible()
        person.press("Dismiss")
        expect(person.notices).to_be_empty()
        person.press("IDs", "Copy", "Tokens + IDs")
        expect(person.toast).to_contain_text("not Google's model")
        person.choose("Image", "a.png", media.saved(media.noise(50, 50)))
        expect(person.token("<|image>")).to_be_visible()
        with person.running():
            person.page.get_by_test_id("run").click()
    expect(person.page.locator("#reply-notes")).to_contain_text("What had arrived is kept")
    person.composer.fill("Typed meanwhile")
    expect(person.notices).to_contain_text("The server does not answer")
    with program(**options):
        person.sees_part("Typed meanwhile<turn|>")
        person.page.reload()
        expect(person.composer).to_have_value("Typed meanwhile")
        expect(person.token("<|image>")).to_be_visible()


def test_a_reload_or_another_model_in_mid_run(person, model):
    model.say(["So far", WAIT, " so good<turn|>"], ["Again", WAIT])
    person.composer.fill("Hi")
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("So far")
    person.menu("gemma4_v5", str(reference.folder("gemma4_v10")))
    expect(person.attachment("Audio")).to_be_disabled()
    model.go.set()
    expect(person.field("Model text")).to_have_value("So far so good")
    model.go.clear()
    person.menu("gemma4_v10", str(reference.folder()))
    expect(person.attachment("Audio")).to_be_enabled()
    person.press("Regenerate")
    expect(person.answer).to_have_text("Again")
    person.page.wait_for_timeout(300)
    person.page.reload()
    expect(person.field("Model text")).to_have_value("Again")
    expect(person.page.locator("#ending")).to_have_text("interrupted")


def test_two_tabs_keep_both_edits(person, visit, url):
    person.composer.fill("Start")
    person.sees_part("Start")
    other = visit(url, beside=person)
    expect(other.composer).to_have_value("Start")
    other.composer.fill("Theirs")
    other.sees_part("Theirs")
    person.composer.fill("Mine")
    expect(person.notices).to_contain_text("Another tab")
    person.press("Open")
    expect(person.page.locator(".saved .name")).to_contain_text(["Mine", "Theirs"])


def test_full_storage_is_said_and_the_work_can_be_exported(person):
    person.page.evaluate(
        "() => { IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError') } }"
    )
    person.composer.fill("Precious")
    expect(person.notices).to_contain_text("Autosave failed")
    assert "Precious" in person.export("Conversation")


def test_open_lists_no_conversation_that_was_left_as_new(person):
    person.press("New")
    person.load({"messages": [{"role": "user", "content": "Mine"}]})
    person.press("New")
    expect(person.composer).to_have_value("")
    person.settle()
    person.press("Think")
    person.sees_part("<|think|>")
    person.load({"messages": [{"role": "user", "content": "Also mine"}]})
    person.press("Open")
    titles = ["Also mine", "Empty conversation", "Mine", "What is 8 + 5?"]
    expect(person.page.locator(".saved .name")).to_have_text(titles)


def test_clearing_a_shared_computer(person):
    person.composer.fill("Private")
    person.page.on("dialog", lambda dialog: dialog.accept())
    with person.page.expect_navigation():
        person.press("Open", "Clear this computer")
    person.press("Open")
    expect(person.page.locator(".saved .name")).to_have_text(["What is 8 + 5?"])
