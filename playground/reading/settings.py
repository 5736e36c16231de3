"""Sorting a request's other keys into the template's switches and what concerns the server or trainer."""

from playground.conversation import Json
from playground.reading import values
from playground.reading.opened import ConversionLog

SWITCHES = ("enable_thinking", "preserve_thinking", "sanitize_control_tokens", "add_generation_prompt")
_FOLLOWED = (*SWITCHES, "max_soft_tokens", "tools")
_GROUPS = ("chat_template_kwargs", "mm_processor_kwargs", "processor_kwargs")
# These can change the prompt that transformers or a server makes.
_TEMPLATE_OPTIONS = ("continue_final_message", "chat_template", "bos_token", "eos_token", "truncation")
_SERVER_OPTIONS = ("documents", "reasoning_effort", "reasoning", "thinking", "think")
_ONLY_FOR_SERVERS = ("stream", "tool_choice", "max_tokens", "max_completion_tokens", "n_predict", "response_format")
REQUEST_KEYS = (
    *("model", "stop", "stop_sequences", "stop_token_ids", "max_length", "seed", "n", "stream", "stream_options"),
    *("max_tokens", "max_completion_tokens", "max_new_tokens", "n_predict", "temperature", "top_p", "top_k", "min_p"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty", "repeat_penalty", "logit_bias", "logprobs"),
    *("tool_choice", "parallel_tool_calls", "response_format", "add_special_tokens", "skip_special_tokens"),
    *("tokenize", "padding", "return_dict", "return_tensors", "return_assistant_tokens_mask", "labels"),
)


def take_request(body: Json, report: ConversionLog) -> Json:
    """Remove from `body` all that is not part of the conversation, and lift its switches to the top."""
    if "extra_body" in body:
        extra = values.record(body.pop("extra_body"), "extra_body")
        body |= {key: value for key, value in extra.items() if key != "messages"}
    request = {key: body.pop(key) for key in REQUEST_KEYS if key in body}
    report.for_server |= any(key in request for key in _ONLY_FOR_SERVERS)
    ignored = {key: body.pop(key) for key in (*_TEMPLATE_OPTIONS, *_SERVER_OPTIONS) if key in body}
    for group in _GROUPS:
        for key, value in values.record(body.pop(group, {}), group).items():
            if key in _FOLLOWED:
                report.note("nested-switch", f"`{key}` was taken from `{group}`.")
                body[key] = value
            else:
                ignored[key] = value
    for key, value in ignored.items():
        if key in _TEMPLATE_OPTIONS and value:
            report.warn("ignored-switch", f"`{key}` is not applied here.", "transformers would apply it.")
        elif key not in _TEMPLATE_OPTIONS:
            report.note("ignored-switch", f"`{key}` is not applied here. A server or another template may act on it.")
    for key in SWITCHES:
        if isinstance(value := body.get(key), str) and value.lower() in ("true", "false"):
            body[key] = value.lower() == "true"
            report.warn(
                "switch-as-text",
                f"`{key}` was text, and was read as {value.lower()}.",
                "transformers takes any text as true.",
            )
        elif value is not None and value not in (0, 1):
            values.expect(value, bool, key)
    return request | ignored
