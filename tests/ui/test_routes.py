"""The routes under /page: no body gives HTTP 500, and the faults that once did get a message."""

import base64
import copy
import io
import json
import mimetypes
import zlib
from random import Random

import pytest
from PIL import Image

from playground import limits
from playground.conversation.media import data_url
from playground.exports import EXPORTS
from playground.lessons import course, examples
from playground.ui import app, links
from playground.ui.editor_state import EditorState
from scripts.client import JSON_HEADERS, Tab, card, desk
from tests.scripted import Scripted
from tests.serving import serving

TOOL = json.dumps({"type": "function", "function": {"name": "f", "parameters": {"properties": {"a": {}}}}})
ODD_JSON = [
    '{"function":"f"}',
    '{"a":"\\ud800"}',
    '{"a":NaN}',
    '{"messages":1,"function":[]}',
    "[1e999]",
    "[-1]",
    "null",
]
ODD = [None, True, 0, -1, 1.5, 10**30, "", " ", "\ud800", "\0", "<|image|>", "tool", "data:,", [], {}, [[]], [{}]]


def png(size=(8, 8)):
    file = io.BytesIO()
    Image.new("1", size).save(file, "PNG")
    return file.getvalue()


def link(data):
    return base64.urlsafe_b64encode(zlib.compress(json.dumps({"version": 1, "model": None, "desk": data}).encode()))


def state():
    question = card("Hi")
    question["parts"].append({"type": "image", "url": "k", "name": "a.png"})
    call = {"name": "f", "arguments": '{"a": 1}', "id": "1", "rest": "{}"}
    result = {"name": "f", "text": "1", "rest": "{}"}
    answer = card("", "assistant") | {"thought": "Hm", "calls": [call], "results": [result], "rest": "{}"}
    blank = EditorState().model_dump(exclude={"system", "draft", "cards"})
    return blank | desk(question, answer, tools=[{"text": TOOL, "answer": "saved", "saved": "1"}], think="on")


def bodies(rng):
    """A sound body for every route."""
    part, lesson = {"type": "image", "url": "k"}, next(iter(course()))
    parameter = {"name": "a", "type": "string", "description": "", "values": "b", "required": True}
    sides = [{"text": "Hi"}, {"other": state()}, {"template": "{{ messages }}"}, {"other_model": "pocket"}]
    own = {
        "stream": {"base": None, "text": True, "training": True},
        "token": {"position": 3},
        "fix": {"index": 0, "code": "a"},
        "compare": rng.choice(sides),
        "example": {"id": next(iter(examples()))},
        "export": {"key": rng.choice(list(EXPORTS))},
        "follow": {"fragment": link(mutated(state(), rng)).decode()},
        "lesson": {"id": lesson},
        "progress": {"id": lesson, "selected": 1},
        "describe": {"part": part, "max_soft_tokens": 70},
        "trim": {"part": part | {"type": "audio"}, "start": 0, "end": 1},
        "speech": {"source": "English", "target": "French"},
        "start": {"kind": rng.choice(["reply", "summary"]), "ids": [5], "thought": "a"},
        "why": {"cards": [1], "explain": True, "selection": {"text": "a", "side": "answer"}, "measure": 1},
        "before": {"cards": [1], "span": {"reply": 0, "start": 0, "end": 1}, "part": 0},
        "experiment": {
            "variants": [{"name": "A", "desk": state()}],
            "source": rng.choice(["conversation", "lines", "file"]),
            "text": "Hi => a",
            "expect": ["a"],
            "samples": 1,
        },
        "stop": {"job": "a"},
        "updates": {"job": "a"},
        "tools": {
            "text": TOOL,
            "form": rng.choice([None, {"name": "f", "description": "", "parameters": [parameter]}]),
        },
        "answer": {"call": {"name": "f", "arguments": "{}"}},
    }
    common = {"tab": "t", "model": "pocket", "desk": state(), "media": {"k": data_url("image/png", png())}}
    common["desk"] |= rng.choice([{}, {}, {}, {"raw_on": True}, {"raw_on": True, "raw_is_ids": True, "raw": "[2]"}])
    return lambda route: common | own.get(route, {})


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutated(data, rng):
    data = copy.deepcopy(data)
    parent, key = rng.choice([(data, key) for key in data] if rng.random() < 0.3 else list(places(data)))
    if rng.random() < 0.1:
        del parent[key]
    else:
        holds_json = key in ("text", "rest", "arguments", "request", "raw", "saved")
        parent[key] = rng.choice(ODD_JSON if holds_json and rng.random() < 0.7 else ODD)
    return data


@pytest.fixture(scope="module")
def url():
    with serving(model="pocket", engines={"pocket": Scripted()}) as url:
        yield url


ROUTES = [route.path.removeprefix("/page/") for module in app.PAGE_MODULES for route in module.router.routes]


