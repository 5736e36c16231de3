"""The one place that decides which engine runs a checkpoint."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from playground.checkpoint import POCKET, Checkpoint
from playground.engines import devices, zerogpu
from playground.engines.local import LocalEngine, ModelPool
from playground.engines.process import PocketProcess
from playground.engines.protocol import Engine
from playground.errors import PlaygroundError

if TYPE_CHECKING:
    from playground.engines.servers import Server


@dataclass(kw_only=True, eq=False)
class EngineChooser:
    """The user's settings for where models run, and the models that are loaded.

    `EngineChooser(server_url=url).choose(checkpoint)` gives an engine. Making one loads nothing and connects nowhere.
    Choosers that are given the same `pool` share their loaded models.
    """

    server_url: str | None = field(default=None, repr=False)  # It may hold a password.
    server_model: str | None = None  # The server's own name for the model, where it has several
    device: str | None = None  # "auto" (the default), "cpu", "mps", "cuda" or "cuda:N"
    pool: ModelPool = field(default_factory=ModelPool)
    preloaded: dict[str, Engine] = field(default_factory=dict)  # By the checkpoint's name
    pocket: PocketProcess | None = None  # Where the pocket model runs, if not in this process

    def __post_init__(self) -> None:
        devices.check_name(self.device or devices.AUTO)
        if self.server_url and self.device not in (None, devices.AUTO):
            raise PlaygroundError("--device is for runs on this machine, and a server chooses its own. Give only one.")
        if self.server_model and not self.server_url:
            raise PlaygroundError("--server-model names a model on a server. Give its address with --server URL.")

    def choose(self, checkpoint: Checkpoint, *, is_default: bool = True) -> Engine:
        """The server if there is one, and otherwise this machine.

        The page always offers the pocket model. That runs here even beside a server, unless it `is_default`: the model
        that the playground was started with.
        """
        if self.server_url and (is_default or not checkpoint.is_toy):
            return self.server(checkpoint)
        elsewhere = self.preloaded.get(checkpoint.name) or self._pocket_for(checkpoint)
        return elsewhere or LocalEngine(checkpoint, self.pool, self.device or devices.AUTO)

    def warm_up(self, checkpoint: Checkpoint, *, is_default: bool = True) -> None:
        """Get the pocket model ready, and return at once. Any other may be large, and waits until it is run."""
        if (pocket := self._pocket_for(checkpoint)) and not (self.server_url and is_default):
            pocket.start()

    def _pocket_for(self, checkpoint: Checkpoint) -> PocketProcess | None:
        return self.pocket if checkpoint.name == POCKET and self.device in (None, devices.AUTO, "cpu") else None

    def server(self, checkpoint: Checkpoint) -> "Server":
        """Connect anew each time, since the server may have been restarted with another model."""
        from playground.engines.servers import connect

        if not self.server_url:
            raise PlaygroundError("There is no server. Start the playground with --server URL.")
        return connect(self.server_url, checkpoint, self.server_model)

    def preload(self, checkpoints: Iterable[Checkpoint]) -> None:
        """On a ZeroGPU Space, fetch and load the large models now. Anywhere else, `checkpoints` is not even read.

        Call it before the page is launched, in the main thread: only there does `spaces` emulate CUDA.
        """
        if zerogpu.is_space() and not self.server_url and self.device != "cpu":
            engine = zerogpu.ZeroGpuEngine()  # Also with no large model: `spaces` must have a function to run.
            for checkpoint in filter(devices.is_large, checkpoints):
                engine.load(checkpoint)
                self.preloaded[checkpoint.name] = engine
