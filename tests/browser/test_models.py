"""Other formats and other engines, through the page."""

import re

import pytest
from playwright.sync_api import expect

from playground.cli import main
from playground.engines.servers import KEY_VARIABLE
from tests import media, reference
from tests.engines.servers import programs
from tests.serving import ROOT, serving


@pytest.fixture(scope="module")
def others():
    base = media.variant("base")
    (base / "chat_template.jinja").unlink()
    names = [media.gemma3().name, str(base), reference.SMOL]
    with serving(offered=tuple(names)) as url:
        yield url, names


def test_gemma_3_folds_the_system_text_and_says_what_it_lacks(visit, others):
    person = visit(others[0])
    person.sees_part("<start_of_turn>user\nYou are a helpful assistant.\n\nWhat is 8 + 5?<end_of_turn>")
    person.button("Think").dispatch_event("click")
    expect(person.toast).to_have_text("The format of Gemma 1 to 3 has no thinking.")
    expect(person.button("Tools")).to_be_disabled()


def test_a_base_model_opens_raw_and_the_conversation_waits(visit, others):
    url, [gemma3, base, _] = others
    person = visit(url)
    person.menu("gemma3", base)
    expect(person.composer).to_have_value("<bos>")
    person.menu("base", gemma3)
    expect(person.composer).to_have_value("What is 17 + 25?")


def test_another_chat_model_runs_with_its_own_template(visit, others):
    person = visit(others[0])
    person.menu("gemma3", reference.SMOL)
    expect(person.token("<|im_end|>").first).to_be_visible(timeout=120_000)
    person.press("New")
    person.menu("Sampling")
    person.field("Temperature (0 is greedy)").fill("0")
    person.field("Length in tokens").fill("12")
    person.page.keyboard.press("Escape")
    person.composer.fill("What is the capital of France?")
    with person.page.expect_response("**/page/start") as started:
        person.page.get_by_test_id("run").click()
    if "confirm" in started.value.json():
        person.press("Download and run")
    expect(person.answer).to_contain_text("Paris", timeout=300_000)


def test_llama_cpp_runs_and_its_own_prompt_is_compared(visit, monkeypatch, capsys):
    monkeypatch.setenv(KEY_VARIABLE, programs.KEY)
    with programs.running(programs.llama_server()) as server, serving(model="pocket", server_url=server) as url:
        person = visit(url)
        person.press("Think")
        person.run()
        expect(person.answer).to_contain_text("42")
        expect(person.page.locator("#ending")).to_contain_text("llama.cpp")
        person.composer.fill("More")
        person.press("Compare", "The server")
        expect(person.page.locator("#verdict")).to_have_class(re.compile("note"))
        assert programs.KEY not in person.page.content() + person.export("OpenAI request")
        # With no switch in the file, transformers leaves thinking off and llama.cpp turns it on.
        assert main(["diff", str(ROOT / "assets" / "weather.json"), "--model", "pocket", "--server", server]) == 1
        assert "<|think|>" in capsys.readouterr().out
