"""Which files hold a model's weights, whether they fit the disk, and fetching them. Nothing here imports torch."""

import errno
import io
import os
import shutil
import threading
from collections.abc import Generator, Hashable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from playground.checkpoint import Checkpoint, hub
from playground.checkpoint.loading import read_json
from playground.engines.protocol import Progress
from playground.errors import PlaygroundError

_SINGLE = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_ADAPTER = "adapter_model.safetensors"
_MORE_DISK = "Free some space, or set HF_HOME to a larger disk."
POLL_SECONDS = 0.1


class File(NamedTuple):
    """A file of weights, and the checkpoint whose folder or repository has it."""

    owner: Checkpoint
    name: str

    @property
    def path(self) -> Path:
        return self.owner.path / self.name


def sizes(checkpoint: Checkpoint) -> dict[File, int]:
    """The bytes of each file that the model needs. The Hub is asked only about files that are not here yet."""
    if checkpoint.path.is_file():
        raise PlaygroundError(
            f"{checkpoint.path.name} is a GGUF file, which the local engine cannot run. "
            "Start llama-server with it and pass its address with --server."
        )
    files = [File(checkpoint, name) for name in _file_names(checkpoint)]
    absent = missing(files)
    found = {file: file.path.stat().st_size for file in files if file not in absent}
    if absent and hub.is_local(checkpoint.name):
        raise PlaygroundError(f"{checkpoint.name} lacks {absent[0].name}, which {_INDEX} lists. Copy the folder again.")
    with hub.explained(checkpoint.name), ThreadPoolExecutor() as pool:
        found |= zip(absent, pool.map(lambda file: _download(*file, dry_run=True).file_size, absent), strict=True)
    return found | (sizes(checkpoint.base) if checkpoint.base else {})


def missing(files: Iterable[File]) -> list[File]:
    """Those that are not on this disk yet."""
    return [file for file in files if not file.path.is_file()]


def version(checkpoint: Checkpoint) -> Hashable:
    """A value that changes whenever the model's weights or settings are saved again."""
    files = [*checkpoint.path.glob("*.safetensors"), *checkpoint.path.glob("*config.json")]
    times = frozenset((file.name, file.stat().st_mtime_ns) for file in files if file.exists())
    return checkpoint.path.resolve(), times, checkpoint.base and version(checkpoint.base)


def disk_shortage(checkpoint: Checkpoint, download: int) -> str | None:
    """Why `download` bytes will not fit on the disk, if so."""
    free = shutil.disk_usage(checkpoint.path).free
    if download <= free:
        return None
    return f"{checkpoint.name} needs {gigabytes(download)} of disk, and {gigabytes(free)} is free. {_MORE_DISK}"


def gigabytes(size: int) -> str:
    """A number of bytes as people read it, such as "4.7 GB"."""
    return f"{size / 1e9:.1f} GB"


def fetch(checkpoint: Checkpoint, stop: threading.Event) -> Generator[Progress, None, None]:
    """Download what is missing. Files that were complete before a stop are kept."""
    files = sizes(checkpoint)
    absent = missing(files)
    total, done = sum(files[file] for file in absent), 0
    if shortage := disk_shortage(checkpoint, total):
        raise PlaygroundError(shortage)
    for file in absent:
        for received in _download_with_progress(*file):
            yield Progress(stage="download", done=done + min(received, files[file]), total=total)
            if stop.is_set():
                return
        done += files[file]


def _download_with_progress(checkpoint: Checkpoint, name: str) -> Generator[int, None, None]:
    """Download one file beside this generator, which tells the bytes so far. Closing it ends the download."""
    from huggingface_hub.utils._xet import abort_xet_session  # Private: test_weights.py has its contract.
    from tqdm import tqdm  # type: ignore[import-untyped]

    bars: list[Any] = []
    closed = threading.Event()

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"file": io.StringIO(), "disable": False, "mininterval": float("inf")})
            bars.append(self)

        def update(self, n: float = 1) -> None:
            if closed.is_set():
                raise CancelledError
            super().update(n)

    pool = ThreadPoolExecutor(1)
    download = pool.submit(_download, checkpoint, name, tqdm_class=Bar)
    try:
        while not download.done():
            wait([download], POLL_SECONDS)
            yield max((int(bar.n) for bar in bars), default=0)
        if error := download.exception():
            raise _download_error(checkpoint, name, error) from error
    finally:
        closed.set()
        if not download.done():
            # Xet transfers run outside Python, where the bar's exception does not reach.
            abort_xet_session()  # type: ignore[no-untyped-call]
        pool.shutdown(wait=False)


def _download_error(checkpoint: Checkpoint, name: str, error: BaseException) -> PlaygroundError:
    """Xet's errors have no class or number of their own, so a full disk is known by its words."""
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    remedy = _MORE_DISK if os.strerror(errno.ENOSPC) in str(error) else "Check the network and run again."
    return PlaygroundError(
        f"The download of {checkpoint.name} broke off in {name} ({cause}). {remedy} Complete files are kept."
    )


def _file_names(checkpoint: Checkpoint) -> list[str]:
    """As transformers chooses: the single file, or else the shards that the index lists. An adapter has one."""
    listing = {path.name for path in checkpoint.path.iterdir()}
    wanted = {_ADAPTER} if checkpoint.base else {_SINGLE, _INDEX}
    if not listing & wanted and not hub.is_local(checkpoint.name):
        from huggingface_hub import list_repo_files

        with hub.explained(checkpoint.name):
            listing = set(list_repo_files(checkpoint.name, revision=checkpoint.path.name))
            if listing & wanted == {_INDEX}:
                _download(checkpoint, _INDEX)
    if single := listing & wanted - {_INDEX}:
        return list(single)
    if listing & wanted:
        shards = sorted(set(read_json(checkpoint.path / _INDEX).get("weight_map", {}).values()))
        if not shards or not all(name.endswith(".safetensors") for name in shards):
            raise PlaygroundError(f"{_INDEX} of {checkpoint.name} is damaged: it must list safetensors files only.")
        return shards
    if _ADAPTER in listing:
        raise PlaygroundError(f"{checkpoint.name} is an adapter without its {hub.ADAPTER_CONFIG}. Copy that file too.")
    if checkpoint.base and "adapter_model.bin" not in listing:
        raise PlaygroundError(
            f"{checkpoint.name} has no {_ADAPTER}. If the adapter was merged into it, delete its {hub.ADAPTER_CONFIG}."
        )
    if any(name.endswith((".bin", ".pt", ".pth", ".ckpt")) for name in listing):
        raise PlaygroundError(
            f"{checkpoint.name} has only pickled weights, which can run code as they load. "
            "Use a copy in the safetensors format."
        )
    advice = "It can show tokens, but not run. Choose a model that can, such as pocket, or use --server."
    raise PlaygroundError(f"{checkpoint.name} has no weights ({_SINGLE}). {advice}")


def _download(checkpoint: Checkpoint, name: str, **options: Any) -> Any:
    from huggingface_hub import hf_hub_download

    # The Hub's cache names a folder after its commit, so the weights are of the same revision as the tokenizer.
    return hf_hub_download(checkpoint.name, name, revision=checkpoint.path.name, **options)
