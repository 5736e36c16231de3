"""The conversations that the page offers ready-made. The first one greets a new visitor."""

from pathlib import Path
from typing import NamedTuple

from playground.reading import Opened, read


class Example(NamedTuple):
    """A ready-made conversation: its title, and its file."""

    title: str
    path: Path

    def open(self) -> Opened:
        """Read the file, with its media."""
        return read(self.path.read_bytes(), folder=self.path.parent)


def examples() -> dict[str, Example]:
    """The examples by file name, in order. `2-a-tool-round.json` is titled "A tool round"."""
    paths = sorted(Path(__file__).with_name("starters").glob("*.json"))
    return {path.stem: Example(path.stem.partition("-")[2].replace("-", " ").capitalize(), path) for path in paths}
