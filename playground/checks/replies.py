"""What is wrong with a reply that a response, a stream or a log recorded."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks import arguments, tags
from playground.checks.boundaries import thinking_is_on
from playground.checks.counts import check_count, check_reply_count
from playground.checks.demands import check_calls_demanded, check_format_demanded, demands_a_call
from playground.checks.finding import listed, quoted
from playground.checks.garbled import find_garbled
from playground.checks.named_tools import check_named_tools
from playground.checks.registry import Code, RawFinding
from playground.checks.repeats import call_text, check_repeated_calls, check_twin_calls
from playground.conversation import Conversation, FunctionCall
from playground.prompt import Prompt
from playground.reading import Opened, RecordedReply
from playground.reading.settings import REPLY_LIMITS

# The grammar's problems and notes that have a code of their own. Any other is a malformed or an odd reply.
_CODES = {
    "foreign-call": Code.FOREIGN_CALL,
    "stripped-tokens": Code.STRIPPED_TOKENS,
    "reserved-token": Code.RESERVED_TOKEN,
    "loop": Code.LOOP,
}
_ADVICE = {
    Code.RESERVED_TOKEN: " Suspect the weights, their quantisation or the runtime, and try the same prompt elsewhere.",
    Code.LOOP: " Check the prompt's format and the sampling settings. Google advises a temperature of 1.",
}
_BROKEN_QUOTE = re.compile(r"""<\|"|"\|>|<\|(?=')""")  # What is left of <|"|> when a parser cuts it in two
# What a stream lets out before it has seen the whole of a control token
_BEGUN_TOKEN = re.compile(r"(<\|(?:tool|turn|channel)\w*+|<(?:tool_call|turn|channel)\|)\s*+\Z")
_TOKENIZER_PIECE = re.compile(r"(?:<0x[0-9A-F]{2}>){2}|\w▁\w")
_ENDS_IN_A_CALL = re.compile(r"(?m)(?:^|(?<=[.!?]) ?)(call:[\w.-]++\{.{0,5000}\})\s*+\Z")
_SHORT_ANSWER = 20  # Characters. A model may well think "42" and then say it.
_PARSER_FAILURE = re.compile(r"Failed to parse input at pos \d+: (.*)", re.DOTALL)
_PARSER_ADVICE = (
    "If the request declares that tool, the fault is in llama.cpp's parser and not in the model. llama-server uses its "
    "Gemma 4 parser only with a template that it recognises, and then logs “Chat format: peg-gemma4”. If it logs "
    "another, start it with --chat-template-file and Google's chat_template.jinja."
)


def read_recorded(
    recorded: RecordedReply, checkpoint: Checkpoint, prompt: Prompt | None
) -> tuple[RecordedReply, syntax.Reply]:
    """The reply with the text of its IDs, if only those were logged, and as the grammar reads it after `prompt`."""
    if recorded.ids and not (recorded.text or recorded.content) and max(recorded.ids) < checkpoint.vocabulary.size:
        recorded = replace(recorded, text="".join(map(checkpoint.vocabulary.decoder(), recorded.ids)))
    if recorded.text is not None and recorded.began_in_thought is None:  # The server's own prompt wins over ours.
        recorded = replace(recorded, began_in_thought=bool(prompt and prompt.state.in_thought))
    return recorded, recorded.parsed()


def check_reply(opened: Opened, checkpoint: Checkpoint, prompt: Prompt | None) -> Iterator[RawFinding]:
    """Check the reply that `opened` holds, if any. `prompt` is the one that it answers, where that is known."""
    if not (recorded := opened.reply):
        return
    recorded, reply = read_recorded(recorded, checkpoint, prompt)
    for each in check_response(recorded, reply, opened.request):
        may_be_stopped = each.code is Code.EMPTY_REPLY and opened.request.get("stop")
        yield each._replace(message=f"{each.message} The request's `stop` may have cut it.") if may_be_stopped else each
    yield from check_twin_calls(reply.tool_calls)
    if garbled := find_garbled(reply.content):
        detail = f"The answer has {quoted(garbled)}, as when UTF-8 is cut in two or read in another encoding."
        yield RawFinding(Code.GARBLED_TEXT, detail)
    if piece := _TOKENIZER_PIECE.search(reply.content):
        detail = (
            f"The answer has {quoted(piece[0])}, as when a server joins the tokens' names and does not decode them."
        )
        yield RawFinding(Code.GARBLED_TEXT, detail)
    tools = arguments.declared_tools(prompt) if prompt else []
    # Where no Gemma 4 tools are declared, the application may well have asked for a notation of its own.
    own_notation = checkpoint.format is not syntax.Format.GEMMA4 or (prompt is not None and not tools)
    for problem in (*reply.problems, *reply.notes):
        code = _CODES.get(problem.code, Code.ODD_REPLY if problem.harmless else Code.MALFORMED_REPLY)
        detail = problem.message + _ADVICE.get(code, "")
        if isinstance(problem.repair, syntax.Call):
            detail += f" It probably means {quoted(call_text(problem.repair), 120)}."
        if problem.raw.startswith("call:") and not _controls_in(recorded.text or recorded.content):
            detail += " All its markers are missing, as when a server decodes with skip_special_tokens."
        yield RawFinding(code, detail, mild=code is Code.FOREIGN_CALL and own_notation)
    if prompt:
        made = reply.tool_calls or _unparsed_calls(recorded)
        calls = [(FunctionCall(name=name, arguments=given), None) for name, given in made]
        if tools or opened.request or not isinstance(prompt.document, Conversation):
            yield from arguments.check_against(tools, calls, checkpoint, subject="The reply")
        elif calls:
            detail = "The calls were not checked: only messages came with the reply. Log the whole request."
            yield RawFinding(Code.UNCHECKED_CALL, detail)
        if isinstance(prompt.document, Conversation):
            yield from _unwanted_thought(prompt, reply)
            is_forced = demands_a_call(opened.request.get("tool_choice"))
            forced = " The request's tool_choice forbids an answer." if is_forced else ""
            loops = check_repeated_calls(prompt.document, made)
            yield from (each._replace(message=each.message + forced) for each in loops)
        if not (made or reply.problems or recorded.broken_calls):
            yield from check_named_tools(reply.content, tools, Code.FOREIGN_CALL)
        if made or (recorded.finish_reason == "stop" and not recorded.broken_calls):
            yield from check_calls_demanded(opened.request, made)
        if not made and reply.content and recorded.finish_reason != "length":
            yield from check_format_demanded(opened.request, reply.content)
        if opened.logged_prompt is None and not checkpoint.is_toy:  # No server counts in the toy's vocabulary.
            yield from check_count(prompt, None, opened)
        yield from check_reply_count(prompt, opened)
    elif reply.tool_calls:
        detail = "The calls were not checked against their tools. For that, put the request before the reply, "
        yield RawFinding(Code.UNCHECKED_CALL, detail + "in one file or paste.", mild=True)


def check_response(recorded: RecordedReply, reply: syntax.Reply, request: Mapping[str, Any]) -> Iterator[RawFinding]:
    """Check what the server made of the model's output: how it ended, and what it left in `content`."""
    if recorded.error:
        detail = f"An error was reported. It said {quoted(recorded.error, 300)}."
        if _unparsed_calls(recorded):
            detail = f"The server failed to parse a well-formed call. It said {quoted(recorded.error, 300)}. "
            detail += _PARSER_ADVICE
        yield RawFinding(Code.SERVER_ERROR, detail)
    elif allowed := _unused_limit(recorded, request):
        detail = (
            f"The reply is cut short after {recorded.usage.completion_tokens:,} of the {allowed:,} tokens that the "
        )
        detail += "request allows. Most likely the server's context is full, or it has a lower limit of its own."
        yield RawFinding(Code.CUT_OFF, detail)
    else:
        yield from _ending(recorded, reply)
    if recorded.text is None:
        yield from _left_in_content(recorded, reply)
        if controls := _controls_in(recorded.thought or ""):
            code = Code.UNPARSED_CALL if syntax.CALL_OPEN in controls else Code.UNPARSED_TOKEN
            detail = f"The thought holds {listed(controls)}. The server left that inside it, where no call is run."
            yield RawFinding(code, detail)
        elif not reply.tool_calls and (bare := _ENDS_IN_A_CALL.search(recorded.thought or "")):
            detail = f"The thought ends in {quoted(bare[1])}, a call without its markers. No call is run from there."
            yield RawFinding(Code.UNPARSED_CALL, detail)
    for call in recorded.tool_calls:
        written = repr(call).replace("\\", "")
        if controls := _controls_in(written) or _BROKEN_QUOTE.findall(written)[:1]:
            detail = f"The call to {quoted(call.name)} holds {listed(controls)}, which the tool will get as text. "
            yield RawFinding(Code.UNPARSED_TOKEN, detail + "The server's tool parser should have removed it.")


def _unwanted_thought(prompt: Prompt, reply: syntax.Reply) -> Iterator[RawFinding]:
    is_off = isinstance(prompt.document, Conversation) and prompt.document.enable_thinking is False
    if reply.thought and is_off and not (thinking_is_on(prompt) or prompt.state.in_thought):
        detail = "The request switches thinking off, and the reply has a thought. Either the model thought unasked, or "
        detail += "the server ignored the switch. Ollama ignores `enable_thinking`, and takes `reasoning_effort: none`."
        yield RawFinding(Code.THOUGHT_WHILE_OFF, detail, fixable=False)


def _unparsed_calls(recorded: RecordedReply) -> list[syntax.Call]:
    """The calls in the output that llama.cpp quotes when its parser fails, if all of that is well formed."""
    if not (failure := _PARSER_FAILURE.search(recorded.error or "")):
        return []
    output = RecordedReply(text=failure[1]).parsed()
    return [] if output.problems or output.notes else list(output.tool_calls)


def _unused_limit(recorded: RecordedReply, request: Mapping[str, Any]) -> int | None:
    """The request's limit, if the reply ended for its length well before that. Servers count a few tokens apart."""
    allowed = min((request[key] for key in REPLY_LIMITS if type(request.get(key)) is int), default=0)
    count = recorded.usage.completion_tokens
    return allowed if recorded.finish_reason == "length" and count and count + 8 < 0.9 * allowed else None


def _ending(recorded: RecordedReply, reply: syntax.Reply) -> Iterator[RawFinding]:
    count, reason = recorded.usage.completion_tokens, recorded.finish_reason
    limit = f"the token limit ({count:,})" if count else "the token limit"
    advice = "Raise max_tokens, set a thought budget, or switch thinking off."
    ended_itself = bool(reason) or any(stop in (recorded.text or "") for stop in syntax.STOPS)
    if reason not in (None, "stop", "length", "tool_calls"):
        yield RawFinding(
            Code.CUT_OFF, f"The server ended the reply with {quoted(str(reason))}, so it may not be whole."
        )
    elif reply.content or reply.tool_calls or reply.problems or recorded.broken_calls:
        if reason == "length":
            yield RawFinding(Code.CUT_OFF, f"The reply is cut short. It reached {limit}, so raise max_tokens.")
    elif reason == "length" and reply.thought:
        yield RawFinding(Code.THOUGHT_USED_LIMIT, f"There is no answer, because the thought used up {limit}. {advice}")
    elif reason == "length":
        detail = f"There is no answer, though the reply reached {limit}. Most likely a hidden thought used it up."
        yield RawFinding(Code.THOUGHT_USED_LIMIT, f"{detail} {advice}")
    elif reply.thought and not ended_itself and recorded.is_streamed:  # At its limit, a stream says so.
        yield RawFinding(Code.CUT_OFF, "The stream breaks off inside the thought, and does not say why.")
    elif reply.thought and not ended_itself and not reply.thought.endswith(syntax.CALL_CLOSE):
        detail = "There is no answer, only a thought. Most likely the thought used up the token limit."
        yield RawFinding(Code.THOUGHT_USED_LIMIT, f"{detail} {advice}")
    elif reply.thought:
        detail = "There is no answer, only a thought. The reply ended there, so an answer or a call that the model "
        yield RawFinding(Code.EMPTY_REPLY, detail + f"wrote without {syntax.CHANNEL_CLOSE} is inside the thought.")
    else:
        detail = "The reply is empty. It has no answer, thought or call"
        yield RawFinding(Code.EMPTY_REPLY, detail + (f", and ended with {quoted(reason)}." if reason else "."))


def _controls_in(text: str) -> list[str]:
    """The control tokens that a text spells, each once."""
    return list(dict.fromkeys(piece.text for piece in syntax.split(text) if piece.control))


def _left_in_content(recorded: RecordedReply, reply: syntax.Reply) -> Iterator[RawFinding]:
    content, is_cut = recorded.content, recorded.finish_reason == "length"
    controls = _controls_in(content)
    has_channel = syntax.CHANNEL_OPEN in controls or syntax.CHANNEL_CLOSE in controls
    if syntax.CALL_OPEN in controls and is_cut and syntax.CALL_CLOSE not in controls:
        detail = "The token limit came inside a call. Its start is left in content, so the application will show it."
        yield RawFinding(Code.UNPARSED_CALL, detail)
    elif syntax.CALL_OPEN in controls and recorded.tool_calls == reply.tool_calls != [] and not reply.problems:
        detail = "The server parsed a call, but left its text in content too. The application will run it and show it."
        yield RawFinding(Code.UNPARSED_TOKEN, detail)
    elif syntax.CALL_OPEN in controls:
        detail = "A call is left in content, so the application will show it instead of running it. The server did not "
        detail += "parse it: check that the request has tools, and that the server's Gemma 4 tool parser is on."
        yield RawFinding(Code.UNPARSED_CALL, detail)
    marker = tags.used_marker(content) or "".join(_BEGUN_TOKEN.findall(content[-20:]))
    if has_channel or marker == "</think>" or any(each.kind == "thought" for each in syntax.foreign_markup(content)):
        detail = "A thought is left in content, so the application will show it as the answer. The server did not "
        yield RawFinding(Code.UNPARSED_THOUGHT, detail + "split it off: check that its Gemma 4 reasoning parser is on.")
    elif len(content) > _SHORT_ANSWER and content.strip() == (recorded.thought or "").strip():
        detail = "The content is a copy of the thought, so the application will show that as the answer. The model "
        yield RawFinding(Code.UNPARSED_THOUGHT, detail + "probably gave none, and the server filled it in.")
    elif (controls or marker) and syntax.CALL_OPEN not in controls:
        detail = f"The content holds {listed(controls) if controls else marker}. "
        yield RawFinding(Code.UNPARSED_TOKEN, detail + "A server should stop at or remove such markers.")
