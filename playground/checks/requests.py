"""Whether a request's settings suit its prompt: the limits on length, the stops, and what a server does differently."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from playground import syntax
from playground.checks.arguments import declared_tools
from playground.checks.boundaries import thinking_is_on
from playground.checks.comparison import compare
from playground.checks.compatibility import stop_names
from playground.checks.context import is_large
from playground.checks.demands import demanded_tool, demands_a_call
from playground.checks.finding import quoted
from playground.checks.named_tools import check_named_tools
from playground.checks.registry import Code, RawFinding
from playground.checks.repeats import check_last_calls, check_last_results, check_repeated_messages
from playground.checks.settings import check_settings
from playground.checks.training_texts import check_empty_question
from playground.conversation import Conversation, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.prompt.training import trained, with_empty_thought
from playground.reading import Opened
from playground.reading.settings import REPLY_LIMITS
from playground.syntax import Format

_GENERATION = re.compile(r"{%[-+]?\s*generation\b")
_NOT_WORDS = re.compile(r"<[^<>\s]{1,40}>|\[img-\d+\]|[^A-Za-z0-9]")
_THOUGHT_BUDGETS = ("thought_budget", "thinking_token_budget")
# What a thought of several paragraphs and every call contain, with \0 where the model's own words go
_THOUGHT_START = f"{syntax.THOUGHT_OPENER}\0\n\n\0{syntax.CHANNEL_CLOSE}"
_CALL = f"{syntax.CALL_OPEN}call:\0{{\0:{syntax.QUOTE}}}{syntax.CALL_CLOSE}"
_TRL_MAX_LENGTH = 1024  # The default of SFTConfig and DPOConfig
_ROOM_TO_THINK = 1024  # In tokens. A rule of thumb: thoughts on simple questions often take several hundred.


def check_request(opened: Opened, prompt: Prompt) -> Iterator[RawFinding]:
    """Check the prompt's length, and the settings of the request that it came in."""
    request, checkpoint = opened.request, prompt.checkpoint
    yield from _length(request, prompt)
    if opened.is_training_row and "max_length" not in request:
        if not opened.from_batch:
            yield from _beyond_default_length(prompt)
    elif opened.is_training_row:
        yield from _cut_with_empty_thought(request, prompt)
    yield from _other_tokenizer(opened.logged_text, prompt)
    yield from _other_prompt(opened.logged_prompt, prompt)
    if opened.kind in ("request", "exchange"):
        yield from check_settings(request)
        yield from _last_assistant_message(request, prompt)
        yield from _tools_and_history(opened, prompt)
    if not request or checkpoint.format is Format.OTHER or not checkpoint.template:
        return
    if not opened.reply:  # With a reply, it is known whether the thought fitted.
        yield from _room_to_think(request, prompt)
    if request.get("return_assistant_tokens_mask") and not _GENERATION.search(checkpoint.template.source):
        detail = "The assistant mask will be all zeros. transformers needs {% generation %} blocks for it, and this "
        detail += "template has none. Export the labels from here, or use a training template."
        yield RawFinding(Code.EMPTY_MASK, detail, field="return_assistant_tokens_mask")
    words = [each for each in _list(request.get("stop")) if isinstance(each, str)]
    written = "\0".join([_THOUGHT_START if thinking_is_on(prompt) else "", _CALL if declared_tools(prompt) else ""])
    for word in words:
        if word and word in written:
            detail = f"The stop string {word!r} is part of how this model writes a thought or a call. The server ends "
            yield RawFinding(Code.EARLY_STOP, detail + "the reply there, before it is whole.", field="stop")
        elif word in syntax.CONTROLS and word not in checkpoint.controls:
            detail = f"The stop string {word} is from another Gemma generation. It is ordinary text to this model, and "
            yield RawFinding(Code.STALE_STOP, detail + "cuts off a reply that mentions it. Remove it.", field="stop")
    for key in ("stop_token_ids", "eos_token_id"):
        given = {each for each in _list(request.get(key)) if isinstance(each, int)}
        stops = given | {checkpoint.controls.get(word) for word in words}
        if given and (missing := stop_names(checkpoint, checkpoint.stop_ids - stops)):
            detail = f"The request does not stop at {missing}. Unless the server adds that, the model runs on and "
            yield RawFinding(Code.MISSING_STOP, detail + "writes what should come from others.", field=key)


