"""Shorthand for writing a recording and checking it."""

import copy
import json

from playground.checkpoint import load
from playground.reading import rows
from playground.traffic.steps import check_steps

ABOUT = {"description": "Does it.", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}


TOOLS = [{"type": "function", "function": {"name": name} | ABOUT} for name in ("read", "poll")]


SYSTEM = {"role": "system", "content": "Help."}


def user(text):
    return {"role": "user", "content": text}


def answer(text):
    return {"role": "assistant", "content": text}


def calling(*values, name="read"):
    calls = [{"id": f"c{n}", "function": {"name": name, "arguments": json.dumps({"n": n})}} for n in values]
    return {"role": "assistant", "reasoning_content": f"Now {values}.", "tool_calls": calls}


def result(n, text=None):
    return {"role": "tool", "tool_call_id": f"c{n}", "content": text or f"Page {n}"}


def step(messages, reply, usage=None, **request):
    body = {
        "model": "m",
        "messages": messages,
        "tools": TOOLS,
        "chat_template_kwargs": {"enable_thinking": True},
    } | request
    response = {"choices": [{"message": reply, "finish_reason": "stop"}], "usage": usage or {}}
    return copy.deepcopy({"request": body, "response": response})


def checked(*steps):
    return list(check_steps(rows("".join(f"{json.dumps(each)}\n" for each in steps)), load("pocket")))


def loud(found):
    return {row.number: [each.code for each in row.findings if each.severity != "note"] for row in found if row.failed}


def said(row, code):
    return next(each.message for each in row.findings if each.code == code)


def with_id(message, id):
    return message | {"tool_calls": [message["tool_calls"][0] | {"id": id}]}
