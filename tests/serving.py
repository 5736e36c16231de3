"""The playground on loopback: in this process, so that a test can script its model, or as a program of its own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(*, server_url=None, server_model=None, engines=None, **config):
    """`engines` are by the name of their model."""
    from playground.engines import EngineChooser
    from playground.ui.app import launch
    from playground.ui.config import ServerConfig

    chooser = EngineChooser(server_url=server_url, server_model=server_model, preloaded=engines or {})
    running = launch(ServerConfig(engines=chooser, **config), "127.0.0.1", free_port())
    try:
        yield running.url
    finally:
        running.close()


@contextmanager
def program(*arguments, port=None, command=(sys.executable, ROOT / "app.py"), cwd=None, **environment):
    command = [*map(str, (*command, *arguments)), "--port", str(port or free_port())]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=cwd, env=os.environ | environment)
    with process:
        try:
            said = ""
            while " is at http" not in said:
                line = process.stderr.readline()
                assert line, said
                said += line
            yield said.split()[-1]
        finally:
            process.kill()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
