"""Short ways to ask an engine."""

import threading

from playground.conversation import Conversation
from playground.engines import Notice, Request, Reused, Sampled, Sampling
from playground.prompt import render


def asking(text, **switches):
    return Conversation(messages=[{"role": "user", "content": text}], **switches)


def request(conversation, checkpoint, continuation=(), visitor="", **sampling):
    settings = Sampling(**{"temperature": 0, "max_tokens": 40} | sampling)
    prompt = render(conversation, checkpoint)
    return Request(prompt=prompt, sampling=settings, continuation=continuation, visitor=visitor)


def run(server, asked):
    return list(server.generate(asked, threading.Event()))


def sampled(events):
    return [event for event in events if isinstance(event, Sampled)]


def ids(events):
    return [event.id for event in sampled(events)]


def notices(events):
    return " ".join(event.text for event in events if isinstance(event, Notice))


def reused(events):
    (count,) = [event.count for event in events if isinstance(event, Reused)]
    return count
