"""A request's other keys: the template's switches, and the settings that concern a server or a trainer."""

from difflib import get_close_matches

from playground.conversation import Json
from playground.reading import values
from playground.reading.fields import Fields
from playground.reading.opened import ConversionLog

SWITCHES = ("enable_thinking", "preserve_thinking", "sanitize_control_tokens", "add_generation_prompt")
REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_new_tokens", "n_predict")
REQUEST_KEYS = (
    *("model", "stop", "stop_sequences", "stop_token_ids", "max_length", "seed", "n", "stream", "stream_options"),
    *REPLY_LIMITS,
    *("temperature", "top_p", "top_k", "min_p"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty", "repeat_penalty", "logit_bias", "logprobs"),
    *("tool_choice", "parallel_tool_calls", "response_format", "add_special_tokens", "skip_special_tokens"),
    *("tokenize", "padding", "return_dict", "return_tensors", "return_assistant_tokens_mask", "labels"),
    *("top_logprobs", "thinking_token_budget"),
)
# Other APIs' names for the same settings
_RENAMED = {
    "max_output_tokens": "max_tokens",
    "num_predict": "max_tokens",
    "stop_sequences": "stop",
    "candidate_count": "n",
    "num_ctx": "num_ctx",
}
_OFF = ("false", "0", "none", "off", "disabled")
_FOLLOWED = (*SWITCHES, "max_soft_tokens")
_GROUPS = ("chat_template_kwargs", "mm_processor_kwargs", "processor_kwargs")
# These change the prompt that transformers or a server makes.
_TEMPLATE_OPTIONS = (
    *("continue_final_message", "chat_template", "bos_token", "eos_token", "truncation", "truncate_prompt_tokens"),
    "documents",
)
# These steer decoding, caching or billing, and leave the prompt alone.
_SERVER_OPTIONS = (
    *("service_tier", "store", "modalities", "verbosity", "prediction", "prompt_cache_retention", "provider"),
    *("grammar", "json_schema", "samplers", "reasoning_format", "dry_sequence_breakers", "response_fields", "lora"),
    *("structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar", "bad_words"),
    *("keep_alive", "format", "include", "output_config", "truncation_side", "vllm_xargs", "audio", "moderation"),
    *("prompt_cache_options", "access_programs", "background_options", "storage_routing", "diagnostics", "container"),
)


def merge_extra_body(fields: Fields, *, was_sent: bool = False) -> None:
    """OpenAI's Python client sends the keys of `extra_body` beside the others. llama.cpp and vLLM do not.

    `was_sent` says that the fields are known to be a body as it went to a server, and not a client's arguments.
    """
    if "extra_body" in fields and (extra := values.record(fields.take("extra_body"), fields.path_of("extra_body"))):
        fields.data |= extra
        said = "Only OpenAI's Python client unpacks `extra_body`, and it is shown unpacked here. "
        if was_sent:
            said += "Move its keys to the top of the body, or llama.cpp and vLLM ignore them."
            fields.report.loss("ignored-switch", said)
        else:
            fields.report.note("nested-switch", said + "If this is the body as it was sent, its keys were ignored.")


def take_request(fields: Fields) -> Json:
    """Read the settings that do not change the prompt, under OpenAI's names."""
    if not fields.data:
        return {}
    request = {new: value for old, new in _RENAMED.items() if (value := fields.take(old)) is not None}
    request |= {key: fields.take(key) for key in REQUEST_KEYS if key in fields}
    fields.mention(*_SERVER_OPTIONS)
    return request


def take_switches(fields: Fields, request: Json) -> Json:
    """Read the template's switches from wherever an API keeps them. What is not applied is added to `request`."""
    if not fields.data:
        return {}
    report = fields.report
    # Where the prompt is logged too, comparing it shows what became of the switch.
    if "enable_thinking" in fields.data and "model" in request and "prompt" not in fields.keys:
        said = "llama.cpp and vLLM ignore `enable_thinking` unless it is inside `chat_template_kwargs`. Move it there, "
        report.loss("ignored-switch", said + "or their prompt will not be the one that is shown.")
    asked = _thinking(fields, request)
    switches: Json = {"enable_thinking": [*asked.values()][-1]} if asked else {}
    switches |= {key: fields.data.pop(key) for key in _FOLLOWED if key in fields.data}
    ignored = {key: fields.data.pop(key) for key in _TEMPLATE_OPTIONS if key in fields.data}
    for group in _GROUPS:
        for key, value in fields.child(group).rest().items():
            if key in (*_FOLLOWED, "tools"):
                if not report.in_dataset:  # There it is the column that TRL reads.
                    report.note("nested-switch", f"`{key}` was taken from `{group}`.")
                switches[key] = value
            else:
                ignored[key] = value
    for key, value in ignored.items():
        if meant := get_close_matches(key, SWITCHES, n=1, cutoff=0.85):
            report.loss("ignored-switch", f"`{key}` is not applied. It looks like a misspelling of `{meant[0]}`.")
        elif key not in _TEMPLATE_OPTIONS:
            report.note("ignored-switch", f"`{key}` is not applied here. Another template may act on it.")
        elif value:
            report.loss("ignored-switch", f"`{key}` is not applied here. transformers or a server would apply it.")
    request |= ignored
    switches |= {key: _as_bool(switches[key], key, report) for key in SWITCHES if key in switches}
    for path, on in asked.items():
        if on == switches["enable_thinking"]:
            report.note("nested-switch", f"`{path}` switches thinking {'on' if on else 'off'}.")
        else:
            said = f"`{path}` disagrees with another switch, and thinking is shown {'off' if on else 'on'}. "
            report.loss("ignored-switch", said + "Servers differ in which they follow, so send only one.")
    return switches


def _thinking(fields: Fields, request: Json) -> dict[str, bool]:
    """Whether each of the APIs' own keys asks for thinking. Any effort but "none" does, as in vLLM and Ollama."""
    asked = {key: fields.take(key) for key in ("think", "reasoning_effort") if key in fields}
    for key in ("reasoning", "thinking"):
        if isinstance(fields.data.get(key), dict):
            options = fields.child(key)
            if budget := options.count("budget_tokens", "max_tokens"):
                request["thought_budget"] = budget
            if (value := options.take("enabled", "effort", "type")) is not None or budget:
                asked[key] = True if value is None else value
            options.mention_rest()
        elif isinstance(fields.data.get(key), bool):  # A dataset's column of that name holds text, and is no switch.
            asked[key] = fields.take(key)
    return {fields.path_of(key): str(value).lower() not in _OFF for key, value in asked.items()}


def _as_bool(value: object, key: str, report: ConversionLog) -> bool:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        said = f"`{key}` was text, and was read as {value.lower()}."
        report.warn("switch-as-text", said, "transformers takes any text as true.")
        return value.lower() == "true"
    return bool(value) if value in (0, 1) else values.expect(value, bool, key)
