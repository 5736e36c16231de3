"""The reference for real servers: a plain forward pass of the pocket model in transformers."""

from functools import cache

import pytest
import torch
from transformers import AutoModelForImageTextToText

from playground.checkpoint import load
from tests import media
from tests.engines.servers.runs import ids, sampled

POCKET = load("pocket")
CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "The city."}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "get_weather", "description": "Weather now.", "parameters": CITY}}
TOLERANCE = 0.005


@cache
def model():
    return AutoModelForImageTextToText.from_pretrained(POCKET.path).eval()


@torch.no_grad()
def expected(asked, events):
    """The model's own probabilities at each step. A wrong or missing ID would spoil all that follow it."""
    whole = torch.tensor([[*asked.prompt.ids.tolist(), *asked.continuation, *ids(events)]])
    if asked.prompt.attachments:
        made = media.processed(asked.prompt.document, POCKET)
        inputs = {name: torch.as_tensor(made[name]) for name in made if name.startswith(("pixel", "image", "input_f"))}
        logits = model()(input_ids=whole, **inputs).logits
    else:  # The whole model would read a sampled placeholder as padding, which servers do not.
        logits = model().lm_head(model().model.language_model(whole).last_hidden_state)
    return logits[0, -len(ids(events)) - 1 : -1].softmax(-1)


def checked(asked, events, *, every_alternative=True):
    rows = expected(asked, events)
    assert any(event.probability is not None for event in sampled(events))
    for event, row in zip(sampled(events), rows, strict=True):
        if event.probability is not None:
            assert event.probability == pytest.approx(row[event.id].item(), abs=TOLERANCE)
            told = [choice.probability for choice in event.alternatives]
            count = 8 if every_alternative else len(told)  # Text cannot name a token that is part of a character.
            assert told and told == pytest.approx(row.topk(count).values.tolist(), abs=TOLERANCE)
            assert told == pytest.approx([row[choice.id].item() for choice in event.alternatives], abs=TOLERANCE)
    return rows
