"""Reading a checkpoint's files as transformers would, but without torch where that gives the same result."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from playground.checkpoint import gguf, hub
from playground.checkpoint.model import Checkpoint
from playground.checkpoint.template import Template
from playground.checkpoint.vocabulary import Vocabulary
from playground.errors import PlaygroundError

_GEMMA4_TOKENIZER = "cc8d3a0ce36466ccc1278bf987df5f71db1719b9ca6b4118264f45cb627bfe0f"


@lru_cache(maxsize=4)
def load(name: str = hub.DEFAULT_MODEL) -> Checkpoint:
    """A model by Hub ID, folder, `.gguf` file or `pocket`. Its weights are neither fetched nor read."""
    folder = hub.locate(name)
    if folder.is_file():
        return gguf.load(name, folder)
    settings = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")
    special_tokens = _special_tokens(settings)
    source = _template_source(folder, settings)
    return Checkpoint(
        name=name,
        path=folder,
        vocabulary=_vocabulary(folder, settings),
        special_tokens=special_tokens,
        template=Template(source, special_tokens) if source else None,
        config=read_json(folder / "config.json"),
        generation_config=read_json(folder / "generation_config.json"),
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise PlaygroundError(f"{path.name} of this model is damaged: {error}") from error


def _special_tokens(settings: dict[str, Any]) -> dict[str, str]:
    extra = settings.get("extra_special_tokens")
    named = settings | (extra if isinstance(extra, dict) else {})
    return {
        name: token["content"] if isinstance(token, dict) else token
        for name, token in named.items()
        if name.endswith("_token") and isinstance(token, str | dict)
    }


def _template_source(folder: Path, settings: dict[str, Any]) -> str | None:
    if (file := folder / "chat_template.jinja").is_file():
        return file.read_text(encoding="utf-8")
    source = settings.get("chat_template") or read_json(folder / "chat_template.json").get("chat_template")
    if isinstance(source, list):
        return next((str(each["template"]) for each in source if each["name"] == "default"), None)
    return source


def _vocabulary(folder: Path, settings: dict[str, Any]) -> Vocabulary:
    file = folder / "tokenizer.json"
    if not file.is_file() and not settings:
        raise PlaygroundError(f"{folder} holds no tokenizer. Give the folder that has the model's tokenizer.json.")
    try:
        if file.is_file() and str(settings.get("tokenizer_class")).startswith("GemmaTokenizer"):
            content = file.read_bytes()
            proven = hashlib.sha256(content).hexdigest() == _GEMMA4_TOKENIZER
            vocabulary = Vocabulary(Tokenizer.from_buffer(content), cuts_at_lines=proven)
            added = [token["content"] for token in settings.get("added_tokens_decoder", {}).values()]
            if vocabulary.added.keys() >= {*added, *_special_tokens(settings).values()}:
                return vocabulary
        # Other classes rebuild parts of their file (SmolLM2 loses its rule for digits), so only they can say.
        from transformers import AutoTokenizer

        return Vocabulary(AutoTokenizer.from_pretrained(folder, trust_remote_code=False).backend_tokenizer)
    except Exception as error:  # The tokenizers library raises plain Exception.
        raise PlaygroundError(f"The tokenizer in {folder} cannot be loaded: {error}") from error
