"""Runs the playground and its peers in turn, checks that they agree, and prints the ratios as a Markdown table."""

import argparse
import compileall
from collections.abc import Iterator
from pathlib import Path

import playground
from scripts.benchmark import dataset, engine, growth, page, text


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["page", "text", "dataset", "engine", "runs", "growth"])
    parser.add_argument("--model", type=Path, help="a folder from scripts.random_e2b, for `engine` and `runs`")
    parser.add_argument("--llama-server", type=Path, help="a native build, as a peer of the engine")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(playground.__file__).parent, quiet=1)  # As pip has done for the peers
    parts = {"page": page.measure(), "text": text.measure(), "dataset": dataset.measure(), "growth": _growth()}
    if arguments.model:
        parts["engine"] = engine.measure(arguments.model, arguments.llama_server)
        parts["runs"] = page.measure_runs(arguments.model)
    if not parts.keys() >= set(arguments.only or ()):
        parser.error("`engine` and `runs` need --model")
    print("| What | Against | Ours | Theirs | Ratio |\n|---|---|---|---|---|")
    for name in arguments.only or parts:
        for what, peer, ours, theirs in parts[name]:
            print(f"| {what} | {peer} | {_time(ours)} | {_time(theirs)} | {theirs / ours:.2f}x |", flush=True)


def _growth() -> Iterator[page.Result]:
    return ((what, "ten times the size", usual, large) for what, usual, large in growth.measure())


def _time(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


if __name__ == "__main__":
    main()
