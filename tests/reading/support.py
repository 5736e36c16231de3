"""A small tool round and a picture, and shorthand for what reading gives."""

import io

from PIL import Image

from playground.conversation.media import data_url
from playground.prompt import render
from tests import reference

USER, ANSWER = {"role": "user", "content": "How many?"}, {"role": "assistant", "content": "Fourteen."}


FUNCTION = {"name": "count", "arguments": {"item": "mugs"}}


CALL = {"role": "assistant", "content": "", "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}]}


RESULT = {"role": "tool", "tool_call_id": "c1", "content": "14"}


DECLARED = {"name": "count", "description": "Stock.", "parameters": {"type": "object"}}


TOOL = {"type": "function", "function": DECLARED}


def png():
    file = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(file, "PNG")
    return file.getvalue()


URL = data_url("image/png", png())


def codes(opened):
    return [each.code for each in opened.conversions]


def text_of(document):
    return render(document, reference.checkpoint()).text


def in_transformers(data):
    try:
        return reference.apply(data, tokenize=False)
    except Exception as error:
        return error
