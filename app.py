"""`python app.py` is `gemma-playground serve`. A Hugging Face Space starts here."""

import os
import sys

if "SPACES_ZERO_GPU" in os.environ:
    import spaces  # noqa: F401  It must come before anything that starts CUDA.

from playground.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
