"""Real servers on loopback, and the pocket model in the form that each of them loads."""

import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from playground.checkpoint.hub import POCKET_FOLDER
from tests import reference

KEY = "test-key-5f2a"
CONTEXT = 1024
VLLM = os.environ.get("PLAYGROUND_TEST_VLLM")  # The path of the `vllm` program, to run the tests on that instead
MODEL = Path(os.environ.get("SERVERS_DEV_MODEL", POCKET_FOLDER))


@cache
def gguf_folder():
    """`model.gguf` and `mmproj.gguf`, converted anew whenever the model or this file changes."""
    sources = [*sorted(MODEL.iterdir()), Path(__file__)]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:12]
    folder = reference.CACHE / "gguf" / digest
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            model, converted = _staged(Path(scratch) / "model"), Path(scratch) / "converted"
            converted.mkdir()
            command = [sys.executable, _converter(Path(scratch)), model, "--outtype", "f32", "--outfile"]
            subprocess.run([*command, converted / "model.gguf"], check=True)
            subprocess.run([*command, converted / "mmproj.gguf", "--mmproj"], check=True)
            converted.rename(folder)
    return folder


def _converter(folder):
    with tarfile.open(reference.package(*reference.LLAMA_CPP)) as archive:
        wanted = [entry for entry in archive if "llama.cpp/conver" in entry.name or "/gguf-py/" in entry.name]
        archive.extractall(folder, wanted, filter="data")
    return next(folder.rglob("convert_hf_to_gguf.py"))


def _staged(folder):
    """The same model, with what the converter expects of Google's files spelt out."""
    shutil.copytree(MODEL, folder)
    config, settings, tokenizer = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer_config", "tokenizer")
    )
    # Only the tokens named here become control tokens.
    settings["extra_special_tokens"] = [token["content"] for token in tokenizer["added_tokens"]]
    # It needs the head size of the global layers, and transformers would drop that for being no different.
    config["text_config"].setdefault("global_head_dim", config["text_config"]["head_dim"])
    del config["model_type"]
    # llama.cpp's vision heads must fill the hidden size. A head of zeros adds nothing.
    vision, weights = config["vision_config"], load_file(folder / "model.safetensors")
    vision["num_attention_heads"] = vision["num_key_value_heads"] = vision["hidden_size"] // vision["head_dim"]
    for name, weight in weights.items():
        if "vision_tower" in name and "self_attn" in name and weight.ndim == 2:
            weights[name] = np.pad(weight, [(0, vision["hidden_size"] - size) for size in weight.shape])
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def llama_server(*options):
    """With sampler defaults that would show in any reply that they reached."""
    if not (program := shutil.which("llama-server")):
        pytest.skip("llama-server is not on PATH; conda-forge's package llama.cpp has it")
    return [
        *[program, "--model", gguf_folder() / "model.gguf", "--threads", "1", "--ctx-size", CONTEXT],
        *["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off", "--swa-full"],
        *["--min-p", "0.9", "--repeat-penalty", "3", "--top-k", "1", "--mirostat", "2", "--dynatemp-range", "5"],
        *options,
    ]


def chosen():
    if not VLLM:
        command = llama_server("--image-min-tokens", "1", "--image-max-tokens", "1120")
        return [*command, "--mmproj", gguf_folder() / "mmproj.gguf"]
    return [
        *[VLLM, "serve", MODEL, "--dtype", "float32", "--enforce-eager", "--max-model-len", CONTEXT],
        *["--enable-scale-out", "--enable-prompt-tokens-details"],
        *["--override-generation-config", '{"min_p": 0.9, "repetition_penalty": 3, "top_k": 1}'],
    ]


@contextmanager
def running(command):
    """Yields the server's URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port), "--api-key", KEY]
    private = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | private, start_new_session=True)
        try:
            deadline = time.monotonic() + 600
            while not _healthy(url):
                assert process.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()[-6000:]
                time.sleep(0.1)
            yield url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # vLLM has workers of its own.
            process.wait()


def _healthy(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False
