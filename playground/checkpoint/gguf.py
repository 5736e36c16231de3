"""A GGUF file's own tokenizer, template, context length and stop tokens. Its tensors are never read."""

import mmap
import struct
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from playground import syntax
from playground.checkpoint.lines import can_be_cut
from playground.checkpoint.model import Checkpoint
from playground.checkpoint.template import Template
from playground.checkpoint.vocabulary import Vocabulary
from playground.conversation.media import ModelInfo, handlers_for
from playground.errors import PlaygroundError

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_UINT32, _STRING, _ARRAY, _UINT64 = 4, 8, 9, 10
_UNKNOWN, _CONTROL, _USER_DEFINED = 2, 3, 4
_NAMED = {"bos_token": "bos", "eos_token": "eos", "unk_token": "unknown", "pad_token": "padding", "mask_token": "mask"}

# How llama.cpp cuts text into words for each byte-level tokenizer. Only those that its test vectors cover are here.
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_WORDS = {"gpt-2": [_GPT2], "llama-bpe": [_LLAMA3], "smollm": [r"\p{N}", _GPT2], "starcoder": [r"\p{N}", _GPT2]}


def load(name: str, path: Path) -> Checkpoint:
    """The checkpoint in a GGUF file."""
    try:
        return _checkpoint(name, path, _metadata(path))
    except PlaygroundError:
        raise
    except OSError as error:
        raise PlaygroundError(f"{path.name} cannot be read: {error.strerror}.") from error
    except Exception as error:  # A damaged file can fail anywhere, and the tokenizers library raises plain Exception.
        raise PlaygroundError(f"{path.name} is damaged or incomplete ({error}). Download it again.") from error


def _checkpoint(name: str, path: Path, metadata: dict[str, Any]) -> Checkpoint:
    settings = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    if "tokens" not in settings:
        raise PlaygroundError(
            f"{path.name} holds no tokenizer. Give the model itself, not its mmproj or adapter; of a split one, part 1."
        )
    vocabulary = _vocabulary(path, settings)
    named = {key: settings.get(f"{stem}_token_id") for key, stem in _NAMED.items()}
    special_tokens = {key: vocabulary.piece(index) for key, index in named.items() if index is not None}
    stops = {settings.get(f"{stem}_token_id") for stem in ("eos", "eot", "eom")}
    # llama.cpp also stops at these, by name.
    stops |= {vocabulary.added.get(token) for token in syntax.TURNS[syntax.Format.GEMMA4].stops}
    source, architecture = metadata.get("tokenizer.chat_template"), metadata.get("general.architecture")
    return Checkpoint(
        name=name,
        path=path,
        vocabulary=vocabulary,
        special_tokens=special_tokens,
        template=Template(source, special_tokens) if source else None,
        config={"model_type": architecture, "max_position_embeddings": metadata.get(f"{architecture}.context_length")},
        generation_config={"eos_token_id": sorted(index for index in stops if index is not None)},
        media=handlers_for(ModelInfo(name=name, config={}, processor_config={}, tokens=(), is_gguf=True)),
    )


def _vocabulary(path: Path, settings: dict[str, Any]) -> Vocabulary:
    kind, words, tokens = settings.get("model"), settings.get("pre"), settings["tokens"]
    if kind != "gemma4" and (kind != "gpt2" or words not in _WORDS):
        raise PlaygroundError(
            f"The tokenizer in {path.name} is of a kind ({kind}, {words or 'default'}) whose IDs cannot be "
            "reproduced exactly here. Give the Hub ID or folder that the file was converted from."
        )
    indexes = {token: index for index, token in enumerate(tokens)}
    merges = [tuple(merge.split(" ")) for merge in settings["merges"]]
    if kind == "gemma4":
        tokenizer = Tokenizer(models.BPE(indexes, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
        tokenizer.normalizer = normalizers.Replace(" ", "▁")
    else:
        tokenizer = Tokenizer(models.BPE(indexes, merges, ignore_merges=words == "llama-bpe"))
        splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in _WORDS[str(words)]]
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, as_bytes])
        tokenizer.decoder = decoders.ByteLevel()
    # The converter marks some of Gemma 4's control tokens as user-defined, so that llama.cpp prints them.
    tokenizer.add_tokens(
        [
            AddedToken(token, special=role != _USER_DEFINED or kind == "gemma4", normalized=False)
            for token, role in zip(tokens, settings["token_type"], strict=True)
            if role in (_UNKNOWN, _CONTROL, _USER_DEFINED)
        ]
    )
    by_line = kind == "gemma4" and can_be_cut(indexes)
    return Vocabulary(tokenizer, cuts_at_lines=by_line)


def _metadata(path: Path) -> dict[str, Any]:
    """The key-value header. The gguf package takes tens of seconds over Gemma's 777,000 strings."""
    with path.open("rb") as file:
        if file.read(8) not in (b"GGUF\2\0\0\0", b"GGUF\3\0\0\0"):
            raise PlaygroundError(
                f"{path.name} is not a GGUF file of version 2 or 3. Give a .gguf, or a model's folder."
            )
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            data.seek(16)  # Past the number of tensors
            return {_value(data, _STRING): _value(data, _value(data, _UINT32)) for _ in range(_value(data, _UINT64))}


def _value(data: mmap.mmap, kind: int) -> Any:
    if kind == _STRING:
        return _strings(data, 1)[0]
    if kind != _ARRAY:
        return _numbers(data, kind, 1)[0]
    kind, count = _value(data, _UINT32), _value(data, _UINT64)
    if kind == _ARRAY:
        return [_value(data, kind) for _ in range(count)]
    return _strings(data, count) if kind == _STRING else _numbers(data, kind, count)


def _numbers(data: mmap.mmap, kind: int, count: int) -> tuple[Any, ...]:
    layout = struct.Struct(f"<{count}{_NUMBERS[kind]}")
    values = layout.unpack_from(data, data.tell())
    data.seek(layout.size, 1)
    return values


def _strings(data: mmap.mmap, count: int) -> list[str]:
    strings, position, size, length_at = [], data.tell(), len(data), struct.Struct("<Q").unpack_from
    for _ in range(count):
        start = position + 8
        position = start + length_at(data, position)[0]
        if position > size:
            raise ValueError("it ends inside its header")
        strings.append(data[start:position].decode())
    data.seek(position)
    return strings
