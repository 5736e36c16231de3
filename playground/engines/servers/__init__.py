"""Engines that run on llama.cpp's `llama-server` or on vLLM."""

from playground.checkpoint import Checkpoint
from playground.engines.servers.connection import KEY_VARIABLE, Connection
from playground.engines.servers.llama_cpp import LlamaCpp
from playground.engines.servers.server import Server, understood
from playground.engines.servers.vllm import Vllm
from playground.errors import PlaygroundError

__all__ = ["KEY_VARIABLE", "Server", "connect"]

_BY_OWNER: dict[str, type[Server]] = {"llamacpp": LlamaCpp, "vllm": Vllm}


def connect(url: str, checkpoint: Checkpoint) -> Server:
    """The server at `url`, once it has shown that its vocabulary is the checkpoint's."""
    connection = Connection(url)
    with understood():
        models = connection.ask("/v1/models")["data"]
        model = next((each for each in models if each["id"] == checkpoint.name), models[0])
        kind = _BY_OWNER.get(model.get("owned_by"))
        if not kind:
            raise PlaygroundError(
                "This server is neither llama.cpp's llama-server nor vLLM. Others do not take and return token IDs."
            )
        server = kind(connection, checkpoint, model)
        server.check_vocabulary()
    return server
