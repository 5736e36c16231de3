import random
import tarfile

import pytest
from gguf import GGUFWriter

from playground.checkpoint import load
from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.prompt import render
from tests import conversations, reference

SEPARATOR = "\n__ggml_vocab_test__\n"


@pytest.fixture(scope="module")
def vocabularies(tmp_path_factory):
    """llama.cpp's vocabulary files, each with the texts and IDs that its own tests use."""
    folder = tmp_path_factory.mktemp("gguf")
    stems = tuple(f"ggml-vocab-{name}.gguf" for name in ("gpt-2", "llama-bpe", "starcoder", "llama-spm"))
    with tarfile.open(reference.package(*reference.LLAMA_CPP)) as archive:
        for member in archive:
            if (name := member.name.rpartition("/")[2]).startswith(stems):
                (folder / name).write_bytes(archive.extractfile(member).read())
    return folder


def passes_vectors(model, inputs, outputs):
    texts = inputs.read_bytes().decode().removesuffix(SEPARATOR).split(SEPARATOR)
    expected = [[int(token) for token in line.split()] for line in outputs.read_text().splitlines()]
    assert len(texts) > 40
    assert [load(str(model)).vocabulary.ids(text) for text in texts] == expected


def test_gemma_4_passes_the_vectors_of_llama_cpp():
    passes_vectors(*(reference.vocabulary_file(suffix) for suffix in ("", ".inp", ".out")))


@pytest.mark.parametrize("name", ["gpt-2", "llama-bpe", "starcoder"])
def test_byte_level_tokenizers_pass_theirs(vocabularies, name):
    passes_vectors(*(vocabularies / f"ggml-vocab-{name}.gguf{suffix}" for suffix in ("", ".inp", ".out")))


def test_it_renders_with_its_own_template_as_transformers_would():
    checkpoint = load(str(reference.vocabulary_file()))
    assert (checkpoint.context_length, checkpoint.declared_stop_ids) == (262_144, {1, 50, 106})
    assert checkpoint.controls == reference.checkpoint().controls
    for seed in range(40):
        data = conversations.conversation(random.Random(seed), controls=True)
        data["sanitize_control_tokens"] = seed % 2 == 0
        options = {key: value for key, value in data.items() if key != "messages"}
        expected = reference.tokenizer().apply_chat_template(
            data["messages"], chat_template=checkpoint.template.source, return_dict=False, **options
        )
        assert render(Conversation(**data), checkpoint).ids.tolist() == expected


def test_another_kind_of_tokenizer_is_refused(vocabularies):
    with pytest.raises(PlaygroundError, match="cannot be reproduced exactly"):
        load(str(vocabularies / "ggml-vocab-llama-spm.gguf"))


@pytest.mark.parametrize(("size", "cause"), [(0, "not a GGUF"), (20, "incomplete"), (100_001, "incomplete")])
def test_a_broken_download_is_explained(tmp_path, size, cause):
    (tmp_path / "cut.gguf").write_bytes(reference.vocabulary_file().read_bytes()[:size])
    with pytest.raises(PlaygroundError, match=cause):
        load(str(tmp_path / "cut.gguf"))


def test_a_projector_has_no_tokenizer(tmp_path):
    writer = GGUFWriter(tmp_path / "mmproj.gguf", "clip")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    with pytest.raises(PlaygroundError, match="holds no tokenizer"):
        load(str(tmp_path / "mmproj.gguf"))
