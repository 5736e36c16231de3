"""The `gemma-playground` command. Results go to stdout, and all else to stderr."""

import argparse
import io
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from playground import memory
from playground.cli.terminal import tell
from playground.errors import PlaygroundError


def _column_names(text: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in text.split(",")]
    if not all(role and name for role, _, name in pairs):
        raise argparse.ArgumentTypeError("write each as ROLE=NAME, as in prompt=Frage,completion=Antwort")
    names = {role.strip(): name.strip() for role, _, name in pairs}
    if len(names) < len(pairs):
        raise argparse.ArgumentTypeError("a role takes one column, so join several into one in your table")
    return names


_OPTIONS: dict[str, dict[str, Any]] = {
    "--model": {
        "metavar": "M",
        "help": "a Hub ID, a folder, a .gguf file or `pocket` (default: google/gemma-4-E2B-it)",
    },
    "--template": {"metavar": "T", "type": Path, "help": "a Jinja file to use in place of the model's template"},
    "--other-model": {"metavar": "M", "help": "the model of the right side"},
    "--other-template": {"metavar": "T", "type": Path, "help": "the template of the right side"},
    "--other-row": {"metavar": "N", "type": int, "help": "the row of the right side"},
    "--server": {
        "metavar": "URL",
        "help": "a llama.cpp, vLLM, Ollama or other server with /v1/completions; its key comes from PLAYGROUND_API_KEY",
    },
    "--server-model": {"metavar": "NAME", "help": "the server's name for the model, where it has several"},
    "--device": {"metavar": "D", "help": "auto (default), cpu, mps, cuda or cuda:N"},
    "--tools": {"metavar": "FILE.py", "type": Path, "help": "declare this file's functions, and run them when called"},
    "--think": {"action": argparse.BooleanOptionalAction, "help": "switch thinking, whatever the file says"},
    "--format": {"choices": ["tokens", "text", "ids", "json"], "default": "tokens"},
    "--temperature": {"metavar": "X", "type": float, "help": "0 is greedy"},
    "--top-k": {"metavar": "N", "type": int},
    "--top-p": {"metavar": "X", "type": float},
    "--seed": {"metavar": "N", "type": int},
    "--max-tokens": {"metavar": "N", "type": int},
    "--thought-budget": {"metavar": "N", "type": int, "help": "close the thought after this many tokens"},
    "--variant": {
        "dest": "variants",
        "metavar": "FILE",
        "type": Path,
        "action": "append",
        "help": "run under this system text, tools, template or settings; give it once for each variant",
    },
    "--samples": {"metavar": "N", "type": int, "help": "run each question this many times, with seeds that count up"},
    "--expect": {
        "metavar": "TEXT",
        "action": "append",
        "help": "what the answer must contain, or matches:PATTERN, calls:TOOL or fits-schema",
    },
    "--span": {"metavar": "TEXT", "help": "explain only the last place in the message that reads this"},
    "--measure": {"metavar": "N", "type": int, "help": "how many parts to really remove (default: the first few)"},
    "--force": {"action": "store_true", "help": "run even if the weights seem too large for this machine"},
    "--in-thought": {"action": "store_true", "help": "the prompt ended inside an open thought"},
    "--as": {
        "dest": "kind",
        "metavar": "KIND",
        "help": "what FILE is: conversation, request, prompt, reply, exchange, recording, dataset, tools or template",
    },
    "--row": {"metavar": "N", "type": int, "help": "take this row of a dataset, a recording or a log, counting from 1"},
    "--columns": {
        "metavar": "ROLE=NAME,…",
        "type": _column_names,
        "help": "which column of a dataset is what, as in prompt=Frage,completion=Antwort",
    },
    "--max-length": {"metavar": "N", "type": int, "help": "the length at which the trainer cuts rows"},
    "--all": {"action": "store_true", "help": "print every row's findings, and not only a few of each kind"},
    "-o": {"dest": "output", "metavar": "OUT", "type": Path, "required": True, "help": "a .jsonl or .parquet file"},
    "--only": {"metavar": "CODE,…", "help": "mend only these findings, and keep the rows that have other warnings"},
    "--empty-thought": {
        "action": "store_true",
        "help": "start answers with an empty thought, as Google advises for large models; implies --tokenize",
    },
    "--tokenize": {"action": "store_true", "help": "write input_ids and labels"},
    "--json": {"action": "store_true", "help": "print JSON"},
    "--host": {"metavar": "H", "help": "the address to listen on (default: 127.0.0.1)"},
    "--port": {"metavar": "P", "type": int},
    "--record": {"metavar": "FILE.jsonl", "type": Path, "help": "add each request of an application to this file"},
    "--share": {"action": "store_true", "help": "also get a public link from Gradio, whose users are visitors"},
    "--browse": {"action": "store_true", "help": "open the page in a browser"},
}
_COMMANDS = {
    "serve": (
        "serve the page",
        "--model --host --port --server --server-model --device --tools --record --share --browse",
    ),
    "render": ("print the exact tokens of a prompt", "--model --template --think --format --as --row --columns"),
    "run": (
        "run the model",
        "--model --server --server-model --device --think --temperature --top-k --top-p --seed --max-tokens "
        "--thought-budget --tools --variant --samples --expect --force --json --as --row --columns",
    ),
    "why": (
        "find the parts of a prompt that the last model message rests on",
        "--model --span --measure --device --force --json --as --row",
    ),
    "parse": ("read a model's raw reply", "--in-thought --json --row"),
    "check": (
        "find what is wrong with a prompt, or with each row of a dataset",
        "--model --template --max-length --all --json --as --row --columns",
    ),
    "fix": (
        "write a dataset back mended, for TRL",
        "-o --model --only --empty-thought --tokenize --max-length --columns",
    ),
    "diff": (
        "compare two prompts token by token",
        "--model --server --server-model --other-model --other-template --row --other-row",
    ),
}
_ONE_FILE = "\nCheck one file at a time. For a request with its response: cat A B | gemma-playground check -"


def parser() -> argparse.ArgumentParser:
    """The parser of every command and option."""
    top = argparse.ArgumentParser(
        prog="gemma-playground", description="See, check and run the exact tokens of a Gemma prompt."
    )
    commands = top.add_subparsers(dest="command", required=True)
    for name, (purpose, options) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument(
            "file", metavar="FILE", type=Path, nargs="?" if name == "serve" else None, help="- is standard input"
        )
        if name == "diff":
            command.add_argument("other", metavar="FILE", type=Path, nargs="?")
        for option in options.split():
            command.add_argument(option, **_OPTIONS[option])
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    given, extra = parser().parse_known_args(argv)
    if extra:
        is_second_file = given.command == "check" and not extra[0].startswith("-")
        parser().error(f"unrecognized arguments: {' '.join(extra)}{_ONE_FILE if is_second_file else ''}")
    arguments = {name: value for name, value in vars(given).items() if value is not None}
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # Exact text stays exact on Windows too.
    try:
        status: int = getattr(_commands(), arguments.pop("command"))(**arguments)
    except (PlaygroundError, OSError) as error:
        tell(f"error: {error}")
        return 2
    except MemoryError:
        tell("error: There is not enough memory for this input.")
        return 2
    except KeyboardInterrupt:
        return 130
    return status


@cache
def _commands() -> ModuleType:
    """Importing them takes a second, which `--help` and a mistyped option are spared."""
    with memory.importing():
        return import_module("playground.cli.commands")
