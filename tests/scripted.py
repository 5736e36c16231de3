"""A model behind the real interface that says what a test tells it to."""

import threading

from playground.engines import Choice, Requirements, Sampled

WAIT = object()  # In a reply: stay silent until the run is stopped or `go` is set.


class Scripted:
    label = "a script"
    scoring_obstacle = "A script has no probabilities."

    def __init__(self, *replies):
        self.say(*replies)

    def say(self, *replies):
        """Each reply is a text, or a list of texts, WAITs and exceptions to raise."""
        self.replies, self.requests, self.running = list(replies), [], 0
        self.wanted, self.go = Requirements(), threading.Event()

    def requirements(self):
        return self.wanted

    def generate(self, request, stop):
        self.requests.append(request)
        reply, vocabulary = self.replies.pop(0), request.prompt.checkpoint.vocabulary
        left = request.sampling.max_tokens
        self.running += 1
        try:
            for piece in [reply] if isinstance(reply, str) else reply:
                if isinstance(piece, Exception):
                    raise piece
                while piece is WAIT and not self.go.is_set():
                    if stop.wait(0.01):
                        return
                for token in [] if piece is WAIT else vocabulary.ids(piece)[:left]:
                    left -= 1
                    yield Sampled(id=token, probability=0.75, alternatives=[Choice(token, 0.75), Choice(100, 0.125)])
        finally:
            self.running -= 1
