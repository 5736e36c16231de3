from html.parser import HTMLParser
from random import Random

from playground.ui.markdown import to_html

PIECES = [
    *["<img src=x onerror=a()>", "<script>", "![a](http://127.0.0.1:9/a)", "[a](javascript:a())", "[a](/b)", "\n\n"],
    *["$", "$$", r"\text{", "}", r"\href{javascript:a()}{b}", r"\style{background:url(a)}{b}", "&lt;img&gt;", '"'],
    *[r"\color{", r"\frac{", "`", "```", "x", " ", r"\hspace{", "&#x3C;img&#x3E;", r"\unicode{x3C}"],
]


class Inert(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("img", "script", "style", "iframe", "link", "object")
        for name, value in attributes:
            assert not name.startswith(("on", "src", "style")) and (
                name != "href" or value in ("/b", "http://127.0.0.1:9/a")
            )


def test_no_answer_can_run_or_fetch_anything():
    rng = Random(0)
    for _ in range(1000):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
        Inert().feed(to_html(rng.choice(["{}", "${}$"]).format(text)))


def test_maths_and_money():
    assert "<mfrac>" in to_html(r"Half is $\frac{1}{2}$.")
    assert to_html("From $5 to $10.") == "<p>From $5 to $10.</p>\n"
