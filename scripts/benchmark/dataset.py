"""`check` on a training set as a whole process, against `datasets.map` of `apply_chat_template` on the same cores."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from scripts.benchmark import samples
from scripts.benchmark.samples import Json
from tests import reference

ROWS = 20_000
_PEER = """
import sys, datasets, transformers
file, model, cores, cache = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(model)
def count(row):
    return {"tokens": len(tokenizer.apply_chat_template(row["messages"], tools=row.get("tools"), return_dict=False))}
rows = datasets.load_dataset("json", data_files=file, split="train", cache_dir=cache)
print(sum(rows.map(count, num_proc=int(cores), remove_columns=rows.column_names)["tokens"]))
"""


def measure() -> Iterator[tuple[str, str, float, float]]:
    """Both sides must count the same number of tokens."""
    tools = [samples.tool(random.Random(number), number) for number in range(4)]
    sets: dict[str, Callable[[random.Random], Json]] = {
        "that share four tools": lambda rng: samples.tool_row(rng, tools),
        "with four tools of their own": lambda rng: samples.tool_row(rng, [samples.tool(rng, n) for n in range(4)]),
        "of prose, a fifth with a tool": samples.row,
    }
    for name, make in sets.items():
        with tempfile.TemporaryDirectory() as folder:
            file, rng, model = Path(folder, "set.jsonl"), random.Random(1), reference.folder()
            file.write_text("".join(json.dumps(make(rng)) + "\n" for _ in range(ROWS)))
            ours, said = _run("-c", "from playground.cli import main; exit(main())", "check", file, "--model", model)
            theirs, total = _run("-c", _PEER, file, model, os.cpu_count(), folder)
        if f"of {int(total):,} tokens" not in said:
            raise AssertionError(f"check counts other tokens than the {total} of transformers: {said}")
        yield f"`check` on {ROWS:,} rows {name}", "`datasets.map`", ours, theirs


def _run(*arguments: object) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False)
    return time.perf_counter() - began, done.stdout or done.stderr
