"""A Space in a process of its own, since `spaces` patches torch for good. It prints what it saw as JSON.

The package is real: its emulation of CUDA, its fork and its queues. The scheduler is a stand-in on loopback, and the
worker's "GPU" is the CPU.
"""

import base64
import io
import json
import os
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl

import torch
from PIL import Image

from playground.checkpoint import POCKET, load
from playground.conversation import Conversation
from playground.engines import EngineChooser, Request, Sampled, Sampling, Scored, ScoreRequest, devices, zerogpu
from playground.errors import PlaygroundError
from playground.prompt import render
from scripts.client import Tab, card, desk
from tests.serving import serving

calls, quota = [], {"used up": False}


class Scheduler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        route, _, query = self.path.partition("?")
        calls.append({"route": route, **dict(parse_qsl(query))})
        granted = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "token"}
        self.send_response(429 if quota["used up"] else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"left": 1, "wait": 60} if quota["used up"] else granted).encode())


def move_to_the_cpu(callback):
    from spaces.zero.torch import patching

    for stand_in, original in patching.cuda_aliases.items():
        stand_in.data = original


def outcome(engine, request, stop_after=None):
    stop, ids, error, calls[:] = threading.Event(), [], None, []
    try:
        for event in engine.generate(request, stop):
            ids += [event.id] if isinstance(event, Sampled) else []
            if len(ids) == stop_after:
                stop.set()
    except PlaygroundError as raised:
        error = str(raised)
    return {"ids": ids, "error": error, "calls": list(calls)}


def with_a_fast_clock(checkpoint, seconds_per_event):
    """A new engine, because a worker that was forked already would keep the old clock."""
    zerogpu.time = SimpleNamespace(monotonic=count(step=seconds_per_event).__next__)
    engine = zerogpu.ZeroGpuEngine()
    engine.load(checkpoint)
    return engine


def picture_prompt(checkpoint):
    Image.new("RGB", (96, 96), "red").save(picture := io.BytesIO(), "PNG")
    image = {"type": "image", "url": f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"}
    return render(Conversation(messages=[{"role": "user", "content": [image]}], max_soft_tokens=70), checkpoint)


def main(folder):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Scheduler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(SPACES_ZERO_GPU="true", SPACES_ZERO_DEVICE_API_URL=f"http://127.0.0.1:{server.server_port}")

    if not torch.version.cuda:  # `spaces` expects what a build for the CPU lacks.
        torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "12.8", None, bool

    from spaces.zero import config

    hardware = json.loads(files("spaces.zero").joinpath(config.CONFIGS_FILENAME).read_text())
    config.get_config()["duration_factor"] = max(each["duration_factor"] for each in hardware)

    pocket, checkpoint = load(POCKET), load(folder)
    chooser = EngineChooser()
    chooser.preload([pocket])
    devices.LARGE_BYTES = 0
    chooser.preload([checkpoint])
    small, large = chooser.choose(pocket), chooser.choose(checkpoint)
    sys.modules["spaces.zero.torch"].init = lambda uuid: None
    sys.modules["spaces.zero.torch"].pack = lambda: 0  # It would move the weights to disk, for a real GPU to read.
    sys.modules["spaces.zero.torch"].move = move_to_the_cpu
    vars(checkpoint)["stop_ids"] = frozenset()
    request = Request(prompt=picture_prompt(checkpoint), sampling=Sampling(seed=1, max_tokens=20))
    long = replace(request, sampling=Sampling(seed=1, max_tokens=10**6))
    seen = {"pid": os.getpid(), "device": large._decoders[folder].label}
    devices.LARGE_BYTES = 10**9  # Or the local engine would look at the emulated GPU.
    seen["local"] = outcome(small, request)
    devices.LARGE_BYTES = 0
    seen["first"] = outcome(large, request)
    seen["stopped"] = outcome(large, long, stop_after=3)
    seen["failed"] = outcome(large, replace(request, continuation=[10**6]))
    seen["again"] = outcome(large, request)
    scoring = ScoreRequest(prompt=request.prompt, continuation=seen["first"]["ids"], influence=True)
    *events, estimate = large.score(scoring, threading.Event())
    seen["scored"] = {
        "ids": [each.id for each in events if isinstance(each, Scored)],
        "estimated": len(estimate.values),
    }
    seen["prompt"] = len(request.prompt)
    calls.clear()
    with serving(model=folder) as url:  # It loads its models itself, as on a Space.
        asked = desk(card("Hi"), settings={"max_tokens": 5})
        *_, last = Tab(url, {"X-IP-Token": "the-visitors"}).run(asked)
    seen["page"] = last["reply"] | {"calls": list(calls)}
    greedy = replace(request, sampling=Sampling(temperature=0, max_tokens=20))
    seen["greedy"] = outcome(large, greedy)
    seen["in pieces"] = outcome(with_a_fast_clock(checkpoint, seconds_per_event=0.7), greedy)
    pieces = with_a_fast_clock(checkpoint, seconds_per_event=0.7).generate(
        replace(greedy, seeds=[1, 2]), threading.Event()
    )
    tokens = [each for each in pieces if isinstance(each, Sampled)]
    seen["samples"] = [[each.id for each in tokens if each.sample == sample] for sample in range(2)]
    seen["late"] = outcome(with_a_fast_clock(checkpoint, seconds_per_event=100), greedy)
    quota["used up"] = True
    seen["refused"] = outcome(large, request)
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])
