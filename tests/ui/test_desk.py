"""The page's own state never changes a token on its way there and back."""

import base64
import json
import zlib
from random import Random

import numpy as np
import pytest

from playground import limits
from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.prompt import render
from playground.reading import Opened
from playground.ui import links, stream, tokens
from playground.ui.config import ServerConfig
from playground.ui.context import RequestContext
from playground.ui.editor_state import EditorState
from scripts.client import card, desk
from tests import conversations, reference


@pytest.mark.parametrize("seed", range(60))
def test_a_conversation_survives_the_desk_and_a_link(seed):
    data, checkpoint = conversations.conversation(Random(seed), controls=seed % 2), reference.checkpoint()
    opened = EditorState.of(Opened(document=Conversation.model_validate(data)))
    followed, model = links.read(links.write(opened, "pocket")[0])
    assert model == "pocket"
    assert render(followed.document(checkpoint), checkpoint).ids.tolist() == reference.apply(data)


def test_a_link_leaves_out_what_is_switched_off():
    hidden = EditorState.model_validate(desk(card("Hi"), system=card("Secret", "system"), raw="Secret"))
    assert "Secret" not in links.read(links.write(hidden, None)[0])[0].model_dump_json()


def packed(data):
    return base64.urlsafe_b64encode(zlib.compress(data)).decode()


@pytest.mark.parametrize(
    ("fragment", "cause"),
    [
        (links.write(EditorState(), None)[0][:-9], "cut short"),
        ("%%%", "damaged"),
        (packed(b" " * (limits.MAX_CHARACTERS + 9)), "damaged"),
        (packed(json.dumps({"version": 2}).encode()), "newer"),
        ("A" * (limits.MAX_LINK_CHARACTERS + 1), "limit"),
    ],
    ids=range(5),
)
def test_a_bad_link_says_why(fragment, cause):
    with pytest.raises(PlaygroundError, match=cause):
        links.read(fragment)


def test_splices_add_up_to_the_whole_stream():
    rng, host, version = Random(0), ServerConfig(model=str(reference.folder())), None
    texts, held = ["a"] * 5, {"ids": [], "marks": []}
    for _ in range(100):
        texts[rng.randrange(5)] = conversations.text(rng, controls=True)
        cards = [card(text, ["user", "assistant"][index % 2]) for index, text in enumerate(texts[: rng.randint(3, 5)])]
        visit = RequestContext(
            host=host, trusted=True, tab="t", body={"desk": desk(*cards, think=rng.choice(["on", "off"]))}
        )
        update = stream.stream(visit, base=version)
        assert update.get("base") == version
        version, start = update["version"], update.get("start", 0)
        for name, column in held.items():
            column[start : start + update.get("removed", 0)] = np.frombuffer(base64.b64decode(update[name]), "<i4")
        assert held == {"ids": visit.prompt.ids.tolist(), "marks": tokens.marks_of(visit.prompt).tolist()}
