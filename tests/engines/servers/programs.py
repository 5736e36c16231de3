"""Real servers on loopback, and the pocket model in the form that each of them loads."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import pytest
from gguf import GGUFReader, GGUFWriter

from playground.checkpoint.hub import POCKET_FOLDER
from tests import reference
from tests.serving import free_port

KEY = "test-key-5f2a"
CONTEXT = 1024
VLLM = os.environ.get("PLAYGROUND_TEST_VLLM")  # The path of the `vllm` program, to run the tests on that instead
# With sampler defaults that would show in any reply that they reached
_MODELFILE = """RENDERER gemma4
PARSER gemma4
PARAMETER num_thread 1
PARAMETER min_p 0.9
PARAMETER repeat_penalty 3
PARAMETER top_k 1
PARAMETER stop e
"""


@cache
def gguf_folder():
    """`model.gguf` and `mmproj.gguf`, converted anew whenever the model or this file changes."""
    sources = [*sorted(POCKET_FOLDER.iterdir()), Path(__file__)]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:12]
    folder = reference.CACHE / "gguf" / digest
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (converted := Path(scratch) / "converted").mkdir()
            convert(POCKET_FOLDER, converted / "model.gguf", "--outtype", "f32")
            convert(POCKET_FOLDER, converted / "mmproj.gguf", "--outtype", "f32", "--mmproj")
            converted.rename(folder)
    return folder


def convert(model: Path, file: Path, *options: str) -> None:
    """With llama.cpp's own converter."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        is_gemma4 = json.loads((model / "config.json").read_bytes())["model_type"] == "gemma4"
        source = _staged(model, scratch / "model") if is_gemma4 else model
        command = [sys.executable, _converter(scratch), source, "--outfile", file]
        subprocess.run([*command, *options], check=True)


def _converter(folder):
    with tarfile.open(reference.package(*reference.LLAMA_CPP)) as archive:
        wanted = [entry for entry in archive if "llama.cpp/conver" in entry.name or "/gguf-py/" in entry.name]
        archive.extractall(folder, wanted, filter="data")
    return next(folder.rglob("convert_hf_to_gguf.py"))


def _staged(model, folder):
    """The same model, with what the converter expects of Google's files spelt out."""
    config, settings, tokenizer = (
        json.loads((model / f"{name}.json").read_bytes()) for name in ("config", "tokenizer_config", "tokenizer")
    )
    # Only the tokens named here become control tokens.
    settings["extra_special_tokens"] = [token["content"] for token in tokenizer["added_tokens"]]
    # It needs the head size of the global layers, and transformers drops that where it is no different.
    if not config["text_config"]["per_layer_config"]:
        config["text_config"]["global_head_dim"] = config["text_config"]["head_dim"]
        del config["model_type"]
    # Without a cap on the logits, llama.cpp assumes one of 30. This one is too high to matter.
    config["text_config"]["final_logit_softcapping"] = config["text_config"]["final_logit_softcapping"] or 1e4
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    for file in model.resolve().iterdir():
        if not (folder / file.name).exists():
            (folder / file.name).symlink_to(file)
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
        command = llama_server("--image-min-tokens", "1", "--image-max-tokens", "1120", "--ubatch-size", "1120")
        return [*command, "--mmproj", gguf_folder() / "mmproj.gguf"]
    return [
        *[VLLM, "serve", POCKET_FOLDER, "--dtype", "float32", "--enforce-eager", "--max-model-len", CONTEXT],
        *["--hf-overrides", '{"vision_config": {"default_output_length": 70}}'],  # vLLM's budget for pictures
        *["--served-model-name", "pocket", "--chat-template-content-format", "openai"],
        *["--enable-auto-tool-choice", "--tool-call-parser", "gemma4"],
        *["--enable-scale-out", "--enable-prompt-tokens-details"],
        *["--override-generation-config", '{"min_p": 0.9, "repetition_penalty": 3, "top_k": 1}'],
    ]


@contextmanager
def running(command: Sequence[object]) -> Iterator[str]:
    """llama-server or vLLM. Yields its URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    private = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    private["VLLM_CPU_KVCACHE_SPACE"] = "1"  # In GiB
    with _process([*command, "--host", "127.0.0.1", "--port", port, "--api-key", KEY], private, f"{url}/health"):
        yield url


@contextmanager
def running_ollama() -> Iterator[str]:
    """Ollama, with a home of its own. Yields its URL. It has the pocket model twice:

    `pocket` is llama.cpp's conversion, which adds <bos> itself and does not stop at <|tool_response>.
    `packaged` is made like the models of Ollama's library: it does the opposite on both counts, and sees pictures.
    """
    if not (program := shutil.which("ollama")):
        pytest.skip("ollama is not on PATH; conda-forge's package ollama has it")
    url = f"http://127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        private = {"OLLAMA_HOST": url, "OLLAMA_MODELS": str(home / "models"), "HOME": name, "OLLAMA_NO_CLOUD": "1"}
        private |= {"OLLAMA_CONTEXT_LENGTH": str(CONTEXT), "NO_PROXY": "127.0.0.1"}
        _package(gguf_folder(), home / "packaged.gguf")
        with _process([program, "serve"], private, url):
            for model, file in (("pocket", gguf_folder() / "model.gguf"), ("packaged", home / "packaged.gguf")):
                (home / "Modelfile").write_text(f"FROM {file}\n{_MODELFILE}")
                create = [program, "create", model, "-f", home / "Modelfile"]
                subprocess.run(create, env=os.environ | private, check=True, capture_output=True)
            yield url


def _package(folder, file):
    """The model and its vision tower in one file, which is the only way that Ollama loads a Gemma 4 that sees."""
    model, towers = GGUFReader(folder / "model.gguf"), GGUFReader(folder / "mmproj.gguf")
    writer = GGUFWriter(file, "gemma4")
    fields = {key.replace("clip.", "gemma4."): each for key, each in towers.fields.items() if ".vision." in key}
    for key, field in (model.fields | fields).items():
        if not key.startswith(("GGUF.", "general.architecture", "tokenizer.ggml.add_bos_token")):
            writer.add_key_value(key, field.contents(), *field.types)
    writer.add_add_bos_token(False)
    writer.add_array("tokenizer.ggml.eos_token_ids", [1, 106, 50])
    for tensor in [*model.tensors, *(each for each in towers.tensors if not each.name.startswith(("a.", "mm.a.")))]:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def _process(command, environment, health):
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment, start_new_session=True
        )
        try:
            deadline = time.monotonic() + 600
            while not _healthy(health):
                assert process.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()[-6000:]
                time.sleep(0.1)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # vLLM and Ollama have workers of their own.
            process.wait()


def _healthy(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False