@pytest.mark.parametrize("route", [each for each in ROUTES if each != "expect_audio"])  # That one reads no body.
def test_no_body_gives_a_server_error(url, route):
    rng, tabs = Random(route), [Tab(url), Tab(url, {"Via": "a proxy"})]
    file = {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}], "tools": [json.loads(TOOL)]}
    for _ in range(60):
        path, body = f"page/{route}", mutated(bodies(rng)(route), rng)
        if route in ("open", "attach", "recognise"):
            query = mutated({"tab": "t", "name": "a", "kind": "reply"}, rng)
            path += "?" + "&".join(f"{key}={json.dumps(value).strip(chr(34))}" for key, value in query.items())
            body = mutated(file, rng)
        response = rng.choice(tabs).http.post(path, content=json.dumps(body), headers=JSON_HEADERS)
        assert response.is_success or (response.status_code < 500 and response.json()["error"]), (path, body)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("follow", {"fragment": link(desk(card("\ud800"))).decode()}, "lone surrogate"),
        ("link", {"desk": desk(card("\ud800"))}, "lone surrogate"),
        ("review", {"desk": desk(tools=[{"text": '{"function":"get_weather"}'}])}, "A tool must have the shape"),
        ("export", {"desk": desk(), "key": "pdf"}, "no export pdf"),
        ("stream", {"desk": desk(settings={"max_rounds": 0})}, "Tool rounds, under Sampling: it must be greater"),
    ],
)
def test_a_bad_body_is_told_the_cause(url, route, body, cause):
    response = Tab(url).post(route, **body)
    assert response.status_code == 400 and cause in response.json()["error"]


def test_results_are_paired_with_calls_by_name(url):
    calls, results = [{"name": "a"}, {"name": "b"}], [{"name": "b", "text": "1"}, {"name": "a"}]
    review = Tab(url).call(
        "review", desk=desk(card("Hi"), card("", "assistant") | {"calls": calls, "results": results})
    )
    assert review["cards"]["1"]["answers"] == [1, 0]


def test_a_visitors_media_has_lower_limits_however_it_arrives(url, monkeypatch):
    monkeypatch.setattr(limits, "VISITOR_MEDIA_LIMITS", limits.VISITOR_MEDIA_LIMITS._replace(pixels=100))
    picture = png((11, 10))
    part, media = {"type": "image", "url": "k"}, {"k": data_url("image/png", picture)}
    pasted = json.dumps([{"role": "user", "content": [part | {"url": media["k"]}]}])

    def answers(tab):
        linked = EditorState.model_validate(desk(card() | {"parts": [part | {"url": media["k"]}]}))
        return [
            tab.http.post(f"page/attach?tab={tab.name}&name=a.png", content=picture),
            tab.post("describe", part=part, media=media),
            tab.post("stream", desk=desk(card() | {"parts": [part]}), media=media),
            tab.post("stream", desk=tab.call("follow", fragment=links.write(linked, links.MadeWith())[0])["desk"]),
            tab.http.post(f"page/open?tab={tab.name}", content=pasted),
            tab.post("compare", desk=desk(card("Hi")), text=pasted),
        ]

    assert ["the limit is 100" in each.text for each in answers(Tab(url))] == [False] * 6
    assert ["the limit is 100" in each.text for each in answers(Tab(url, {"Via": "a proxy"}))] == [True] * 6


def test_scripts_are_served_as_scripts_whatever_the_registry_says():
    mimetypes.add_type("text/plain", ".js")
    with serving(model="pocket") as url:
        assert Tab(url).http.get("static/main.js").headers["content-type"].startswith("text/javascript")


def test_a_long_text_may_travel_as_a_change_to_the_last_one(url):
    tab, base = Tab(url), card("😀 one 😀 three")
    tab.call("stream", desk=desk(base))

    def edited(**fields):
        edit = {"base": base["key"], "card": card("two"), "part": 0, "kept_start": 3, "kept_end": 9} | fields
        return tab.post("stream", desk=desk(edit["card"]["key"]), edit=edit, text=True)

    assert edited().json()["text"] == tab.call("stream", desk=desk(card("😀 two 😀 three")), text=True)["text"]
    for misfit in ({"base": "lost"}, {"part": 1}, {"kept_start": 1}, {"kept_end": 13}):
        assert edited(**misfit).status_code == 409


def test_compare_says_what_it_did_not_read_of_a_paste(url):
    asked = [{"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "file", "file": {"id": "1"}}]}]
    rows = "\n".join([json.dumps({"messages": asked})] * 2)
    said = Tab(url).call("compare", desk=desk(card("Hi")), text=rows)["explanation"]
    assert "was left out" in said and "Only row 1" in said
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    assert "This is a chat template" in Tab(url).post("compare", desk=desk(card("Hello.")), text=template).text
