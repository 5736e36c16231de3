"""Prompts of 64 sentences for the benchmark of Why, in five kinds. The same number always gives the same prompt."""

import re
from collections.abc import Callable
from functools import cache
from pydoc_data.topics import topics
from random import Random
from typing import NamedTuple

SENTENCES = 64

_NAMES = (
    "Anna Boris Carla David Elena Felix Greta Hugo Irene Jonas Karen Leo Maria Nils Olga Peter Rosa Simon Tara Victor"
)
_CITIES = "Paris Oslo Madrid Lima Cairo Tokyo Dublin Vienna Boston Sydney Prague Lisbon Athens Berlin Delhi Seoul"
_JOBS = "baker nurse pilot teacher lawyer farmer painter doctor chemist singer tailor banker"
_PETS = "cat dog parrot rabbit horse turtle goat hamster"
_COLOURS = "red blue green yellow black white purple orange"
_GOODS = "lamp chair kettle mirror clock carpet pillow ladder basket candle hammer blanket bucket radio sofa vase"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_EVENTS = "concert lecture market race picnic auction parade workshop match dinner tour exam debate fair play quiz"

Fact = tuple[str, str]  # A sentence, and a question that it answers


class Prompt(NamedTuple):
    """Messages as roles and their sentences. The last sentence is the question."""

    kind: str
    messages: list[tuple[str, list[str]]]

    @property
    def sentences(self) -> list[str]:
        return [sentence for _, sentences in self.messages for sentence in sentences]

    def chat(self, removed: frozenset[str] = frozenset()) -> list[dict[str, str]]:
        """The messages without some of the sentences."""
        return [
            {"role": role, "content": " ".join(each for each in sentences if each not in removed)}
            for role, sentences in self.messages
        ]


def prompt(number: int) -> Prompt:
    """The kinds take turns."""
    kind, make = list(_KINDS.items())[number % len(_KINDS)]
    return Prompt(kind, make(Random(number)))


def _people(random: Random) -> list[Fact]:
    def pick(words: str) -> str:
        return random.choice(words.split())

    facts = []
    for name in _NAMES.split():
        facts += [
            (f"{name} lives in {pick(_CITIES)}.", f"Where does {name} live?"),
            (f"{name} works as a {pick(_JOBS)}.", f"What is the job of {name}?"),
            (f"{name} owns a {pick(_COLOURS)} {pick(_PETS)}.", f"What animal does {name} own?"),
            (f"{name} is {random.randrange(20, 80)} years old.", f"How old is {name}?"),
        ]
    return random.sample(facts, len(facts))


def _records(random: Random) -> list[Fact]:
    facts = []
    for good, event in zip(_GOODS.split(), _EVENTS.split(), strict=True):
        facts += [
            (f"The {good} costs {random.randrange(5, 99)} dollars.", f"How much does the {good} cost?"),
            (f"The {good} was made in {random.choice(_CITIES.split())}.", f"Where was the {good} made?"),
            (f"The {event} is on {random.choice(_DAYS.split())}.", f"On which day is the {event}?"),
            (f"{random.choice(_NAMES.split())} organises the {event}.", f"Who organises the {event}?"),
        ]
    return random.sample(facts, len(facts))


@cache
def _manual() -> list[str]:
    """The short, plain sentences of the Python language reference that ships with Python, in their order."""
    sentences = re.split(r"(?<=\.) ", " ".join(" ".join(topics.values()).split()))
    return list(dict.fromkeys(each for each in sentences if re.fullmatch(r"[A-Z][a-z ,]{20,85}[a-z]{3}\.", each)))


def _prose(random: Random, count: int) -> list[str]:
    start = random.randrange(len(_manual()) - count)
    return _manual()[start : start + count]


def _asked(facts: list[Fact], random: Random) -> list[tuple[str, list[str]]]:
    facts = facts[: SENTENCES - 1]
    return [("user", [*(sentence for sentence, _ in facts), random.choice(facts)[1]])]


def _fact_in_prose(random: Random) -> list[tuple[str, list[str]]]:
    sentences, (fact, question) = _prose(random, SENTENCES - 2), random.choice(_people(random) + _records(random))
    sentences.insert(random.randrange(len(sentences)), fact)
    return [("user", [*sentences, question])]


def _about_prose(random: Random) -> list[tuple[str, list[str]]]:
    sentences = _prose(random, SENTENCES - 1)
    subject = max(re.findall(r"[a-z]{2,}", random.choice(sentences)), key=len)
    return [("user", [*sentences, f"What does the text above say about the word {subject}?"])]


def _chat(random: Random) -> list[tuple[str, list[str]]]:
    facts = random.sample(_people(random) + _records(random), SENTENCES - 7)
    told = [sentence for sentence, _ in facts]
    return [
        ("system", ["You keep the notes of a club.", "Answer in one short sentence.", *told[:12]]),
        ("user", told[12:27]),
        ("assistant", ["I have noted that."]),
        ("user", told[27:42]),
        ("assistant", ["Thank you.", "Is there more?"]),
        ("user", [*told[42:], "That is all.", random.choice(facts)[1]]),
    ]


_KINDS: dict[str, Callable[[Random], list[tuple[str, list[str]]]]] = {
    "people": lambda random: _asked(_people(random), random),
    "a fact in prose": _fact_in_prose,
    "records": lambda random: _asked(_records(random), random),
    "about prose": _about_prose,
    "chat": _chat,
}
