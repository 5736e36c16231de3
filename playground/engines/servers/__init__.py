"""Engines that run on llama.cpp's `llama-server` or on vLLM."""

from typing import Any

from playground.checkpoint import Checkpoint
from playground.engines.servers.connection import KEY_VARIABLE, Connection
from playground.engines.servers.llama_cpp import LlamaCpp
from playground.engines.servers.server import Server, explain_malformed_answers
from playground.engines.servers.vllm import Vllm
from playground.errors import PlaygroundError

__all__ = ["KEY_VARIABLE", "Server", "connect"]

_BY_OWNER: dict[str, type[Server]] = {"llamacpp": LlamaCpp, "vllm": Vllm}


def connect(url: str, checkpoint: Checkpoint, model: str | None = None) -> Server:
    """The server at `url`, once it has shown that its vocabulary is the checkpoint's."""
    connection = Connection(url)
    with explain_malformed_answers():
        entry = _choose_model(connection.ask("/v1/models")["data"], model, checkpoint)
        kind = _BY_OWNER.get(entry.get("owned_by", ""))
        if not kind:
            raise PlaygroundError(
                "This server is neither llama.cpp's llama-server nor vLLM. Others do not take and return token IDs."
            )
        server = kind(connection, checkpoint, entry)
        server.check_vocabulary()
    return server


def _choose_model(entries: list[dict[str, Any]], named: str | None, checkpoint: Checkpoint) -> dict[str, Any]:
    by_name = {entry["id"]: entry for entry in entries}
    if named and named not in by_name:
        raise PlaygroundError(f"The server has no model {named}. It has: {', '.join(by_name)}.")
    return by_name.get(named or checkpoint.name, entries[0])
