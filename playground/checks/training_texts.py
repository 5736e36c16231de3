"""What is wrong with the texts of a training row: missing values, garbling, and another model's format."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks import edits, tags, training_edits
from playground.checks.finding import quoted
from playground.checks.garbled import find_garbled
from playground.checks.named_tools import check_named_tools
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, Message, steps
from playground.syntax.degenerate import final_loop

# Excel translates #N/A and #VALUE!. The last is a placeholder that was never filled in.
_NO_VALUE = re.compile(
    r"nan|NaT|<NA>|<datetime>|\[object Object\]|<noinput>"
    r"|#N/?[ABDV]|#[A-ZÀ-Ý¡¿/0]{3,10}[!?]|\{\{? ?[A-Za-z_]{3,} ?\}\}?"
)
_PERHAPS_NO_VALUE = ("None", "null", "NULL", "undefined", "NaN", "N/A", "n/a")  # Each can also be a true answer.
_PLACEHOLDER = re.compile(r"""(?<= )\{\{? ?[a-z_]{3,}(?:\[['"]\w++['"]\])? ?\}\}?""")  # Among other words
_INVISIBLE = " \t\r\n\xa0\u200b\ufeff\0"
_ESCAPE = re.compile(r"\\u[0-9a-f]{4}|\\n\\n|(?<=[.!?:,])\\n(?=[\w-])|&(?:amp|quot|#\d++);")
_MEDIA_TAG = re.compile(r"(?:^|\n)<(?:image|audio|video)>|<(?:image|audio|video)>$")
_THINK_TAGS = re.compile(r"<(think(?:ing)?)>(?:`? (?:tag|block)|.{0,80}</\1>)")
_SUBJECTS = {"user": "question", "system": "system text"}
_ALPACAS_CUE = "### Response:"
_STRUCK_OUT = re.compile(r"<s>[^<\s][^<]*+</s>")
_NEXT_TURN = re.compile(
    r"### Human:|(?<=\n)(?:### Instruction:(?=\n)|(?:User|USER|Human):(?=.*+\s++A(?:I|(?i:ssistant)):))"
)
_STOP_WORD = re.compile(r"(?<=[.!?])\s++(?:END|###)(?=\s*+\Z)")
_OF_A_STOP_WORD = (
    "This answer ends in {}, as OpenAI's first format had it. The model would learn to write that. "
    "Remove it in your file, and any ### that ends the question."
)
_REASONING_TAG = re.compile(r"\s*+<(?:reasoning|thought|scratchpad)>")
_OF_A_REASONING_TAG = (
    "This answer opens with {}, which the row does not ask for. The model would learn to write that. "
    "Remove such tags in your file, and put any reasoning in `reasoning_content`."
)
_DECODED_ROLE = re.compile(
    r"(?s)(?:system|user)\n(?=.*\n(?:model|assistant)\n)|(?:model|assistant|thought)\n++(?=[A-Z])"
    r"|analysis(?=.*assistantfinal)"
)
_OF_A_DECODED_ROLE = (
    "This answer opens with “{}”, as when a role or a channel is decoded without its markers. "
    "The model would learn to write that. Keep only the answer."
)
_SPEAKER = re.compile(r"\s*+(?:Assistant|ASSISTANT|### (?:Response|Assistant)):")


def check_texts(conversation: Conversation, checkpoint: Checkpoint) -> Iterator[RawFinding]:
    """Check each message of a row, and that the row has a question."""
    yield from check_empty_answers(conversation)
    yield from _unanswered_results(conversation)
    yield from _missing_question(conversation)
    for index, message in enumerate(conversation.messages):
        if message.role == "assistant":
            yield from _foreign_answer(checkpoint, conversation, index)
            yield from _foreign_thought(checkpoint, message, index)
            yield from _unasked_markers(conversation, index)
            yield from _loops(message, index)
            if index and message.text and message.text == conversation.messages[index - 1].text:
                detail = f"The answer in message {index + 1} only repeats the message before it. "
                detail += "Unless that is the task, one column may have been read twice."
                yield RawFinding(Code.REPEATED_MESSAGE, detail, message_index=index, mild=True)
        elif message.role in _SUBJECTS:
            yield from _question(message, index)
            yield from _foreign_question(checkpoint, conversation, index)
        if message.role != "assistant" and "<" in message.text and (tag := _MEDIA_TAG.search(message.text)):
            detail = f"{tag[0].strip()} marks the place of a file, but the row has none. The model gets it as text."
            yield RawFinding(Code.MISSING_MEDIA, detail, None, index, "content")
        yield from _garbling(message.text, index, is_json=message.role == "tool")
        if message.reasoning_content:
            yield from _garbling(message.reasoning_content, index)
            yield from _missing_value(message.reasoning_content, Code.EMPTY_ANSWER, "thought", index)


def check_empty_answers(conversation: Conversation) -> Iterator[RawFinding]:
    """Report each trained answer that has neither text nor a call, and that no other continues."""
    for index, (message, following) in enumerate(pairwise([*conversation.messages, None])):
        if not message or message.role != "assistant" or (following and following.role == "assistant"):
            continue
        if message.tool_calls or message.is_excluded:
            continue
        if _is_blank(message.text):
            detail = f"The answer in message {index + 1} is empty. It teaches the model to stop without a word."
            yield RawFinding(Code.EMPTY_ANSWER, detail, message_index=index)
        yield from _missing_value(message.text, Code.EMPTY_ANSWER, "answer", index)


def _unanswered_results(conversation: Conversation) -> Iterator[RawFinding]:
    """Where a user speaks straight after a result, the template closes the model's turn, and that end is trained."""
    for (_, message, results), (index, following, _) in pairwise(steps(conversation.messages)):
        has_results = message.tool_calls and (results or message.tool_responses)
        if has_results and following.role == "user" and not message.is_excluded and _is_blank(message.text):
            detail = f"No answer stands between a result and message {index + 1}. The model learns to stop in silence."
            yield RawFinding(Code.EMPTY_ANSWER, detail, message_index=index)


def check_empty_question(message: Message, index: int) -> Iterator[RawFinding]:
    """Report a user's message that has neither media nor a visible character."""
    if message.role == "user" and not message.media and _is_blank(message.text):
        yield RawFinding(Code.EMPTY_QUESTION, f"The question in message {index + 1} is empty.", message_index=index)


def _is_blank(text: str) -> bool:
    return not text.strip().strip(_INVISIBLE)


def _missing_value(text: str, code: Code, subject: str, index: int) -> Iterator[RawFinding]:
    if (is_doubtful := (text := text.strip()) in _PERHAPS_NO_VALUE) or _NO_VALUE.fullmatch(text):
        detail = f"The {subject} in message {index + 1} is {text}, which looks like a missing value."
        yield RawFinding(code, detail, message_index=index, mild=is_doubtful)


def _loops(message: Message, index: int) -> Iterator[RawFinding]:
    for subject, text in (("thought", message.reasoning_content or ""), ("answer", message.text)):
        if not message.is_excluded and (loop := final_loop(text := text.strip())):
            start, period = loop
            repeated, times = text[start : start + period], (len(text) - start) // period
            detail = f"The {subject} in message {index + 1} ends by repeating {quoted(repeated)} {times:,} times."
            yield RawFinding(Code.LOOP, detail, message_index=index, mild=not any(map(str.isalpha, repeated)))


def _missing_question(conversation: Conversation) -> Iterator[RawFinding]:
    roles = [message.role for message in conversation.messages]
    if "assistant" in roles and "user" not in roles[: (first := roles.index("assistant"))]:
        detail = f"No question comes before the answer in message {first + 1}. The model learns to speak unasked."
        # A greeting may well open a conversation.
        yield RawFinding(Code.EMPTY_QUESTION, detail, message_index=first, mild="user" in roles)


def _question(message: Message, index: int) -> Iterator[RawFinding]:
    subject = _SUBJECTS[message.role]
    yield from check_empty_question(message, index)
    # A column of context follows the question after a blank line.
    before, _, last = message.text.strip().rpartition("\n\n")
    yield from _missing_value(last, Code.EMPTY_QUESTION, f"end of the {subject}" if before else subject, index)
    yield from _missing_value(before.partition("\n\n")[0], Code.EMPTY_QUESTION, f"start of the {subject}", index)
    if "{" in message.text and "`" not in message.text and (unfilled := _PLACEHOLDER.search(message.text)):
        detail = f"The {subject} in message {index + 1} has {unfilled[0]}, which may be a placeholder left unfilled."
        yield RawFinding(Code.EMPTY_QUESTION, detail, message_index=index, mild=True)


def _foreign_question(checkpoint: Checkpoint, conversation: Conversation, index: int) -> Iterator[RawFinding]:
    message = conversation.messages[index]
    if checkpoint.format is not syntax.Format.GEMMA4:
        return
    subject = _SUBJECTS[message.role]
    if _THINK_TAGS.search(message.text) and any(map(_has_thought, conversation.messages[index:])):
        detail = f"The {subject} in message {index + 1} speaks of <think> tags, but Gemma thinks in its own channel. "
        detail += "Remove that instruction, or the model learns to ignore it."
        yield RawFinding(Code.FOREIGN_THINKING, detail, None, index, "content", fixable=False)
    elif marker := _format_marker(message.text):
        detail = f"The {subject} in message {index + 1} has {marker}, so it was already formatted for another model."
        yield RawFinding(Code.FORMATTED_TWICE, detail, None, index, "content")


def _has_thought(message: Message) -> bool:
    return message.role == "assistant" and bool(message.reasoning_content or edits.split_thought(message.text))


def _format_marker(question: str) -> str | None:
    return _ALPACAS_CUE if question.rstrip().endswith(_ALPACAS_CUE) else tags.used_marker(question)


def _unasked_markers(conversation: Conversation, index: int) -> Iterator[RawFinding]:
    """Such a marker may be meant, so no fix removes it. One that the row asks for is not reported."""
    message = conversation.messages[index]
    for found, detail in (
        (_REASONING_TAG.match(message.text), _OF_A_REASONING_TAG),
        (_DECODED_ROLE.match(message.text), _OF_A_DECODED_ROLE),
        (_STOP_WORD.search(message.text, max(len(message.text) - 20, 0)), _OF_A_STOP_WORD),
    ):
        if found and not message.is_excluded and not _asks_for(conversation.messages[:index], found[0].lstrip()):
            yield RawFinding(
                Code.FOREIGN_ANSWER, detail.format(found[0].strip()), None, index, "content", fixable=False
            )


def _asks_for(messages: Sequence[Message], marker: str) -> bool:
    """A ### that ends a question is the old format's separator, and no request."""
    return any(marker in each.text.rstrip().removesuffix("\n###") for each in messages if each.role != "assistant")


def _garbling(text: str, index: int, *, is_json: bool = False) -> Iterator[RawFinding]:
    """JSON has escapes by right. `check_printed_objects` reports the needless ones."""
    if garbled := find_garbled(text):
        detail = f"Message {index + 1} has {quoted(garbled)}, as when a file was opened in another encoding."
        yield RawFinding(Code.GARBLED_TEXT, detail, message_index=index)
    elif "_x000D_" in text:
        detail = f"Message {index + 1} has _x000D_, which is how an Excel file spells a carriage return."
        yield RawFinding(Code.GARBLED_TEXT, detail, message_index=index)
    elif not is_json and ("\\" in text or "&" in text) and (escape := _ESCAPE.search(text)):
        detail = (
            f"Message {index + 1} spells out {escape[0]}. Unless that is code, the text was escaped once too often."
        )
        yield RawFinding(Code.GARBLED_TEXT, detail, message_index=index, mild=True)


def _foreign_thought(checkpoint: Checkpoint, message: Message, index: int) -> Iterator[RawFinding]:
    thought = message.reasoning_content
    if not thought or checkpoint.format is not syntax.Format.GEMMA4 or message.is_excluded:
        return
    found = training_edits.THINK_TAG.search(thought) or training_edits.foreign_end(thought)
    if marker := found[0].strip() if found else tags.used_marker(thought):
        detail = f"This thought has the marker {marker} in its text. The model would learn to write it there."
        yield RawFinding(Code.FOREIGN_ANSWER, detail, None, index, "reasoning_content")


def _foreign_answer(checkpoint: Checkpoint, conversation: Conversation, index: int) -> Iterator[RawFinding]:
    message = conversation.messages[index]
    if checkpoint.format is not syntax.Format.GEMMA4 or message.is_excluded:
        return
    declared = {tool.name for tool in conversation.tools or ()}
    for markup in syntax.foreign_markup(message.text):
        if markup.kind == "thought" and not edits.split_thought(message.text):
            detail = f"This answer opens {markup.notation} and never closes them. It may have been cut short."
            yield RawFinding(Code.FOREIGN_ANSWER, detail, None, index, "content")
        # An answer may well be JSON with a name in it.
        if markup.kind == "call" and (markup.notation != "JSON" or markup.calls[0].name in declared):
            detail = f"This answer writes a call in {markup.notation}. The model would learn that in place of its own "
            yield RawFinding(Code.FOREIGN_ANSWER, detail + "calls, which servers parse.", None, index, "content")
            return
    found = training_edits.foreign_end(message.text) or _SPEAKER.match(message.text) or _NEXT_TURN.search(message.text)
    if marker := found[0].strip() if found else tags.used_marker(message.text):
        detail = f"This answer has the marker {marker} in its text. The model would learn to write it there."
        if marker == syntax.EOS:
            detail += f" TRL appends one to a row of text, which should end with its answer's {syntax.TURN_CLOSE}."
        before = conversation.messages[index - 1].text if index else ""
        may_be_html = marker == "</s>" and bool(_STRUCK_OUT.fullmatch(message.text) or before.rfind("<s>") > 0)
        detail = (
            "This answer ends in a </s> that follows an <s>. Unless that is HTML, remove it." if may_be_html else detail
        )
        yield RawFinding(Code.FOREIGN_ANSWER, detail, None, index, "content", mild=may_be_html)
    if conversation.tools and not message.tool_calls:
        yield from check_named_tools(message.text, conversation.tools, Code.FOREIGN_ANSWER, index)
