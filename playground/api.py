"""What the command line does, for Python and notebooks."""

import gc
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO, Any

from playground import checks, exports, limits, syntax
from playground.chat import tools as calling
from playground.chat.generation import GenerationOptions
from playground.chat.turn import Turn
from playground.checkpoint import DEFAULT_MODEL, Checkpoint, load
from playground.conversation import Conversation, Document, RawPrompt
from playground.engines import Sampling
from playground.engines.local import LocalEngine
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.prompt import render as render_document
from playground.reading import Opened, read

Source = Document | Opened | os.PathLike[str] | str | dict[str, Any] | list[Any]
Tools = Sequence[Callable[..., Any]] | os.PathLike[str] | str

_FILE_NAME = re.compile(r"[^\n<{\[]*\.(jsonl?|txt|log)")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ShownPrompt(Prompt):
    """A Prompt that a notebook displays as the coloured stream."""

    def __repr__(self) -> str:
        return f"<Prompt of {len(self):,} tokens for {self.checkpoint.name}>"

    def _repr_html_(self) -> str:
        return exports.html(self)


def render(
    source: Source, *, model: str = DEFAULT_MODEL, template: Path | str | None = None, think: bool | None = None
) -> Prompt:
    """`source` is a file's path, JSON data, or text. `template` is a Jinja file to use in place of the model's."""
    prompt = render_document(_thinking(opened(source).document, think), checkpoint(model, template))
    return ShownPrompt(**{field.name: getattr(prompt, field.name) for field in fields(prompt)})


def run(source: Source, **options: Any) -> Turn:
    """Run to the end, with the options of `turn`. The result's `replies[-1]` holds the thought and the answer."""
    running = turn(source, **options)
    for _ in running:
        pass
    if error := running.rounds[-1].error:
        raise PlaygroundError(error)
    return running


def turn(
    source: Source,
    *,
    model: str = DEFAULT_MODEL,
    server: str | None = None,
    think: bool | None = None,
    tools: Tools = (),
    thought_budget: int | None = None,
    **sampling: float | None,
) -> Turn:
    """A turn that has not begun. `sampling` is any of temperature, top_k, top_p, seed and max_tokens."""
    from playground.engines.servers import connect

    file, functions, loaded = opened(source), _functions(tools), load(model)
    document = _thinking(file.document, think)
    if functions:
        if not isinstance(document, Conversation):
            raise PlaygroundError("Tools cannot be added to a raw prompt. Give a conversation.")
        others = [tool for tool in document.tools or () if tool.name not in functions]
        document = document.replace(tools=[*others, *map(calling.declare, functions.values())])
    chosen = Sampling.requested(file.request) | {name: value for name, value in sampling.items() if value is not None}
    return Turn(
        document=document,
        checkpoint=loaded,
        engine=connect(server, loaded) if server else LocalEngine(loaded),
        options=GenerationOptions(sampling=Sampling.of(loaded, **chosen), thought_budget=thought_budget),
        toolbox=calling.Toolbox(functions=functions),
    )


def parse(text: str, *, in_thought: bool = False) -> syntax.Reply:
    """Read a model's raw output. `in_thought` says that its prompt ended inside an open thought."""
    return syntax.read_reply(syntax.split(text), syntax.State(role="model", in_thought=in_thought))


def check(source: Source, *, model: str = DEFAULT_MODEL, template: Path | str | None = None) -> list[checks.Finding]:
    file = opened(source)
    return checks.check(file.document, checkpoint(model, template), opened=file).findings


def diff(
    left: Source,
    right: Source | None = None,
    *,
    model: str = DEFAULT_MODEL,
    server: str | None = None,
    other_model: str | None = None,
    other_template: Path | str | None = None,
) -> checks.Comparison:
    """The right side is `right`, or else `left` again, as a server, another model or another template renders it."""
    from playground.engines.servers import connect

    file, other = opened(left), checkpoint(other_model or model, other_template)
    document = opened(right).document if right is not None else file.document
    if server and not isinstance(document, Conversation):
        raise PlaygroundError("A server renders conversations, and this is a raw prompt.")
    if server and isinstance(document, Conversation):
        document = RawPrompt(prompt=connect(server, other).rendering(document))
    elif right is None and not other_model and not other_template:
        if "prompt" not in file.request:
            raise PlaygroundError(
                "There is nothing to compare with. Give a second file, a server, a model or a template."
            )
        document = read({"prompt": file.request["prompt"]}).document
    return checks.compare(render_document(file.document, load(model)), render_document(document, other))


def serve(
    source: Source | None = None,
    *,
    model: str | None = None,
    host: str | None = None,
    port: int | None = None,
    server: str | None = None,
    tools: Tools = (),
    browse: bool = False,
) -> None:
    """Serve the page until interrupted."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Gradio reads this as it is imported.
    gc.disable()  # Importing it makes a great many objects and no garbage. Sweeping them would also delay key presses.
    try:
        from playground.ui import app
        from playground.ui.config import ServerConfig
        from playground.ui.guard import is_loopback
    finally:
        gc.freeze()
        gc.enable()

    address = host or os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")
    functions = _functions(tools)
    for function in functions.values():
        calling.declare(function)
    operator = ServerConfig(
        model=model,
        server_url=server or os.environ.get("PLAYGROUND_SERVER"),
        functions=functions,
        file=None if source is None else opened(source),
        loopback=is_loopback(address),
    )
    app.serve(operator, address, port, browse=browse)


def opened(source: Source) -> Opened:
    if isinstance(source, Opened):
        return source
    if isinstance(source, Document):
        return Opened(document=source)
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _FILE_NAME.fullmatch(source)):
        return read(content_of(Path(source)), folder=Path(source).parent)
    return read(source, folder=Path())


def checkpoint(model: str, template: Path | str | None = None) -> Checkpoint:
    return load(model).with_template(text_of(Path(template)).replace("\r\n", "\n")) if template else load(model)


def stream_of(path: Path) -> IO[bytes]:
    """`-` is standard input."""
    try:
        return sys.stdin.buffer if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise PlaygroundError(f"{path} cannot be read: {error.strerror}.") from error


def content_of(path: Path) -> bytes:
    with stream_of(path) as file:
        if file.seekable():
            limits.refuse_above(path.stat().st_size if path.is_file() else 0, limits.MAX_FILE_BYTES, "bytes")
        content = file.read(limits.MAX_FILE_BYTES + 1)
    limits.refuse_above(len(content), limits.MAX_FILE_BYTES, "bytes")
    return content


def text_of(path: Path) -> str:
    try:
        return content_of(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PlaygroundError(f"{path} is not UTF-8 text (byte {error.start:,}). Save it as UTF-8.") from error


def _thinking(document: Document, think: bool | None) -> Document:
    if think is None:
        return document
    if not isinstance(document, Conversation):
        raise PlaygroundError("Thinking cannot be switched in a raw prompt, which is used as it is.")
    return document.replace(enable_thinking=think)


def _functions(tools: Tools) -> dict[str, calling.Implementation]:
    functions = calling.load_functions(Path(tools)) if isinstance(tools, os.PathLike | str) else tools
    return {function.__name__: function for function in functions}
