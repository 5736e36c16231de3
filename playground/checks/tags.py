"""Tags that look like control tokens, but are ordinary text to the model."""

import re
from typing import Literal, NamedTuple

from playground import syntax
from playground.checks.finding import listed
from playground.syntax import Format

TagCode = Literal["other-generation", "foreign-thinking", "foreign-marker", "near-miss"]
TAG = re.compile(r"<[|｜/\\ ]{0,3}([A-Za-z_▁-]{3,20}|[\"'“”])[|｜/\\ ]{0,3}>|\[/?INST\]")

_NAMES = {token.strip("<|>") for token in syntax.CONTROLS} | {"'", "“", "”"}
_THINKING = {"<think>": syntax.THOUGHT_OPENER, "</think>": syntax.CHANNEL_CLOSE}
_THINKING |= {tag.replace("think", "thinking"): ours for tag, ours in _THINKING.items()}
_FOREIGN = {"<|im_start|>", "<|im_end|>", "<|eot_id|>", "<|start_header_id|>", "[INST]", "[/INST]", "<tool_call>"}
_MARKER = re.compile(
    r"<[|｜][\w▁]++[|｜]>|</think>|</?seed:think>|◁/?think▷|<(?:start|end)_of_turn>|<functioncall>|\[/?(?:INST|THINK)\]"
)
_QUOTES = "`'\"“”‘’()"


class Imitation(NamedTuple):
    """What is wrong with a tag, and the control token that was meant, if that is plain."""

    code: TagCode
    message: str
    meant: str | None = None


def classify(found: re.Match[str], format: Format) -> Imitation | None:
    """What a match of `TAG` imitates in a Gemma format. None for a real control token, or for a tag like `<b>`."""
    tag, name = found[0], (found[1] or "").lower().replace("-", "_").replace("▁", "_")
    gemma4, ordinary = format is Format.GEMMA4, f"{tag} is ordinary text to this model."
    if tag in syntax.CONTROLS:
        if format in syntax.CONTROLS[tag].formats:
            return None
        turn = syntax.TURNS[format]
        meant = turn.opener if tag in syntax.TURN_OPENERS else turn.closer if tag in syntax.TURN_CLOSERS else None
        detail = f"{ordinary} It belongs to {'Gemma 1 to 3' if gemma4 else 'Gemma 4'}"
        return Imitation("other-generation", detail + (f"; this model has {meant}." if meant else "."), meant)
    if tag in _THINKING:
        detail = f"{ordinary} It is another model's tag for thoughts"
        detail += f"; Gemma 4 thinks between {syntax.CHANNEL_OPEN} and {syntax.CHANNEL_CLOSE}." if gemma4 else "."
        return Imitation("foreign-thinking", detail, _THINKING[tag] if gemma4 else None)
    if tag in _FOREIGN:
        detail = f"{ordinary} It is from another model's chat format."
        advice = " A text of whole turns becomes messages if Raw is switched off, or in `fix`."
        return Imitation("foreign-marker", detail + (advice if tag == "<|im_start|>" else ""))
    if name in _NAMES and ("|" in tag or "｜" in tag or name.endswith("turn")):
        alike = [token for token, control in syntax.CONTROLS.items() if format in control.formats]
        alike = [token for token in alike if token.strip("<|>") == (name if name[0].isalpha() else '"')]
        bare = re.sub(r"[\\ ]", "", tag.lower().replace("｜", "|"))
        closers = [token for token in alike if "/" in tag and not token.startswith("<|")]
        alike = [bare] if bare in alike else closers or alike
        detail = f"{tag} is ordinary text, not a control token."
        detail += f" The model knows {listed(alike)}." if alike else " No token of this model is spelt so."
        return Imitation("near-miss", detail, alike[0] if len(alike) == 1 else None)
    return None


def used_marker(text: str) -> str | None:
    """The first marker of another model that a text uses, at the edge of a line or against a word.

    One that stands in quotes, in a code block or between the words of a sentence is only mentioned.
    """
    if "<" not in text and "[" not in text and "◁" not in text:
        return None
    for prose in text.split("```")[::2]:
        for found in _MARKER.finditer(prose):
            before, after = prose[max(found.start() - 1, 0) : found.start()], prose[found.end() : found.end() + 1]
            is_quoted = any(each and each in _QUOTES for each in (before, after))
            if not is_quoted and (before != " " or after in ("\n", "")) and not _is_gemma_4(found[0]):
                return found[0]
    return None


def _is_gemma_4(tag: str) -> bool:
    return tag in syntax.CONTROLS and Format.GEMMA4 in syntax.CONTROLS[tag].formats
