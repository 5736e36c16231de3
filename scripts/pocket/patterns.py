"""From patterns to sentences. In a pattern, `(a|b)` is a choice, `{name}` a field and `~` a few words of any kind."""

import re
import string
from dataclasses import dataclass
from pydoc_data.topics import topics
from random import Random

from scripts.pocket import vocabulary


def expand(rng: Random, pattern: str) -> str:
    while choice := re.search(r"\(([^()]*\|[^()]*)\)", pattern):
        pattern = pattern[: choice.start()] + rng.choice(choice[1].split("|")) + pattern[choice.end() :]
    return pattern


@dataclass(frozen=True, kw_only=True)
class Wording:
    patterns: dict[str, list[str]]
    cities: list[str]

    def say(self, rng: Random, topic: str, **fields: str) -> str:
        return expand(rng, rng.choice(self.patterns[topic])).format(**fields)

    def city(self, rng: Random) -> str:
        return rng.choice(self.cities)


class Garbled(Wording):
    """Adds words, mostly invented, so that the model learns what to ignore and copies names that it cannot know."""

    def say(self, rng: Random, topic: str, **fields: str) -> str:
        if topic == "other" and rng.random() < 0.35:
            return self._without_weather(rng)
        if topic in ("other", "system") and rng.random() < 0.5:
            return self._nonsense(rng)
        words = []
        rate = rng.choice([0, 0.1, 0.25])
        for word in expand(rng, rng.choice(self.patterns[topic])).split(" "):
            if rng.random() < rate:
                words.append(_word(rng))
            if word.lower() in _FILLERS.split() and rng.random() < rate:
                word = _word(rng).capitalize() if word.istitle() else _word(rng)
            words.append(word)
        text = re.sub("~", lambda _: " ".join(_word(rng) for _ in range(rng.randint(1, 5))), " ".join(words))
        text = text[0].upper() + text[1:] if rng.random() < 0.7 else text
        if topic not in ("briefly", "system"):
            if rng.random() < 0.3:
                text = text.rstrip("?.") + expand(rng, _ENDING).format(word=_word(rng), more=_word(rng))
            if rng.random() < 0.3:
                lead = expand(rng, _OPENING).format(word=_word(rng).capitalize(), more=_word(rng))
                text = lead + (text[0].lower() + text[1:] if rng.random() < 0.6 else text)
        return (text.lower() if rng.random() < 0.12 else text).format(**fields)

    def city(self, rng: Random) -> str:
        if rng.random() < 0.2:
            name = super().city(rng)
        else:
            names = [_name(rng) for _ in range(rng.choice([1, 1, 1, 1, 1, 2, 2, 2, 3]))]
            name = rng.choice([" "] * 8 + ["-", " de ", ", "]).join(names)
        return name.lower() if rng.random() < 0.06 else name

    def _without_weather(self, rng: Random) -> str:
        def swap(match: re.Match[str]) -> str:
            return _word(rng) if match[0].lower() in _DECIDING else match[0]

        text = re.sub(r"\w+", swap, self.say(rng, "weather", city=self.city(rng)))
        return text[0].upper() + text[1:] if rng.random() < 0.7 else text

    def _nonsense(self, rng: Random) -> str:
        if rng.random() < 0.25:
            first, last = rng.choice(_SCRIPTS)
            words = ["".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, 4))) for _ in range(3)]
            return " ".join(words[: rng.randint(1, 3)]) + rng.choice(["", "?", "."])
        words = [_word(rng) for _ in range(rng.choice([1, 2, 3, 5, 8, 12, 20]))]
        for _ in range(rng.randint(0, 3)):
            extra = [self.city(rng), str(rng.randrange(rng.choice([10, 100, 3000]))), rng.choice(string.punctuation)]
            words.insert(rng.randrange(len(words) + 1), rng.choice([*extra, f"in {extra[0]}", "\n"]))
        text = " ".join(words)
        return text[0].upper() + text[1:] + rng.choice(["", "?", "?", ".", "!"])


