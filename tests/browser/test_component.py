"""The example that puts the token stream beside a gr.ChatInterface."""

import runpy
import sys

from playwright.sync_api import expect

import playground
from tests.serving import ROOT, free_port

TEXT = "${window.ran = 1} {{x}} <img src=x onerror='window.ran = 1'> What is 2 + 3?"


def test_the_example_draws_the_exact_tokens(chromium, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example"])
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    demo = runpy.run_path(str(ROOT / "examples" / "chat_with_tokens.py"))["demo"]
    _, url, _ = demo.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, ssr_mode=False)
    try:
        with chromium.new_context(viewport={"width": 1440, "height": 900}) as context:
            context.route(lambda address: not address.startswith(url), lambda route: route.abort())  # Gradio's fonts
            page = context.new_page()
            page.goto(url)
            frame, box = page.frame_locator("iframe[title='Token stream']"), page.get_by_test_id("textbox")
            expect(frame.locator("#legend")).to_contain_text("0 tokens")
            for turns, text in enumerate((TEXT, "What is 8 + 5?"), 1):
                box.fill(text)
                box.press("Enter")
                expect(frame.locator(".token.control", has_text="<turn|>")).to_have_count(2 * turns, timeout=120_000)
            shown = frame.locator(".token").evaluate_all("tokens => tokens.map(token => Number(token.dataset.id))")
            first = playground.render([{"role": "user", "content": TEXT}], model="pocket").ids.tolist()
            assert shown[: len(first)] == first
            expect(frame.locator("#legend")).to_contain_text("toy")
            assert not any(each.evaluate("window.ran") for each in page.frames)
    finally:
        demo.close(verbose=False)
