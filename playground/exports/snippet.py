"""A Python script that makes the same IDs with transformers alone."""

from collections.abc import Iterator
from importlib.util import find_spec
from pprint import pformat
from typing import Any

import numpy as np

from playground.checkpoint import TOY_NOTICE, Checkpoint, hub, load
from playground.conversation import Conversation, Document, Json
from playground.conversation.media import HANDLERS, VideoHandler
from playground.exports.data import gives, media_caveat, media_count
from playground.prompt import Prompt, render
from playground.prompt.media import Attachment, by_part
from playground.prompt.template_input import fold_system, template_message
from playground.prompt.training import empty_thought_places, with_empty_thought
from playground.syntax import EMPTY_THOUGHT

_SWITCHES = ("tools", "enable_thinking", "preserve_thinking", "sanitize_control_tokens")
_WITHOUT_VIDEO = """from transformers import Gemma4Processor

class Processor(Gemma4Processor):  # Leaves out video, which needs torchvision. With that, use AutoProcessor.
    def check_argument_for_proper_class(self, *_): ...
"""
_LOAD_VIDEO = """import av, io, numpy, urllib.request

def load_video(url, indices):  # transformers' own loader takes no data URL.
    frames = av.open(io.BytesIO(urllib.request.urlopen(url).read())).decode(video=0)
    chosen = (frame for index, frame in enumerate(frames) if index in indices)
    return numpy.stack([numpy.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)) for frame in chosen])
"""


def write(prompt: Prompt) -> str:
    """The source of a Python script that prints the IDs of this prompt."""
    remarks = [remark for remark in (prompt.checkpoint.is_toy and TOY_NOTICE, caveat(prompt)) if remark]
    lines = [f"# {remark}" for remark in remarks]
    plain = render(prompt.document, prompt.checkpoint)
    document = _equivalent(plain)
    if document is None or _why_listed(plain):
        lines.append(f"ids = {prompt.ids.tolist()}")
    else:
        lines += _making(document, plain)
        if len(prompt) != len(plain) and len(with_empty_thought(plain)) == len(prompt):
            lines.append("# The empty thought channel, for training a large model on data without thoughts.")
            for at in np.searchsorted(plain.starts, empty_thought_places(plain))[::-1].tolist():
                lines.append(f"ids[{at}:{at}] = tokenizer.encode({EMPTY_THOUGHT!r}, add_special_tokens=False)")
    return "\n".join([*lines, "print(ids)", ""])


def caveat(prompt: Prompt) -> str | None:
    """Why the script lists the IDs in place of computing them, or what media it lacks, if so."""
    plain = render(prompt.document, prompt.checkpoint)
    if why := _why_listed(plain):
        return f"{why}, so the IDs are listed and not computed."
    if _equivalent(plain) is None:
        return (
            "transformers cannot keep just these control tokens as plain text, so the IDs are listed and not computed."
        )
    return None if prompt.attachments else media_caveat(prompt)


def conversation_caveat(prompt: Prompt) -> str | None:
    """Why the conversation file, given to `apply_chat_template` as it is, would not make this prompt, if so."""
    document, template = prompt.document, prompt.checkpoint.template
    if not gives(document, prompt):
        return "The empty thought channel is added for training, and is not part of the conversation."
    if not isinstance(document, Conversation) or not template:
        return None
    if not gives(_unflagged(document), prompt):
        return "transformers ignores `plain_text` on a result, and would read the control tokens that it spells."
    if any(message.has_typed_placeholder(part.type) for message in document.messages for part in message.media):
        return "Media with typed placeholders is saved under `attachments`. Hand it to the processor yourself."
    if any(each.kind == "video" for each in prompt.attachments):
        return "transformers reads no video from a data URL, nor a video part's options. Use the Python snippet."
    if _texts(_template_messages(document, prompt.checkpoint)) != _texts(document.plain()["messages"]):
        return "This template takes no system message or no lists of parts. The Python snippet has them folded in."
    return None


def _texts(messages: list[dict[str, Any]]) -> list[str | None]:
    return [each["content"] if isinstance(each["content"], str) else None for each in messages]


def _why_listed(prompt: Prompt) -> str | None:
    if prompt.checkpoint.path.is_file():
        return "transformers does not read a GGUF file's tokenizer as llama.cpp does"
    if prompt.attachments and (prompt.obstacles or len(by_part(prompt.attachments)) < media_count(prompt)):
        return "transformers' processor refuses media that does not match its placeholders"
    budgets = {each.budget for each in prompt.attachments if each.kind == "video"}
    if len(budgets) > 1:
        return "transformers' processor has one budget for all videos"
    if budgets and not find_spec("torchvision"):
        return "transformers' processor needs torchvision for video"
    return None


def _unflagged(conversation: Conversation) -> Conversation:
    def unflagged(results: Any) -> Any:
        return results and [result.replace(plain_text=None) for result in results]

    if not any(result.plain_text for message in conversation.messages for result in message.tool_responses or ()):
        return conversation
    messages = [each.replace(tool_responses=unflagged(each.tool_responses)) for each in conversation.messages]
    return conversation.replace(messages=messages)


