"""A chat as people copy it out of a chatbot, with a speaker's name at the start of each turn."""

import re
from itertools import pairwise
from textwrap import shorten

from playground.conversation import Json
from playground.reading.opened import ConversionLog

_SPEAKERS = {"system": "system"} | dict.fromkeys(["user", "human", "you", "me"], "user")
_CHATBOTS = ("ChatGPT", "Claude", "Copilot", "DeepSeek", "Gemini", "Gemma", "Grok")
_SPEAKERS |= dict.fromkeys(["assistant", "model", "ai", "bot", *map(str.lower, _CHATBOTS)], "assistant")
_LABEL = re.compile(
    rf"^({'|'.join(_SPEAKERS)})( said| responded)?(?(2)(?::|\r?$)|:)", re.MULTILINE | re.IGNORECASE | re.ASCII
)
_BOLD_LABEL = re.compile(rf"(?mi)^\*\*({'|'.join(_SPEAKERS)})(?::\*\*|\*\*:)")  # In Markdown
_BARE_NAME = re.compile(rf"(?m)^(You|{'|'.join(_CHATBOTS)})\r?$")
_OWN_NAME = re.compile(r"(\w{1,20}(?: \w{1,20})?):")
_OF_A_CHATBOT = re.compile(rf"^(You|{'|'.join(_CHATBOTS)})( said| responded)(?::|\r?$)", re.MULTILINE)
# What a chatbot's page itself writes at the start or the end of a turn
_THINKING = r"(?:Show|Hide) thinking|Thought for (?:\d[\dhms ]{0,12}|a few |a couple of )(?:seconds?|minutes?)?"
_FOOTER = rf"(?:{'|'.join(_CHATBOTS)}) (?:is AI and )?can make mistakes[.,].{{0,100}}"
_PAGE_LINE = re.compile(rf"\A(?:{_THINKING})\r?\n|\n(?:{_THINKING}|{_FOOTER})\Z")
_ADVICE = "begin every question with “User:” and every answer with “Assistant:”, and open the chat again."


def is_transcript(text: str) -> bool:
    """Whether a text has several turns, told apart by their speakers' names."""
    return len(_split(text.strip())[1]) > 1


def messages_of(text: str, report: ConversionLog) -> list[Json]:
    """Its turns, if it is a transcript. Otherwise all of it is one user's message."""
    heading, turns = _split(text := text.strip())
    if len(turns) < 2:
        if (first := _LABEL.search(text)) and is_transcript(text[first.start() :]):
            said = f"It was not split into turns, since other text comes before “{first[0]}”. "
            report.note("surrounding-text", said + "Delete that, or begin each question with “Me:”.")
        return [{"role": "user", "content": text}]
    if heading:
        report.loss("surrounding-text", f"Left out, as it is before the first speaker: “{shorten(heading, 200)}”.")
    if lines := dict.fromkeys(line.strip() for each in turns for line in _PAGE_LINE.findall(each["content"])):
        turns = [each | {"content": _PAGE_LINE.sub("", each["content"]).strip()} for each in turns]
        said = shorten(", ".join(f"“{each}”" for each in lines), 200)
        report.note("surrounding-text", f"Left out, as the words of the chatbot's page: {said}.")
    if inner := next((label for each in turns for label in _LABEL.finditer(each["content"])), None):
        said = f"“{inner[0].strip()}” was kept as text. If it starts a turn, give each speaker one name throughout."
        report.note("surrounding-text", said)
    if all(each["role"] != "assistant" for each in turns):
        said = "No speaker was known as the model, so any answers stand in the user's messages. "
        report.loss("surrounding-text", f"{said}To split them off, {_ADVICE}")
    return turns


def _split(text: str) -> tuple[str, list[Json]]:
    """What a chatbot's page has above the chat, and the turns. Text above a first answer is its question."""
    text = _BOLD_LABEL.sub(r"\1:", text) if _BOLD_LABEL.match(text) else text
    if not (labels := _labels(text)):
        return text, []
    ends = [*(each.start() for each in labels[1:]), len(text)]
    spans = zip(labels, ends, strict=True)
    turns = [{"role": _role(label), "content": text[label.end() : end].strip()} for label, end in spans]
    above = text[: labels[0].start()].strip()
    if above and _role(labels[0]) == "assistant":
        return "", [{"role": "user", "content": above}, *turns]
    return above, turns


def _labels(text: str) -> list[re.Match[str]]:
    """The names that begin turns. One in another style, as `Model: XPS 13` after `ChatGPT said:`, is part of a turn."""
    # A chatbot's own wording counts anywhere. A "User:" below other text may be an example in an instruction.
    if not (first := _LABEL.match(text) or _OF_A_CHATBOT.search(text)):
        return _alternating(list(_BARE_NAME.finditer(text))) or _labels_with_own_name(text)
    later = _LABEL.finditer(text, first.end())
    alike = [each for each in later if bool(each[2]) == bool(first[2]) and _role(each) != "system"]
    # Each role keeps its first name. "Model:" also names a product, so any other name goes before it.
    names: dict[str, str] = {}
    for label in [first, *sorted(alike, key=lambda each: each[1].lower() == "model")]:
        names.setdefault(_role(label), label[1].lower())
    return [first, *(each for each in alike if names[_role(each)] == each[1].lower())]


def _labels_with_own_name(text: str) -> list[re.Match[str]]:
    """The names in a chat that begins with a person's own."""
    if not ((own := _OWN_NAME.match(text)) and (other := _LABEL.search(text)) and _role(other) == "assistant"):
        return []
    return _alternating(list(re.finditer(f"(?m)^({own[1]}|{other[1]}):", text)))


def _alternating(labels: list[re.Match[str]]) -> list[re.Match[str]]:
    """Names that could also be other words count only if they open the text and take turns more than once."""
    take_turns = all(_role(one) != _role(other) for one, other in pairwise(labels))
    return labels if labels[2:] and labels[0].start() == 0 and take_turns else []


def _role(label: re.Match[str]) -> str:
    return _SPEAKERS.get(label[1].lower(), "user")
