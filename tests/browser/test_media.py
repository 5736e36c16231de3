import json
import re

from playwright.sync_api import expect

from playground.chat import speech
from tests import media

KEEP_TRACKS = """window.tracks = [];
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
    const stream = await ask(wanted);
    tracks.push(...stream.getTracks());
    return stream;
}"""


def picture(name):
    return {"name": name, "mimeType": "image/png", "buffer": media.saved(media.noise(8, 8))}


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
    person.press("+ user message")
    person.page.locator(".wave").last.click()
    person.page.locator("summary", has_text="Trim").last.click()
    person.field("To (seconds)").last.fill("62")  # It is part 3, which its name says starts at 60 s.
    person.press("Keep this part")
    expect(person.token("<|audio|> ×50")).to_be_visible()
    person.menu("Attach")
    person.field("Spoken in").select_option("German")
    person.press("Fill in the transcription prompt")
    expect(person.composer).to_have_value(speech.transcription("German"))


def test_the_microphone_and_the_camera(person):
    person.attach("Record")
    person.page.wait_for_timeout(700)
    person.press("■ Stop recording")
    expect(person.token("<|audio>")).to_be_visible()
    person.attach("Camera")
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


def test_a_double_click_leaves_no_device_on_and_raw_keeps_stop(visit, url):
    person = visit(url, script=KEEP_TRACKS)
    person.menu("Attach")
    person.button("Record").dblclick()
    expect(person.button("■ Stop recording")).to_be_visible()
    person.press("Raw")
    expect(person.field("Raw prompt")).to_be_visible()
    person.press("■ Stop recording", "Raw")
    person.menu("Attach")
    person.button("Camera").dblclick()
    person.press("Close")
    person.page.wait_for_function("() => tracks.length === 2 && tracks.every(track => track.readyState === 'ended')")


def test_a_recording_waits_for_a_server_that_is_away(person):
    person.attach("Record")
    person.page.wait_for_timeout(700)
    person.page.context.set_offline(True)
    person.press("■ Stop recording")
    expect(person.notices).to_contain_text("will be added when the server is back")
    person.page.context.set_offline(False)
    expect(person.token("<|audio>")).to_be_visible()


def test_run_waits_for_an_upload_and_a_recording(person, model):
    model.say("Seen<turn|>")
    release = person.hold("attach")
    person.composer.fill("What?")
    person.page.locator("#image-file").evaluate("picker => picker.onclick = (event) => event.preventDefault()")
    person.attach("Image")
    person.attach("Record")
    person.page.set_input_files("#image-file", picture("a.png"))
    person.page.wait_for_timeout(700)
    person.page.get_by_test_id("run").click()
    expect(person.page.locator("#ending")).to_have_text("Waiting for your files")
    release()
    expect(person.answer).to_have_text("Seen")
    assert [each.kind for each in model.requests[0].prompt.attachments] == ["image", "audio"]


def test_a_damaged_file_does_not_drop_the_next(person):
    with person.page.expect_file_chooser() as chooser:
        person.attach("Image")
    chooser.value.set_files([picture("cut.png") | {"buffer": b"cut"}, picture("whole.png")])
    expect(person.toast).to_contain_text("cut.png")
    expect(person.page.locator(".attachment .name")).to_have_text(["whole.png"])


def test_a_preview_that_failed_comes_back(person):
    person.page.route("**/page/describe", lambda route: route.abort(), times=1)
    person.choose("Image", "a.png", picture("a.png")["buffer"])
    expect(person.page.locator(".picture img")).to_be_visible()


def test_a_speech_prompt_replaces_no_text_without_a_clip(person):
    person.composer.fill("Dear Marie")
    person.menu("Attach", "Fill in the translation prompt")
    expect(person.toast).to_contain_text("Attach a clip first")
    expect(person.composer).to_have_value("Dear Marie")
