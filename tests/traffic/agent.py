"""An agent on the `openai` client that asks for the weather, and into which faults can be planted."""

import json
import time
from contextlib import contextmanager

import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from playground.chat import samples
from playground.chat.tools import declare
from scripts.client import Tab
from tests.serving import eventually

FUNCTIONS = {"calculate": samples.calculate, "get_weather": samples.get_weather}
CITIES = ("Paris", "Tokyo", "London", "Berlin", "Rome")


def client(url, key="unused"):
    return openai.OpenAI(
        base_url=f"{url}v1", api_key=key, max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False)
    )


def listed(url, count, headers=None, after=0):
    """The steps of the Traffic tab from `after` on, once there are `count`."""
    tab, steps, deadline = Tab(url, headers), [], time.monotonic() + 120
    while len(steps) < count:
        assert time.monotonic() < deadline, tab.call("traffic")
        time.sleep(0.02)
        steps += tab.call("traffic", after=after + len(steps))["steps"]
    return steps


@contextmanager
def watching(url, count):
    """Gives a list that holds the next `count` steps once the block has ended. They are numbered from 1."""
    tab, steps = Tab(url), []
    eventually(lambda: not tab.call("traffic", after=10**6)["pending"])
    before = len(tab.call("traffic")["steps"])
    yield steps
    steps += [step | {"number": step["number"] - before} for step in listed(url, count, after=before)]


def warnings(steps):
    """The codes of the warnings and errors, by the number of their step."""
    found = {
        step["number"]: {each["code"] for each in step["findings"] if each["severity"] != "note"} for step in steps
    }
    return {number: codes for number, codes in found.items() if codes}


def message_of(step, code):
    return next(f"{each['lead']} {each['rest']}" for each in step["findings"] if each["code"] == code)


class Agent:
    """A question takes two steps: a call and the answer. Every other one is streamed. Five make a conversation."""

    def __init__(self, client, model, thought_key="reasoning_content", **settings):
        self.client, self.thought_key = client, thought_key
        self.settings = {"model": model, "temperature": 0, "max_tokens": 80} | settings
        self.tools = [declare(function).root for function in FUNCTIONS.values()]
        self.steps = 0
        self.forget()

    def forget(self):
        self.messages = [{"role": "system", "content": "You are a helpful assistant."}]

    def run(self, steps, faults=None):
        """`faults` has a function for some steps, which changes the agent just before that step."""
        for _ in range(steps):
            question = self.steps // 2
            if self.messages[-1]["role"] != "tool":
                if question and not question % len(CITIES):
                    self.forget()
                self.messages.append({"role": "user", "content": f"What is the weather in {CITIES[question % 5]}?"})
            self.steps += 1
            (faults or {}).get(self.steps, lambda _: None)(self)
            self.messages.append(reply := self.ask(streamed=bool(question % 2)))
            for call in reply.get("tool_calls", ()):
                result = FUNCTIONS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
                self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})

    def ask(self, streamed):
        request = self.settings | {"messages": self.messages, "tools": self.tools}
        if streamed:
            state = ChatCompletionStreamState()
            for chunk in self.client.chat.completions.create(
                **request, stream=True, stream_options={"include_usage": True}
            ):
                state.handle_chunk(chunk)
            message = state.current_completion_snapshot.choices[0].message
        else:
            message = self.client.chat.completions.create(**request).choices[0].message
        calls = [
            {"id": call.id, "type": "function", "function": call.function.model_dump(include={"name", "arguments"})}
            for call in message.tool_calls or ()
        ]
        optional = {self.thought_key: getattr(message, self.thought_key, None), "tool_calls": calls}
        return {"role": "assistant", "content": message.content or ""} | {k: v for k, v in optional.items() if v}
