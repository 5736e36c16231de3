"""JSON that holds a raw prompt or IDs, the output of a transformers pipeline, or a chat template."""

from playground.conversation import Json
from playground.reading import settings, values
from playground.reading.chat import saved
from playground.reading.contents import Contents, text_or_ids
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat
from playground.reading.formats.chat import read_conversation
from playground.reading.formats.tokenized import NO_LABELS
from playground.reading.reply import RecordedReply

# IDs come first, since text can hide what they show, such as a second <bos>.
_ID_KEYS = ("input_ids", "prompt_token_ids", "prompt_ids")
_KEYS = (*_ID_KEYS, "prompt", "tokens", "ids", "text", "inputs")
_ONLY_FOR_SERVERS = ("stream", "max_tokens", "n_predict")


def _read_prompt(fields: Fields) -> Contents:
    saved.check_version(fields.data)
    settings.merge_extra_body(fields)
    key = next((key for key in _KEYS if key in fields), "prompt")
    prompt = text_or_ids(fields.take(key), key)
    start = fields.count("completion_start")
    contents = Contents(prompt=prompt, completion_start=start, request=settings.take_request(fields))
    if key in _ID_KEYS and isinstance(text := fields.take("prompt", "text"), str):
        contents.logged_text = text
    if any(each in contents.request for each in _ONLY_FOR_SERVERS):
        contents.kind, contents.format = "request", "a completion request"
        contents.request.setdefault("add_special_tokens", isinstance(prompt, str))
    if "attention_mask" in fields:
        fields.report.note("columns", NO_LABELS)
    fields.skip("attention_mask", "token_type_ids", "notice", "messages")
    if key == "tokens":  # The output of `render --format json`
        fields.skip("template")
    fields.leave_out("suffix")
    fields.mention("chat_template_kwargs")
    return contents


def _read_template(fields: Fields) -> Contents:
    """The rest of a tokenizer_config.json is about the tokenizer."""
    template = fields.text("chat_template")
    fields.rest()
    return Contents(template=template)


def _read_pipeline_output(fields: Fields) -> Contents:
    fields.skip("input_text")  # `generated_text` begins with it.
    output = fields.take("generated_text")
    if isinstance(output, str):
        return Contents(reply=RecordedReply(text=output), kind="reply")
    return read_conversation(fields, values.expect(output, list, "generated_text"))


def _is_prompt(data: Json) -> bool:
    return any(data.get(key) is not None for key in _KEYS)


PROMPT = InputFormat(name="a raw prompt", kind="prompt", recognises=_is_prompt, read=_read_prompt, own_shape=True)
TEMPLATE = InputFormat(
    name="a chat template",
    kind="template",
    recognises=lambda data: isinstance(data.get("chat_template"), str),
    read=_read_template,
)
PIPELINE_OUTPUT = InputFormat(
    name="a pipeline's output",
    kind="conversation",
    recognises=lambda data: "generated_text" in data,
    read=_read_pipeline_output,
)
