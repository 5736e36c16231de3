"""Where a model's files are: in the package, in a folder or on the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playground.errors import PlaygroundError

POCKET = "pocket"
POCKET_FOLDER = Path(__file__).parent.parent / "pocket"
DEFAULT_MODEL = "google/gemma-4-E2B-it"
LISTED_MODELS = (
    *(f"google/gemma-4-{size}-it" for size in ("E2B", "E4B", "12B", "26B-A4B", "31B")),
    *(f"google/gemma-3-{size}-it" for size in ("1b", "4b", "12b", "27b")),
    POCKET,
)

ADAPTER_CONFIG = "adapter_config.json"
_PATIENCE_SECONDS = 4

# Enough to inspect a prompt. No code and no weights.
LIGHT_FILES = [
    *["config.json", "generation_config.json", "processor_config.json", "preprocessor_config.json"],
    *["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"],
    *["vocab.json", "merges.txt", "chat_template.jinja", "chat_template.json", ADAPTER_CONFIG],
]


def is_local(name: str) -> bool:
    """Whether a name means a folder or file on this machine, and not a Hub ID."""
    return name == POCKET or name.startswith(("/", ".", "~")) or name.endswith(".gguf") or Path(name).exists()


def locate(name: str) -> Path:
    """The folder or GGUF file of a model. From the Hub all but the weights is fetched, or else an earlier copy used."""
    if is_local(name):
        path = POCKET_FOLDER if name == POCKET else Path(name).expanduser()
        if not path.exists():
            raise PlaygroundError(f"There is no folder or file at {name}.")
        return path
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url, snapshot_download

    try:
        with explained(name):
            # A download retries for a long time, and a gated repository's listing succeeds. This says why at once.
            try:
                get_hf_file_metadata(hf_hub_url(name, "tokenizer_config.json"), timeout=_PATIENCE_SECONDS)
            except errors.RemoteEntryNotFoundError:  # An adapter may leave the tokenizer to its base.
                get_hf_file_metadata(hf_hub_url(name, ADAPTER_CONFIG), timeout=_PATIENCE_SECONDS)
    except PlaygroundError:
        # This refuses a copy whose download broke off, which might lack the template and pass for a base model.
        with suppress(OSError, ValueError):
            cached = Path(snapshot_download(name, allow_patterns=LIGHT_FILES, local_files_only=True))
            if (cached / "tokenizer_config.json").is_file() or (cached / ADAPTER_CONFIG).is_file():
                return cached
        raise
    with explained(name):
        return Path(snapshot_download(name, allow_patterns=LIGHT_FILES))


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn the Hub's errors into their cause and remedy."""
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise PlaygroundError(
            f"{name} is gated. Accept its licence at https://huggingface.co/{name}, "
            "then run `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise PlaygroundError(
            f"The Hub has no model {name}. Check the spelling; if it is private, run `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.HFValidationError as error:
        raise PlaygroundError(f"{name!r} is not a Hub ID, such as {DEFAULT_MODEL}, or a folder.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise PlaygroundError(
            f"{name} has no tokenizer in transformers' format. Choose the repository that it was converted from."
        ) from error
    except (errors.HTTPError, errors.LocalEntryNotFoundError, ConnectionError) as error:  # type: ignore[attr-defined]
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise PlaygroundError(
            f"The Hub could not be reached for {name} ({cause}). Check the network or proxy and retry, "
            f"or use a folder or the model `{POCKET}`."
        ) from error
    except OSError as error:
        raise PlaygroundError(f"The files of {name} could not be saved: {error}. Free some disk space.") from error
