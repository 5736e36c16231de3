"""Engines that run on a server: llama.cpp's `llama-server`, vLLM, Ollama, or any other with `/v1/completions`."""

from playground.checkpoint import Checkpoint
from playground.conversation import Json
from playground.engines.servers.completions import Completions
from playground.engines.servers.connection import KEY_VARIABLE, Connection
from playground.engines.servers.llama_cpp import LlamaCpp
from playground.engines.servers.ollama import Ollama, is_ollama
from playground.engines.servers.server import Server, explain_malformed_answers
from playground.engines.servers.vllm import Vllm
from playground.errors import PlaygroundError, UnknownModelError

__all__ = ["KEY_VARIABLE", "Server", "connect"]

_BY_OWNER: dict[str, type[Server]] = {"llamacpp": LlamaCpp, "vllm": Vllm}


def connect(url: str, checkpoint: Checkpoint, model: str | None = None) -> Server:
    """The engine for the server at `url`, whose vocabulary must be the checkpoint's. `model` is the server's name."""
    connection = Connection(url)
    with explain_malformed_answers():
        entries = {entry["id"]: entry for entry in connection.ask("/v1/models")["data"] or ()}
        if not entries:
            raise PlaygroundError("The server has no model. Load one, or with Ollama pull one.")
        first = next(iter(entries.values()))
        kind = _BY_OWNER.get(first.get("owned_by")) or (Ollama if is_ollama(connection) else Completions)
        # llama.cpp and vLLM run one model, which vLLM lists before its adapters.
        default = first["id"] if len(entries) == 1 or kind in _BY_OWNER.values() else None
        name = model or (checkpoint.name if checkpoint.name in entries else default)
        server = kind(connection, checkpoint, _find_model(entries, name))
        server.check_vocabulary()
    return server


def _find_model(entries: dict[str, Json], name: str | None) -> Json:
    if entry := name and (entries.get(name) or entries.get(f"{name}:latest")):  # Ollama's users leave that tag out.
        return entry
    problem = f"no model {name}" if name else "several models"
    raise UnknownModelError(f"The server has {problem}. Name one with --server-model: {', '.join(entries)}.")
