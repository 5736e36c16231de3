"""The response and the stream of llama.cpp's own `/completion`, which hold the model's raw output."""

from dataclasses import replace

from playground import syntax
from playground.conversation import Json
from playground.reading.contents import Contents, ids_of
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat, standard_finish_reason, stream_format
from playground.reading.reply import RecordedReply, Usage


def _is_response(data: Json) -> bool:
    return isinstance(data.get("stop"), bool) and "content" in data and "role" not in data


def read_events(events: list[Fields]) -> Contents:
    """Read a stream's events, or a response as the only one. The last also holds the prompt that the model got."""
    texts, ids, prompt, reason, usage = [], [], None, None, Usage()
    for event in events:
        texts.append(event.text("content") or "")
        ids += ids_of(event.take("tokens") or [], event.path_of("tokens"))
        prompt = event.take("prompt") or prompt
        if event.take("stop"):
            reason = event.take("stop_type") or ("limit" if event.take("stopped_limit") else "stop")
        usage = Usage(prompt_tokens=event.count("tokens_evaluated"), completion_tokens=event.count("tokens_predicted"))
        event.skip("model", "generation_settings", "stopping_word", "completion_probabilities", "timings")
        event.mention_rest()
    finish_reason = standard_finish_reason(reason)
    reply = RecordedReply(text="".join(texts), ids=ids or None, finish_reason=finish_reason, usage=usage)
    if isinstance(prompt, str):
        reply = replace(reply, began_in_thought=prompt.endswith(syntax.THOUGHT_OPENER))
    return Contents(reply=reply, prompt=prompt)


RESPONSE = InputFormat(
    name="a llama.cpp response", kind="reply", recognises=_is_response, read=lambda fields: read_events([fields])
)
STREAM = stream_format("a llama.cpp stream", lambda event: _is_response(event) and not event["stop"], read_events)
