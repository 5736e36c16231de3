"""The coloured stream as HTML that holds no script and fetches nothing."""

from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path

from playground.checkpoint import hub
from playground.exports.data import notices
from playground.prompt import Prompt
from playground.syntax import Part

NOTEBOOK_TOKENS = 20_000  # A notebook saves its outputs, and stalls on more.

_VISIBLE = {" ": "·", "\n": "↵", "\t": "→"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def html(prompt: Prompt, *, limit: int | None = NOTEBOOK_TOKENS) -> str:
    """The coloured stream of the first `limit` tokens, as a fragment of HTML."""
    remarks = notices(prompt)
    if limit is not None and len(prompt) > limit:
        remarks.append(f"Only the first {limit:,} tokens are shown. The HTML export has them all.")
    size = "1 token" if len(prompt) == 1 else f"{len(prompt):,} tokens"
    heading = f"{_model_name(prompt)} · {prompt.checkpoint.template_label} · {size}"
    legend = " ".join(f'<b class="{part.name.lower()}">{part.name.lower()}</b>' for part in Part)
    paragraphs = "".join(f"<p>{escape(text)}</p>" for text in (heading, *remarks))
    lines = chips(prompt, 0, limit, line_break='</div>\n<div class="line">')
    return styled(f'{paragraphs}<p>{legend} solid = control token</p>\n<div class="line">{lines}</div>')


def write(prompt: Prompt) -> str:
    """The coloured stream as a whole HTML page."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Token stream of {escape(_model_name(prompt))}</title></head>\n"
        f"<body>{html(prompt, limit=None)}</body></html>\n"
    )


def styled(fragment: str) -> str:
    """A fragment of HTML, with the styles of stream.css."""
    style = Path(__file__).with_name("stream.css").read_text(encoding="utf-8")
    return f'<div class="gemma-stream"><style>{style}</style>{fragment}</div>'


def chips(prompt: Prompt, start: int, end: int | None, line_break: str = "") -> str:
    """A range of tokens as HTML. `line_break` follows each token that ends a line."""
    checkpoint = prompt.checkpoint

    @cache
    def chip(token: int, part: int, count: int) -> str:
        label, name = checkpoint.vocabulary.label(token), Part(part).name.lower()
        shown = "".join(_VISIBLE.get(each) or (each if each.isprintable() else f"⟨{ord(each):04X}⟩") for each in label)
        classes = f"token {name} control" if checkpoint.is_control[token] else f"token {name}"
        text = escape(f"{shown} ×{count}" if count > 1 else shown)
        after = line_break if label.endswith("\n") else ""
        return f'<span class="{classes}" title="{name}"><bdi>{text}</bdi><small>{token}</small></span>{after}'

    runs = groupby(zip(prompt.ids[start:end].tolist(), prompt.parts[start:end].tolist(), strict=True))
    counted = ((token, part, len(list(run))) for (token, part), run in runs)
    return "".join(
        chip(token, part, n) if part == Part.MEDIA else chip(token, part, 1) * n for token, part, n in counted
    )


def _model_name(prompt: Prompt) -> str:
    """The page is made to be passed on, so it names a folder without the path to it."""
    name = prompt.checkpoint.name
    return Path(name).name if hub.is_local(name) else name
