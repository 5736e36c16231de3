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
from playground.reading import Opened, read
from playground.ui import links, tokens
from playground.ui.editor_state import EditorState
from playground.ui.loading import state_of
from scripts.client import Tab, card, desk
from tests import conversations, reference
from tests.serving import serving


@pytest.mark.parametrize("seed", range(60))
def test_a_conversation_survives_the_editor_and_a_link(seed):
    data, checkpoint = conversations.conversation(Random(seed), controls=seed % 2), reference.checkpoint()
    opened = state_of(Opened(document=Conversation.model_validate(data)))
    followed, model = links.read(links.write(opened, links.MadeWith(name="pocket"))[0])
    assert model.name == "pocket"
    assert render(followed.document(checkpoint), checkpoint).ids.tolist() == reference.apply(data)


def test_a_link_leaves_out_what_is_switched_off():
    tool = {"text": "{}", "saved": "Secret"}
    off = desk(card("Hi"), system=card("Secret", "system"), raw="Secret", low_instruction="Secret", tools=[tool])
    raw = desk(card("Secret"), raw_on=True, raw="Hi", rest='{"Secret": 1}')
    for state in (off, raw):
        shared = links.read(links.write(EditorState.model_validate(state), links.MadeWith())[0])[0].model_dump_json()
        assert "Hi" in shared and "Secret" not in shared


def packed(data):
    return base64.urlsafe_b64encode(zlib.compress(data)).decode()


@pytest.mark.parametrize(
    ("fragment", "cause"),
    [
        (links.write(EditorState(), links.MadeWith())[0][:-9], "cut short"),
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
    rng, checkpoint, version = Random(0), reference.checkpoint(), None
    texts, held = ["a"] * 5, {"ids": [], "marks": []}
    with serving(model=str(reference.folder())) as url:
        tab = Tab(url)
        for _ in range(100):
            texts[rng.randrange(5)] = conversations.text(rng, controls=True)
            cards = [card(text, ["user", "assistant"][i % 2]) for i, text in enumerate(texts[: rng.randint(3, 5)])]
            state = desk(*cards, think=rng.choice(["on", "off"]))
            update = tab.call("stream", desk=state, base=version)
            assert update["base"] == version
            version, start = update["version"], update["start"]
            for name, column in held.items():
                column[start : start + update["removed"]] = np.frombuffer(base64.b64decode(update[name]), "<i4")
            prompt = render(EditorState.model_validate(state).document(checkpoint), checkpoint)
            assert held == {"ids": prompt.ids.tolist(), "marks": tokens.marks_of(prompt).tolist()}


@pytest.mark.parametrize("asks", [False, True])
def test_a_lone_system_message_gains_no_user_turn(asks):
    data = {"messages": [{"role": "system", "content": "Be brief."}], "add_generation_prompt": asks}
    checkpoint = reference.checkpoint()
    assert render(state_of(read(data)).document(checkpoint), checkpoint).ids.tolist() == reference.apply(data)


def test_unknown_keys_of_calls_and_results_survive_the_editor():
    call = {"id": "a", "type": "custom", "index": 0, "function": {"name": "f", "arguments": {}, "strict": True}}
    result = {"name": "f", "response": 1, "tool_call_id": "a", "took": 2}
    message = {"role": "assistant", "content": "", "tool_calls": [call], "tool_responses": [result]}
    state = state_of(Opened(document=Conversation(messages=[message])))
    assert state.document(reference.checkpoint()).messages[0].plain() == message
