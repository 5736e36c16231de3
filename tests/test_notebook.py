"""The verbs in a real Jupyter kernel."""

import re
from html.parser import HTMLParser

import httpx
import pytest
from jupyter_client.manager import start_new_kernel

from tests.serving import ROOT, free_port

SETUP = """import playground
asked = [{"role": "user", "content": "What is 8 + 5?"}]
marked = [{"role": "user", "content": "<script>x</script> What is 8 + 5?"}]
answer = {"role": "assistant", "content": "8 + 5 = 13."}
"""


@pytest.fixture(scope="module")
def cell():
    """Runs code, and gives each thing that it displays, by media type."""
    manager, client = start_new_kernel(cwd=str(ROOT))

    def run(code):
        messages = []
        reply = client.execute_interactive(code, timeout=240, output_hook=messages.append)["content"]
        assert reply["status"] == "ok", reply.get("traceback")
        return [each["content"]["data"] for each in messages if "data" in each["content"]]

    try:
        run(SETUP)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.parametrize(
    ("code", "texts"),
    [
        ("render(marked, model='pocket')", ["<|turn>", "toy"]),
        ("run(asked, model='pocket', think=True, temperature=0)", ["Thought", "8 + 5 = 13.", "toy"]),
        ("diff(asked, marked, model='pocket')", ["Left: ", "Right: ", "<script>"]),
        ("check('<bos><bos><script>', model='pocket')", ["Severity", "extra-bos"]),
        ("check(asked, model='pocket')", ["No findings."]),
        ("why([*marked, answer], model='pocket', span='13')", ["has a probability of", "<script>x</script>"]),
    ],
)
def test_a_result_is_displayed_and_its_text_stays_text(cell, code, texts):
    parser, tags, words = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), words.append
    parser.feed(cell(f"playground.{code}")[-1]["text/html"])
    assert [text for text in texts if text not in "".join(words)] == []
    assert "script" not in tags


def test_serve_returns_and_shows_the_page(cell):
    [shown] = cell(f"server = playground.serve(model='pocket', port={free_port()})")
    url = re.search('<iframe src="(.*?)"', shown["text/html"])[1]
    assert "Gemma Prompt Playground" in httpx.get(url).text
    assert cell("server")[0]["text/plain"] == f"The playground is at {url}"
    cell("server.close()")
    with pytest.raises(httpx.ConnectError):
        httpx.get(url)
