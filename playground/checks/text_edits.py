"""The fixes for raw prompts. Each mends its kind of finding throughout, and keeps every word."""

import re

from playground import syntax
from playground.checks import tags
from playground.checks.context import is_large
from playground.checks.finding import TextFix
from playground.conversation import standard_role, turn_role
from playground.prompt import Prompt
from playground.syntax import EMPTY_THOUGHT, Format
from playground.syntax import TURN_CLOSER_PATTERN as CLOSER
from playground.syntax import TURN_OPENER_PATTERN as OPENER


def respell(code: tags.TagCode) -> TextFix:
    """The fix that puts the checkpoint's own tokens in place of one kind of imitation."""

    def edit(prompt: Prompt) -> str:
        def replacement(found: re.Match[str]) -> str:
            tag = tags.classify(found, prompt.checkpoint.format)
            return tag.meant if tag and tag.code == code and tag.meant else found[0]

        return tags.TAG.sub(replacement, prompt.text)

    return TextFix("Use this model's tokens", edit)


def _replacing(label: str, pattern: str, replacement: str) -> TextFix:
    return TextFix(label, lambda prompt: re.sub(pattern, replacement, prompt.text))


def _close_turns(prompt: Prompt) -> str:
    closers = {turn.opener: turn.closer for turn in syntax.TURNS.values()}
    pieces = re.split(f"({OPENER})", prompt.text)
    for index in range(2, len(pieces) - 1, 2):
        if not re.search(CLOSER, pieces[index]):
            pieces[index] += f"{closers[pieces[index - 1]]}\n"
    return "".join(pieces)


def _rename_roles(prompt: Prompt) -> str:
    return re.sub(rf"({OPENER})(\w+)", lambda found: found[1] + turn_role(standard_role(found[2])), prompt.text)


def _model_header(prompt: Prompt) -> str:
    checkpoint = prompt.checkpoint
    header = f"{syntax.TURNS[checkpoint.format].opener}model\n"
    if checkpoint.format is Format.GEMMA4 and is_large(checkpoint) and syntax.THINK not in prompt.text:
        return header + EMPTY_THOUGHT
    return header


def _make_user_turn(prompt: Prompt) -> str:
    turn, text = syntax.TURNS[prompt.checkpoint.format], prompt.text.removeprefix(syntax.BOS).strip()
    return f"{syntax.BOS}{turn.opener}user\n{text}{turn.closer}\n{_model_header(prompt)}"


def _open_model_turn(prompt: Prompt) -> str:
    closer = "" if prompt.state.role is None else syntax.TURNS[prompt.checkpoint.format].closer
    return f"{prompt.text.rstrip()}{closer}\n{_model_header(prompt)}"


def _think(prompt: Prompt) -> str:
    before, opener, rest = prompt.text.partition(syntax.TURN_OPEN)
    if rest.startswith("system\n"):
        return f"{before}{opener}system\n{syntax.THINK}\n" + rest.removeprefix("system\n")
    return f"{before}{opener}system\n{syntax.THINK}\n{syntax.TURN_CLOSE}\n{opener}{rest}"


ONE_BOS = TextFix("Start with one <bos>", lambda prompt: syntax.BOS + prompt.text.lstrip().replace(syntax.BOS, ""))
REMOVE_EOS = _replacing("Remove <eos>", r"<eos>(?!\s*\Z)", "")
CLOSE_TURNS = TextFix("Close the turn", _close_turns)
RENAME_ROLES = TextFix("Use the standard role", _rename_roles)
NEWLINE_AFTER_ROLE = _replacing("Mend the header", rf"({OPENER}) *(system|user|model)(?:\s++\Z|[ \r]*\n?)", r"\1\2\n")
NEWLINE_AFTER_TURN = _replacing("Add the newline", rf"({CLOSER})(?={OPENER})", r"\1\n")
REMOVE_SPACE = _replacing("Remove the extra space", rf"({CLOSER})\s+(?={OPENER}|\Z)", r"\1\n")
ADD_LABEL = _replacing("Add the label", r"<\|channel>(?:\s*thought\b[ \r]*\n?)?", syntax.THOUGHT_OPENER)
MAKE_USER_TURN = TextFix("Make it a user turn", _make_user_turn)
OPEN_MODEL_TURN = TextFix("Open a model turn", _open_model_turn)
THINK = TextFix("Add <|think|>", _think)
ADD_EMPTY_THOUGHT = TextFix("Add the empty thought", lambda prompt: prompt.text + EMPTY_THOUGHT)
REMOVE_EMPTY_THOUGHT = TextFix("Remove the empty thought", lambda prompt: prompt.text.removesuffix(EMPTY_THOUGHT))
ENCODE_AGAIN = TextFix("Encode the text again", lambda prompt: prompt.text)
