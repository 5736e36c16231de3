import json

from playwright.sync_api import expect

from tests import media


def enter(person, label, value):
    person.field(label).fill(value)
    person.field(label).press("Enter")


def test_a_video_its_frames_and_its_sound(person):
    data, frames = media.filmed(40, (640, 360), rate=1, sound=40, preset="ultrafast"), person.page.locator(".strip li")
    person.choose("Image", "walk.mp4", data)
    expect(frames).to_have_count(32)
    expect(person.page.locator(".video")).to_contain_text("32 of 40 frames, 640 × 360 → 528 × 288: 2,112 soft tokens")
    for label, value in (("From (s)", "4"), ("To (s)", "36"), ("Frames", "4")):
        enter(person, label, value)
    person.field("Video budget").select_option(label="budget 140: 120 tokens a frame")
    expect(frames).to_have_text(["00:04", "00:12", "00:20", "00:28"])
    expect(person.token("<|video|> ×120")).to_have_count(4)
    person.token("<|video|> ×120").last.hover()
    expect(frames.last.locator(".cell")).to_be_in_viewport()
    frames.nth(1).locator(".picture").hover()
    expect(person.token("<|video|> ×120").nth(1)).to_contain_class("lit")

    enter(person, "From (s)", "39")
    expect(person.page.locator(".video")).to_contain_text("Nothing of walk.mp4 is left")
    person.press("Undo")
    expect(person.field("From (s)")).to_have_value("4")

    expect(person.page.locator(".video")).to_contain_text("The sound is left out.")
    person.button("Add the sound as clips").dblclick()
    expect(person.page.locator(".attachment .name")).to_have_text(
        ["walk.mp4", "walk.mp4 (sound, 4–34 s)", "walk.mp4 (sound, 34–36 s)"]
    )
    expect(person.page.locator(".video")).not_to_contain_text("The sound is left out.")

    person.reload()
    expect(frames).to_have_count(4)
    saved = json.loads(person.export("Conversation"))["messages"][0]["content"][0]
    assert saved == media.video(data, name="walk.mp4", start=4, end=36, num_frames=4, max_soft_tokens=140).plain()
    expect(person.page.get_by_text("Each video goes along whole, with its sound")).to_be_visible()


def test_the_audio_button_takes_only_the_sound(person):
    person.choose("Audio", "talk.mp4", media.filmed(sound=1))
    expect(person.page.locator(".clip")).to_be_visible()
    expect(person.page.locator(".video")).to_have_count(0)


def test_a_screen_recording_shows_both_times(person):
    person.choose("Image", "screen.webm", media.filmed(container="webm", codec="libvpx", times=[0, 40, 80, 60_000]))
    expect(person.page.locator(".strip li").nth(1)).to_have_text("00:15really 00:00")


def test_the_pocket_model_runs_a_video(visit, pocket):
    person = visit(pocket)
    person.press("New")
    person.choose("Image", "a.mp4", media.filmed(3))
    expect(person.page.locator(".strip li")).to_have_count(3)
    person.ask("What colour is it?")
    expect(person.page.locator("#ending")).to_contain_text("stopped at")
