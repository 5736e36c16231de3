"""The token stream as a component for anybody's `gr.Blocks`."""

import json
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from playground.checkpoint import TOY_NOTICE
from playground.conversation.media import data_url
from playground.prompt import Prompt
from playground.ui.tokens import labels, marks_of

_STATIC = Path(__file__).with_name("static")
_MODULES = ("component.js", "tokens.js", "chips.js", "dom.js")
_STYLES = ("theme.css", "tokens.css", "component.css")
# The frame keeps the page's styles and IDs apart from the application's. It says when it is ready for tokens.
_ON_LOAD = """
const frame = element.querySelector("iframe").contentWindow;
const send = () => {
  const theme = element.closest(".dark") ? "dark" : "light";
  frame.postMessage({ theme, stream: JSON.parse(props.value || "null") }, "*");
};
addEventListener("message", (event) => event.source === frame && send());
watch("value", send);
send();
"""


class TokenStream(gr.HTML):
    """Shows a prompt as the playground's page does. Use it as an output, and return `playground.render(…)` to it.

    `height` is in pixels. Other keywords are those of `gr.HTML`.
    """

    def __init__(self, value: Any = None, *, height: int = 480, **options: Any) -> None:
        frame = (
            f'<iframe title="Token stream" sandbox="allow-scripts" srcdoc="{escape(_document())}" '
            f'style="border: 0; height: {height:d}px; width: 100%"></iframe>'
        )
        options.update(html_template=frame, js_on_load=_ON_LOAD)  # Gradio passes the old ones when it makes a copy.
        super().__init__(value, **options)

    def postprocess(self, value: Prompt | str | None) -> str | None:
        """The prompt as JSON text, which the frame draws and never evaluates."""
        if not isinstance(value, Prompt):
            return value
        checkpoint, ids = value.checkpoint, value.ids.tolist()
        return json.dumps(
            {
                "ids": ids,
                "marks": marks_of(value).tolist(),
                "labels": list(labels(checkpoint, ids).items()),
                "notices": [*[TOY_NOTICE] * checkpoint.is_toy, *value.obstacles],
            }
        )


@cache
def _document() -> str:
    """The frame's HTML, with the page's own files inside it, since the application serves none of them.

    They are base64, because Gradio would evaluate a `${…}` or `{{…}}` in them.
    """

    def embedded(name: str, media_type: str) -> str:
        source = (_STATIC / name).read_bytes().replace(b'from "./', b'from "')  # A data URL has no folder.
        return data_url(f"{media_type};charset=utf-8", source)

    imports = json.dumps({"imports": {name: embedded(name, "text/javascript") for name in _MODULES}}, indent=1)
    styles = "".join(f'<link rel="stylesheet" href="{embedded(name, "text/css")}">' for name in _STYLES)
    return (
        f'<!doctype html><html lang="en">{styles}<script type="importmap">{imports}</script>'
        '<body><div id="legend" class="line"></div>'
        '<div id="views"><div id="tokens" tabindex="0"><div></div></div></div>'
        '<script type="module">import "component.js";</script></body></html>'
    )
