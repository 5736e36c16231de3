"""What several commands say on stderr before their results."""

from collections.abc import Iterable

from playground import results
from playground.checkpoint import TOY_NOTICE, Checkpoint
from playground.cli.terminal import tell
from playground.reading import Conversion


def tell_conversions(conversions: Iterable[Conversion]) -> None:
    """Say what opening changed."""
    for conversion in conversions:
        tell(f"{'warning' if conversion.warning else 'note'}: {conversion.message}")


def toy_notice(checkpoint: Checkpoint) -> dict[str, str]:
    """Say so if this is the pocket model, and return the same for JSON output."""
    if checkpoint.is_toy:
        tell(f"note: {TOY_NOTICE}")
    return results.toy_json(checkpoint)