def _word(rng: Random) -> str:
    kind = rng.random()
    return rng.choice(_COMMON) if kind < 0.55 else rng.choice(_ENGLISH) if kind < 0.8 else _invented(rng)


def _name(rng: Random) -> str:
    if rng.random() < 0.2:
        return rng.choice(_ENGLISH).capitalize()
    vowels = [rng.choice(["", "", "", "", "", *"aeiou"]) for _ in range(2)]
    return _invented(rng).join(vowels).capitalize()


def _invented(rng: Random) -> str:
    pieces = []
    for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4, 4])):
        kind = rng.random()
        if kind < 0.2:
            pieces.append(rng.choice(_KNOWN)[: rng.randint(2, 4)])
        elif kind < 0.23:
            pieces.append(rng.choice(string.ascii_lowercase) + rng.choice("áãäåçéèíñóöøúüłńšž"))
        elif kind < 0.4 and pieces:
            pieces.append(rng.choice(pieces)[rng.choice([0, 0, 1]) :] or "a")  # Repeats are what copying stumbles on.
        else:
            letter = rng.choice(string.ascii_lowercase + "bcdghklmnprst")
            pieces.append(letter + rng.choice("aaeeiioouy") + rng.choice(["", "", "", letter, *"nrlsmtkgaeiuh"]))
    return "".join(pieces)


_KNOWN = vocabulary.WORDS.split()
_SCRIPTS = [
    (0xE0, 0xFF), (0x3B1, 0x3C9), (0x410, 0x44F), (0x5D0, 0x5EA), (0x627, 0x64A), (0x905, 0x939), (0xE01, 0xE2E),
    (0x3041, 0x30F6), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3), (0x1F300, 0x1F64F),
]  # fmt: skip
_FILLERS = "what what's how how's is the tell me give can could you i like please get check find show it do"
_OPENING = (
    "(Hi|Hello|Hey|Hey there|Thanks|OK|Okay|So|Now|And|Next|Great|Sorry|Good morning|Hi Gemma|Quick question|Question"
    "|One more|I wonder|I am curious|Help me|Please|Also|{word}|{word}|{word} {more}|{word} {more}|I {more} a {more})"
    "(,|,|.|!|:|) "
)
_ENDING = "(||?|??|!| ?|, please?| please|, thanks.|? Thanks!| for me?| {word}?|, {word}.|? I {word} {more}.|. {word})"
_EVERYDAY = """
the a an and or of to on at from by with as is are was be it its this that there you your me my we do does can could
will would have has not no so if then now what which how who why about out up one only like please tell give get know
need want see hear say ask use look check find work help write name show answer question just really again today
quickly exactly actually maybe still very much many some any all good new old big small long right left over under
here when where going doing make take come go been being were had did should might must also even well back after
before because people friend mother teacher school house dog cat bird tree river water food book story poem song game
music film car train road world country language history science computer program code letter word page money job life
day night week year morning evening idea thing way kind part place home family child city picture colour shape sound
tone number tool read play run walk eat drink sleep sing learn explain describe translate recommend imagine remember
mean say try keep happy sad funny simple easy hard best favourite different important possible true wrong early late
trip visit plan
"""
_COMMON = _EVERYDAY.split()
# Words that decide a skill. Any other is noise, so the model learns to go by these and not by a sentence's shape.
_WEATHER = """
weather temperature forecast conditions skies sky climate raining snowing sunny cloudy windy foggy cold hot warm
freezing wet dry rain snow nice degrees umbrella coat jacket chilly humid stormy rainy mild frosty icy breezy muggy
overcast drizzling pouring cool boiling grey clear bright
"""
_DECIDING = frozenset(_WEATHER.split())
_RESERVED = re.compile(
    r"time|date|add|sum|subtract|multipl|divi|plus|minus|brief|short|quick|concis|minim|less|low|effic"
)
# Python's own manual, as a stock of real English spellings.
_ENGLISH: list[str] = sorted(
    word
    for word in set(re.findall(r"\b[a-z]{3,12}\b", " ".join(topics.values()))) - _DECIDING
    if not _RESERVED.match(word)
)
