"""`serve`. Gradio is imported only once it is called."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from playground import api, memory
from playground.chat.tools import Tools, declare, functions_of
from playground.engines import EngineChooser, PocketProcess
from playground.reading.sources import Source

if TYPE_CHECKING:
    from playground.ui.app import RunningServer


def serve(
    source: Source | None = None,
    *,
    model: str | None = None,
    host: str | None = None,
    port: int | None = None,
    server: str | None = None,
    server_model: str | None = None,
    device: str | None = None,
    tools: Tools = (),
    record: Path | str | None = None,
    share: bool = False,
    browse: bool = False,
) -> "RunningServer | None":
    """Serve the page until interrupted. `share` also gives it a public link, whose users are visitors.

    In a notebook this shows the page under the cell, and returns the server at once. Its `close()` stops it.
    """
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Gradio reads this as it is imported.
    memory.share_between_threads()
    sys.setswitchinterval(0.001)  # A key press waits this long for a busy thread, some twenty times over.
    with memory.importing():
        from playground.ui import app
        from playground.ui.config import ServerConfig
        from playground.ui.guard import is_loopback
        from playground.ui.input_file import InputFile

    address = host or os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")
    functions = functions_of(tools)
    for function in functions.values():
        declare(function)
    server = server or os.environ.get("PLAYGROUND_SERVER")
    config = ServerConfig(
        model=model,
        engines=EngineChooser(
            server_url=server, server_model=server_model, device=device, pool=api.MODELS, pocket=PocketProcess()
        ),
        functions=functions,
        file=None if source is None else InputFile.served(source),
        record=Path(record).expanduser().absolute() if record else None,
        loopback=is_loopback(address),
    )
    inline = _in_notebook()
    running = app.launch(config, address, port, share=share, inline=inline)
    if inline:
        return running
    running.wait(browse=browse)
    return None


def _in_notebook() -> bool:
    """Jupyter's and Colab's shells have a kernel, and IPython's in a terminal has none."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