def _tools_and_history(opened: Opened, prompt: Prompt) -> Iterator[RawFinding]:
    """Check `tool_choice` against the tools, and the history for what an agent did wrong before this request."""
    if not isinstance(conversation := prompt.document, Conversation):
        return
    tools, choice = conversation.tools or [], opened.request.get("tool_choice")
    name = demanded_tool(choice)
    if (name and name not in {tool.name for tool in tools}) or (demands_a_call(choice) and not tools):
        detail = f"`tool_choice` demands a call to {quoted(name) if name else 'a tool'}, which is not declared."
        yield RawFinding(Code.UNDECLARED_TOOL, detail, field="tool_choice")
    if opened.request and not tools and any(each.role == "tool" for each in conversation.messages[-1:]):
        detail = "The request brings a result, but no tools. The model does not see them, and a server parses no call."
        yield RawFinding(Code.DROPPED_TOOLS, detail, field="tools")
    roles = {message.role for message in conversation.messages}
    if "user" not in roles and roles != {"system"}:
        yield RawFinding(Code.EMPTY_QUESTION, "The request has no user message. Trimming the history may have cut it.")
    for index, message in enumerate(conversation.messages):
        yield from check_empty_question(message, index)
        if message.role == "assistant" and not message.tool_calls:
            yield from (
                each for each in check_named_tools(message.text, tools, Code.FOREIGN_CALL, index) if not each.mild
            )
            if not (message.text.strip() or message.reasoning_content or message.tool_responses or message.media):
                detail = (
                    f"Message {index + 1} is an empty answer. The client may have lost it, and the model may copy it."
                )
                yield RawFinding(Code.EMPTY_ANSWER, detail, message_index=index, mild=True)
    yield from check_repeated_messages(conversation)
    yield from check_last_results(conversation)
    if not opened.reply:
        yield from check_last_calls(conversation)


def sent_without_results(finding: RawFinding) -> RawFinding:
    """A finding on calls that wait for their results, as it holds for a request, which asks for the next reply."""
    detail = "The request ends with the model's calls, and lacks their results. The model has to invent them."
    return finding._replace(code=Code.UNANSWERED_CALL, message=detail)


def left_to_the_server(finding: RawFinding) -> RawFinding:
    """A finding on a thought with thinking off, as it holds for a request that sets no switch."""
    detail = "The request has a thought but no thinking switch, so it is shown with thinking off. "
    return finding._replace(message=detail + "Ollama and llama.cpp think by default. Set it to be sure.", mild=True)


def _other_tokenizer(text: str | None, prompt: Prompt) -> Iterator[RawFinding]:
    """A log may cut its text short, respell markers and break characters, so only its first words count."""
    if text and _NOT_WORDS.sub("", text)[:60] not in _NOT_WORDS.sub("", prompt.text):
        detail = f"The IDs do not spell the text beside them, {quoted(text)}. They are probably another tokenizer's, "
        detail += "so what is shown is not what the model got. Choose the model that they were made for."
        yield RawFinding(Code.OTHER_TOKENIZER, detail, (0, len(prompt.text)), cause=True)


def _other_prompt(given: Any, prompt: Prompt) -> Iterator[RawFinding]:
    """Beside its messages a log may hold the `prompt` that was sent, and a dataset the question once more."""
    match given:
        case [int(), *_] if all(type(each) is int and each >= 0 for each in given):
            yield from _logged_prompt(given, prompt)
        case str() if prompt.checkpoint.control_pattern.search(given) or re.search(syntax.TURN_OPENER_PATTERN, given):
            yield from _logged_prompt(given, prompt)
        case _:
            texts = [each.get("content") if isinstance(each, dict) else each for each in _list(given)]
            if lost := [each for each in texts if isinstance(each, str) and each.strip() not in prompt.text]:
                detail = f"The model will not see the file's `prompt`. The messages beside it lack {quoted(lost[0])}."
                yield RawFinding(Code.OTHER_PROMPT, detail, field="prompt")