def _equivalent(prompt: Prompt) -> Document | None:
    """A document with the same IDs that asks nothing of transformers that it cannot do."""
    if not isinstance(prompt.document, Conversation):
        return prompt.document
    unflagged = _unflagged(prompt.document)
    # With media the template is rendered to text first, and text cannot be sanitised.
    if prompt.attachments:
        candidates = [unflagged.replace(sanitize_control_tokens=None)]
    else:
        candidates = [unflagged, unflagged.replace(sanitize_control_tokens=True)]
    return next((each for each in candidates if gives(each, prompt)), None)


def _template_messages(conversation: Conversation, checkpoint: Checkpoint) -> list[dict[str, Any]]:
    template = checkpoint.template
    assert template  # It has rendered this conversation.
    return fold_system([template_message(each, conversation, template) for each in conversation.messages], template)


def _making(document: Document, prompt: Prompt) -> Iterator[str]:
    checkpoint = prompt.checkpoint
    if not isinstance(document, Conversation):
        yield from _loading(checkpoint, "AutoTokenizer", "tokenizer")
        text = isinstance(document.prompt, str)
        yield (
            f"ids = tokenizer.encode({document.prompt!r}, add_special_tokens=False)"
            if text
            else f"ids = {document.prompt}"
        )
        return
    kinds = {each.kind for each in prompt.attachments}
    if kinds:
        for kind in sorted(kinds):
            yield _LOAD_VIDEO if kind == "video" else f"from transformers.{kind}_utils import load_{kind}"
        yield from _loading(checkpoint, "AutoProcessor", "processor")
        yield "tokenizer = processor.tokenizer"
    else:
        yield from _loading(checkpoint, "AutoTokenizer", "tokenizer")
    options = {name: value for name, value in document.plain().items() if name in _SWITCHES and value != []}
    options["add_generation_prompt"] = document.asks_for_reply
    # A processor's template can be in a file that its tokenizer does not read, and an adapter's in its base.
    replaced = checkpoint.base or (
        checkpoint.template != load(checkpoint.name).template or (checkpoint.path / "chat_template.json").exists()
    )
    if checkpoint.template and replaced:
        options["chat_template"] = checkpoint.template.source
    yield _assignment("messages", _template_messages(document, checkpoint))
    yield _assignment("options", options)
    if not kinds:
        yield "ids = tokenizer.apply_chat_template(messages, return_dict=False, **options)"
        return
    yield "text = tokenizer.apply_chat_template(messages, tokenize=False, **options)"
    arguments = ["text=text", "add_special_tokens=False"]
    for kind in sorted(kinds):
        name, parts = HANDLERS[kind].argument, by_part([each for each in prompt.attachments if each.kind == kind])
        loaded, settings = _videos(parts) if kind == "video" else _files(parts)
        if budget := parts[0][0].budget:
            settings["max_soft_tokens"] = budget
        yield f"{name} = {loaded}"
        arguments += [f"{name}={name}", f"{name}_kwargs={settings!r}"] if settings else [f"{name}={name}"]
    yield f"inputs = processor({', '.join(arguments)})"
    yield 'ids = [int(token) for token in inputs["input_ids"][0]]'


def _files(parts: list[list[Attachment]]) -> tuple[str, Json]:
    """The code that loads pictures or clips, and the processor's settings for them."""
    return f"[load_{parts[0][0].kind}(url) for url in {[each.media.url for (each,) in parts]!r}]", {}


def _videos(parts: list[list[Attachment]]) -> tuple[str, Json]:
    """The code that loads the sampled frames, and the settings that tell the processor their times."""
    sources, metadata = [], []
    for frames in parts:
        handler, media = frames[0].handler, frames[0].media
        assert isinstance(handler, VideoHandler)
        timeline, indices = handler.timeline(media), handler.sampled(media)
        sources.append((media.url, indices))
        metadata.append({"total_num_frames": len(timeline.times), "fps": timeline.fps, "frames_indices": indices})
    return f"[load_video(*each) for each in {sources!r}]", {"do_sample_frames": False, "video_metadata": metadata}


def _loading(checkpoint: Checkpoint, loader: str, variable: str) -> Iterator[str]:
    if checkpoint.base and (loader == "AutoProcessor" or checkpoint.vocabulary is checkpoint.base.vocabulary):
        checkpoint = checkpoint.base  # An adapter seldom saves a processor, and may have no tokenizer.
    source = repr(str(checkpoint.path.resolve()) if hub.is_local(checkpoint.name) else checkpoint.name)
    if checkpoint.is_toy and not checkpoint.base:
        yield "from importlib.resources import files"
        source = 'str(files("playground") / "pocket")'
    if loader == "AutoProcessor" and checkpoint.config.get("model_type") == "gemma4" and not find_spec("torchvision"):
        yield _WITHOUT_VIDEO
        loader, source = "Processor", f"{source}, video_processor=False"
    else:
        yield f"from transformers import {loader}\n"
    yield f"{variable} = {loader}.from_pretrained({source})"


def _assignment(name: str, value: Any) -> str:
    text = f"{name} = " + pformat(value, width=110, sort_dicts=False).replace("\n", "\n" + " " * (len(name) + 3))
    # JSON as Python reads it may hold numbers that Python prints by names that it does not define.
    return f"from math import inf, nan\n{text}" if _not_finite(value) else text


def _not_finite(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_not_finite, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and not np.isfinite(value)
