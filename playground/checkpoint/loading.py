"""Reading a checkpoint's files as transformers would, but without torch where that gives the same result."""

import gc
import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from playground import memory
from playground.caching import Cache
from playground.checkpoint import gguf, hub
from playground.checkpoint.model import Checkpoint
from playground.checkpoint.template import Template
from playground.checkpoint.vocabulary import Vocabulary
from playground.conversation.media import HANDLERS, ModelInfo, handlers_for
from playground.errors import PlaygroundError

_GEMMA4_TOKENIZER = "cc8d3a0ce36466ccc1278bf987df5f71db1719b9ca6b4118264f45cb627bfe0f"

FileVersions = list[tuple[int, ...] | None]


class _Loaded(NamedTuple):
    checkpoint: Checkpoint
    versions: FileVersions


# What is derived from a checkpoint hangs on it, and goes when it drops out of here.
_LOADED: Cache[_Loaded] = Cache(capacity=4)


def load(name: str = hub.DEFAULT_MODEL) -> Checkpoint:
    """A model or LoRA adapter by Hub ID, folder, `.gguf` file or `pocket`. Its weights are neither fetched nor read.

    The last four are kept, each until one of its files changes.
    """
    loaded = _LOADED.get(name)
    if loaded and loaded.versions == _versions(loaded.checkpoint.path):
        base = loaded.checkpoint.base
        if not base or load(base.name) is base:
            return loaded.checkpoint
    needs_room = loaded is not None or _LOADED.is_full
    path = hub.locate(name)
    versions = _versions(path)  # Taken first, so that an edit during the reading is noticed the next time.
    loaded = _LOADED.put(name, _Loaded(gguf.load(name, path) if path.is_file() else _read(name, path), versions))
    if needs_room:
        gc.collect()  # A checkpoint and its caches refer to each other, so only the collector frees the old one.
    return loaded.checkpoint


def _versions(path: Path) -> FileVersions:
    """Numbers that change when a file of the checkpoint is edited, replaced, added or removed."""

    def version(file: Path) -> tuple[int, ...] | None:
        try:
            status = file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    return [version(path)] if path.is_file() else [version(path / name) for name in hub.LIGHT_FILES]


def _read(name: str, folder: Path) -> Checkpoint:
    """An adapter has its own tokenizer, template and settings where it saved them, and otherwise those of its base."""
    base = _base_of(name, folder)
    inherited = base.path if base else folder
    has_tokenizer = any((folder / file).is_file() for file in ("tokenizer.json", "tokenizer_config.json"))
    tokenizer_folder = folder if has_tokenizer else inherited
    settings = read_json(tokenizer_folder / "special_tokens_map.json") | read_json(
        tokenizer_folder / "tokenizer_config.json"
    )
    special_tokens = _special_tokens(settings)
    source = _template_source(folder, settings if has_tokenizer else {})
    if not source and base and base.template:
        source = base.template.source
    vocabulary = base.vocabulary if base and not has_tokenizer else _vocabulary(folder, settings)
    memory.release()  # Parsing Gemma's tokenizer takes 200 MB more than holding it.
    config, processor_config = (
        read_json(inherited / "config.json"),
        _processor_config(folder) or _processor_config(inherited),
    )
    return Checkpoint(
        name=name,
        path=folder,
        vocabulary=vocabulary,
        special_tokens=special_tokens,
        template=Template(source, special_tokens) if source else None,
        config=config,
        generation_config=read_json(folder / "generation_config.json")
        or read_json(inherited / "generation_config.json"),
        media=handlers_for(
            ModelInfo(name=name, config=config, processor_config=processor_config, tokens=vocabulary.added)
        ),
        base=base,
    )


def _base_of(name: str, folder: Path) -> Checkpoint | None:
    """The model that an adapter applies to. None if the folder is not an adapter's."""
    if not (adapter := read_json(folder / hub.ADAPTER_CONFIG)):
        return None
    base = adapter.get("base_model_name_or_path")
    try:
        if not base or not isinstance(base, str):
            raise PlaygroundError("It names none.")
        if hub.is_local(base) and not hub.is_local(name):
            raise PlaygroundError(f"{base} is a folder on the machine where it was trained.")
        if adapter.get("revision") not in (None, "main"):
            raise PlaygroundError(f"It asks for revision {adapter['revision']} of {base}, and only main is fetched.")
        if (hub.locate(base) / hub.ADAPTER_CONFIG).is_file():
            raise PlaygroundError(f"{base} is an adapter too.")
        return load(base)
    except PlaygroundError as error:
        raise PlaygroundError(
            f"{name} is an adapter, and its base model cannot be opened. {error} "
            f"The base is set in {hub.ADAPTER_CONFIG}, as base_model_name_or_path."
        ) from error


def _processor_config(folder: Path) -> dict[str, Any]:
    """processor_config.json, with the settings that older versions of transformers saved in a file of their own."""
    config, older = read_json(folder / "processor_config.json"), read_json(folder / "preprocessor_config.json")
    keys = [handler.settings_key for handler in HANDLERS.values()]
    return config | {key: older for key in keys if f"{key}_type" in older and not config.get(key)}


def read_json(path: Path) -> dict[str, Any]:
    """A model's JSON file. One that is absent counts as empty."""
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
