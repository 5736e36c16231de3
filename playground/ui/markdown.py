"""A model's answer as HTML that can neither run nor fetch anything."""

import html
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

# What lays a formula out. `href`, `style` and the like are left behind.
_MATH_ATTRIBUTES = frozenset(
    [
        "accent",
        "columnalign",
        "display",
        "displaystyle",
        "fence",
        "form",
        "linethickness",
        "mathvariant",
        "maxsize",
        "minsize",
        "stretchy",
        "width",
    ]
)


def _formula(latex: str, options: dict[str, Any]) -> str:
    try:
        return _mathml(convert_to_element(latex, display="block" if options["display_mode"] else "inline"))
    except Exception:  # Its errors share no base class, and half-written formulas raise most of them.
        return f"<code>{html.escape(latex)}</code>"


def _mathml(element: Element) -> str:
    """The library's own serialiser unescapes the text in a formula, which would let markup through."""
    attributes = "".join(f' {k}="{html.escape(v)}"' for k, v in element.attrib.items() if k in _MATH_ATTRIBUTES)
    inside = html.escape(html.unescape(element.text or "")) + "".join(map(_mathml, element))
    return f"<{element.tag}{attributes}>{inside}</{element.tag}>"


def _parser(breaks: bool) -> MarkdownIt:
    plain = MarkdownIt("js-default", {"html": False, "breaks": breaks}).disable("image")
    return plain.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        double_inline=True,
        renderer=_formula,
    )


_PARSERS = {breaks: _parser(breaks) for breaks in (True, False)}


def to_html(text: str, *, breaks: bool = True) -> str:
    """Render Markdown and formulas. With `breaks`, a single newline starts a new line, as a model means it to."""
    rendered: str = _PARSERS[breaks].render(text)
    return rendered.replace("<a href=", '<a target="_blank" rel="noopener noreferrer" href=')
