"""The whole product, with nothing scripted."""

import re

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from tests import media
from tests.serving import ROOT, program


@pytest.fixture
def person(visit, pocket):
    person = visit(pocket)
    person.menu("Sampling")
    person.field("Temperature (0 is greedy)").fill("0")
    person.page.keyboard.press("Escape")
    return person


def test_the_first_visit_thinks_and_answers_and_then_reuses_its_prefix(person):
    person.press("Think")
    person.run()
    expect(person.thought).to_contain_text("17 + 25")
    expect(person.answer).to_contain_text("42")
    person.ask("What is 30 + 9?")
    expect(person.answer).to_contain_text("39")
    person.page.locator("#tokens").press("Home")
    expect(person.page.locator(".divider", has_text="came from the cache")).to_be_attached()


@pytest.mark.parametrize(("sky", "temperature"), [("rain", 9), ("sunny", 27)])
def test_a_thinking_tool_round_follows_the_typed_result(person, sky, temperature):
    person.press("Open", "A tool round")
    person.field("Who answers its calls").select_option("ask")
    person.ask("What is the weather in Lisbon?")
    expect(person.field("Arguments")).to_have_value('{"city": "Lisbon"}')
    expect(person.thought).not_to_be_empty()
    person.field("Result").fill(f'{{"sky": "{sky}", "temperature": {temperature}}}')
    person.run()
    expect(person.answer).to_contain_text(re.compile(f"{temperature}.*{sky}|{sky}.*{temperature}"))


def test_the_answer_follows_the_picture(person):
    person.press("Open", "A picture")
    person.run()
    expect(person.answer).to_contain_text("red circle")
    square = Image.new("RGB", (300, 300), "white")
    ImageDraw.Draw(square).rectangle((70, 70, 230, 230), fill="blue")
    person.choose("Image", "other.png", media.saved(square))
    expect(person.page.locator("#composer .picture")).to_be_visible()
    person.ask("What is in this picture?")
    expect(person.answer).to_contain_text("blue square")


def test_the_answer_follows_the_sound(person):
    person.press("Open", "A sound")
    person.run()
    expect(person.answer).to_contain_text("high")
    person.choose("Audio", "other.wav", media.recorded(np.sin(np.arange(16_000) * 2 * np.pi * 150 / 16_000) / 2))
    expect(person.page.locator("#composer .wave")).to_be_visible()
    person.ask("Is this tone high or low?")
    expect(person.answer).to_contain_text("low")


def test_a_file_and_functions_from_the_command_line(visit):
    with program(ROOT / "assets" / "weather.json", "--model", "pocket", "--tools", ROOT / "assets" / "tools.py") as url:
        person = visit(url)
        expect(person.field("Who answers its calls")).to_have_value("function")
        person.run()
        expect(person.answer).to_have_text("Weather in Oslo: 13 degrees, fog.")
