import json
import re

from playwright.sync_api import expect

from playground.chat import speech
from tests import media


def test_a_picture_its_budget_and_its_cells(person):
    person.composer.fill("What?")
    person.choose("Image", "wide.png", media.saved(media.noise(1920, 1080)))
    expect(person.token("<|image|> ×264")).to_be_visible()
    person.field("Image budget").select_option(label="budget 70: 66 tokens")
    person.token("<|image|> ×66").click()
    person.press("Unfold")
    person.token("<|image|>").nth(12).hover()
    expect(person.page.locator(".picture .cell")).to_have_attribute("style", re.compile(r"left:9\.09.*top:16\.6"))
    assert json.loads(person.export("IDs"))["input_ids"].count(258880) == 66
    person.press("See it at full size")
    assert person.page.locator("dialog img").bounding_box()["width"] == 11 * 48
    person.page.reload()
    expect(person.token("<|image|> ×66")).to_be_visible()
    expect(person.page.locator(".picture img")).to_be_visible()


def test_a_long_recording_is_split_trimmed_and_transcribed(person):
    person.choose("Audio", "talk.wav", media.recorded(media.tone(70 * 16_000)))
    expect(person.toast).to_contain_text("3 consecutive clips")
    expect(person.token("<|audio|> ×750")).to_have_count(2)
    expect(person.page.locator(".clip").first).to_contain_text("positions 5 to 754")
    assert person.composer.bounding_box()["height"] > 20
    person.page.locator("summary", has_text="Trim").last.click()
    person.field("To (seconds)").last.fill("62")  # It is part 3, which its name says starts at 60 s.
    person.press("Keep this part")
    expect(person.token("<|audio|> ×50")).to_be_visible()
    person.menu("Transcribe")
    person.field("Spoken in").select_option("German")
    person.press("Fill in the transcription prompt")
    expect(person.composer).to_have_value(speech.transcription("German"))


def test_the_microphone_and_the_camera(person):
    person.press("Record")
    person.page.wait_for_timeout(700)
    person.press("■ Stop recording")
    expect(person.token("<|audio>")).to_be_visible()
    person.press("Camera")
    expect(person.page.locator("video")).not_to_have_js_property("videoWidth", 0)
    person.press("Take photo")
    expect(person.token("<|image>")).to_be_visible()


def test_dropping_and_pasting(person):
    script = """(box, [bytes, kind]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], `${kind}.png`, {type: "image/png"}));
        const options = {bubbles: true, dataTransfer: data, clipboardData: data};
        box.dispatchEvent(kind === "drop" ? new DragEvent(kind, options) : new ClipboardEvent(kind, options));
    }"""
    for kind in ("drop", "paste"):
        person.composer.evaluate(script, [list(media.saved(media.noise(9, 9))), kind])
    expect(person.token("<|image>")).to_have_count(2)


def test_a_damaged_file_and_a_wrong_count_are_explained(person, model):
    person.composer.fill("<|image|> and <|image|>")
    person.choose("Image", "cut.png", media.saved(media.noise(64, 64))[:200])
    expect(person.toast).to_contain_text("cut.png")
    expect(person.page.locator(".attachment")).to_have_count(0)
    person.choose("Image", "one.png", media.saved(media.noise(64, 64)))
    expect(person.findings.locator(".error")).to_be_visible()
    person.page.get_by_test_id("run").click()
    expect(person.toast).to_contain_text("<|image|>")
    assert not model.requests
