"""Writing a dataset back mended: mending.py fixes a row, columns.py gives it TRL's shape, and files.py writes it."""

from playground.training.dataset import FixReport, fix_rows, side_file_of
from playground.training.mending import FixOptions

__all__ = ["FixOptions", "FixReport", "fix_rows", "side_file_of"]
