"""Recognising the playground's own links, which only the page can open."""

import re

from playground.errors import PlaygroundError

LINK = re.compile(r"https?://[^\s#]{1,300}+(#(?:c|met|lesson)=[\w.%&=+*-]*[\w=-])")


def refuse_link(text: str) -> None:
    """Raise if a text, or a table's cell, is nothing but such a link."""
    if LINK.match(text := text.strip()) and len(text.split(maxsplit=1)) == 1:
        raise PlaygroundError("This holds a playground's link. Paste it or choose its file under Open, in the page.")