def _logged_prompt(given: str | list[int], prompt: Prompt) -> Iterator[RawFinding]:
    if given == (prompt.text if isinstance(given, str) else prompt.ids.tolist()):
        return
    try:
        if prompt.attachments:
            raise PlaygroundError("Servers write the places of media in their own ways.")
        logged = render(RawPrompt(prompt=given), prompt.checkpoint)
        comparison = compare(prompt, logged, names=("checkpoint's prompt", "logged prompt"))
    except PlaygroundError as error:
        detail = f"The logged prompt was not compared with what the messages give. {error}"
        yield RawFinding(Code.NOT_COMPARED, detail, field="prompt", mild=True)
    else:
        detail = f"The logged prompt is not what the messages give. {comparison.explanation}"
        yield RawFinding(Code.OTHER_PROMPT, detail, field="prompt")


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _length(request: Mapping[str, Any], prompt: Prompt) -> Iterator[RawFinding]:
    size, context = len(prompt), prompt.checkpoint.context_length

    def beyond(limit: int) -> tuple[int, int]:
        return int(prompt.starts[limit]), len(prompt.text)

    window = _counts(request, ("num_ctx",)).get("num_ctx")
    if context and size > context:
        detail = f"The prompt does not fit. It has {size:,} tokens, and the model's context holds {context:,}."
        yield RawFinding(Code.CONTEXT_OVERFLOW, detail, beyond(context))
    elif window and size > window:
        detail = f"The prompt is beyond num_ctx. It has {size:,} tokens and num_ctx is {window:,}, so Ollama silently "
        detail += "drops old messages or cuts the prompt."
        yield RawFinding(Code.BEYOND_NUM_CTX, detail, beyond(window), field="num_ctx")
    elif room := min(filter(None, [context, window]), default=None):
        for key, wanted in _counts(request, REPLY_LIMITS).items():
            if size + wanted > room:
                detail = f"The reply may not fit. The context has room for {room - size:,} more tokens, not {wanted:,}."
                yield RawFinding(Code.REPLY_OVERFLOW, detail, field=key)
    if 0 < (limit := _counts(request, ("max_length",)).get("max_length", 0)) < size:
        detail = f"max_length cuts the end off. It keeps {limit:,} of {size:,} tokens."
        detail += _untrained_by_the_cut(prompt, limit)
        if any(each.start + each.count > limit for each in prompt.attachments):
            needed = sum(each.count for each in prompt.attachments)
            detail += f" The media alone needs {needed:,}, and the model fails if any of those are cut."
        yield RawFinding(Code.TRUNCATED, detail, beyond(limit), field="max_length")


def _beyond_default_length(prompt: Prompt) -> Iterator[RawFinding]:
    if len(prompt) > _TRL_MAX_LENGTH:
        detail = f"TRL cuts rows at {_TRL_MAX_LENGTH:,} tokens unless its max_length is raised, and this one has "
        detail += f"{len(prompt):,}.{_untrained_by_the_cut(prompt, _TRL_MAX_LENGTH)} "
        detail += "Give your own limit as --max-length, or as Max length above the page's list."
        yield RawFinding(Code.TRUNCATED, detail, mild=not trained(prompt)[_TRL_MAX_LENGTH:].any())


def _cut_with_empty_thought(request: Mapping[str, Any], prompt: Prompt) -> Iterator[RawFinding]:
    limit = _counts(request, ("max_length",)).get("max_length", 0)
    is_templated = isinstance(prompt.document, Conversation)
    if (
        is_templated
        and is_large(prompt.checkpoint)
        and len(prompt) <= limit < (size := len(with_empty_thought(prompt)))
    ):
        detail = f"With the empty thought that TRL adds under `assistant_only_loss=True`, this row has {size:,} "
        yield RawFinding(
            Code.TRUNCATED, detail + "tokens, and max_length cuts its end off.", field="max_length", mild=True
        )


def _untrained_by_the_cut(prompt: Prompt, limit: int) -> str:
    mask = trained(prompt)
    lost, total = int(mask[limit:].sum()), int(mask.sum())
    if not lost:
        return ""
    if lost == total:
        return " All of the answer is lost."
    loses_stop = not prompt.checkpoint.stop_ids.isdisjoint(prompt.ids[limit:][mask[limit:]].tolist())
    ending = ", with the one that ends the answer" if loses_stop else ""
    return f" {lost:,} of {total:,} trained tokens are lost{ending}."


def _counts(request: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, int]:
    """The settings among `keys` that hold a count. Servers take a negative one for no limit."""
    return {key: value for key in keys if type(value := request.get(key)) is int and value >= 0}


def _room_to_think(request: Mapping[str, Any], prompt: Prompt) -> Iterator[RawFinding]:
    reply_limits = _counts(request, REPLY_LIMITS)
    if not (reply_limits and prompt.state.role == "model" and thinking_is_on(prompt)):
        return
    key, limit = next(iter(reply_limits.items()))
    budget = min(_counts(request, _THOUGHT_BUDGETS).values(), default=None)
    if (limit < _ROOM_TO_THINK and budget is None) or (budget is not None and limit <= budget):
        detail = f"The thought may use up {key} ({limit:,}), and leave the answer empty. The limit counts the hidden "
        detail += "thought too. Raise it, set a thought budget below it, or switch thinking off."
        yield RawFinding(Code.NO_ROOM_TO_THINK, detail, field=key)


def _last_assistant_message(request: Mapping[str, Any], prompt: Prompt) -> Iterator[RawFinding]:
    document = prompt.document
    if not isinstance(document, Conversation) or request.get("continue_final_message"):
        return
    if (last := document.messages[-1]).is_answer and not last.tool_responses:
        detail = "The request ends with an assistant message, and servers disagree about that. llama.cpp continues it "
        detail += "as a prefill. The template, and so vLLM, closes it unless continue_final_message is set."
        yield RawFinding(Code.LAST_ASSISTANT_MESSAGE, detail, message_index=len(document.messages) - 1)
