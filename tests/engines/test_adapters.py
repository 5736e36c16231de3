"""LoRA adapters for the pocket model, against peft's own forward pass."""

import json
import shutil

import pytest
import torch
from peft import IA3Config, LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from playground.checkpoint import load
from playground.checkpoint.hub import POCKET_FOLDER
from playground.engines import ModelPool
from playground.engines.job import ReplyJob
from playground.engines.local import LocalEngine
from playground.errors import PlaygroundError
from playground.exports import snippet
from playground.prompt import render
from tests import media
from tests.engines import tiny
from tests.engines.servers.runs import asking, request, run, sampled

LAYERS = r".*language_model.*\.(q|v|up)_proj"


def base():
    return AutoModelForCausalLM.from_pretrained(POCKET_FOLDER)


def saved(folder, config=None, **options):
    torch.manual_seed(0)
    config = config or LoraConfig(
        **{"r": 2, "lora_alpha": 1, "target_modules": LAYERS, "init_lora_weights": False} | options
    )
    get_peft_model(base(), config).save_pretrained(folder)
    return folder


def exported_ids(prompt):
    exec(snippet.write(prompt), names := {})
    return names["ids"]


def configure(folder, **changes):
    file = folder / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    "options",
    [{}, {"use_dora": True, "lora_dropout": 0.5}, {"target_modules": LAYERS + r"|.*language_model\.embed_tokens"}],
    ids=["plain", "DoRA with dropout", "embeddings"],
)
def test_a_run_is_that_of_peft_and_leaves_the_base_as_it_was(options, tmp_path):
    adapter, pool, chances = load(str(saved(tmp_path, **options))), ModelPool(), []
    for checkpoint, reference in ((adapter, PeftModel.from_pretrained(base(), tmp_path)), (adapter.base, base())):
        asked = request(media.asking(media.picture(), "What is this?", max_soft_tokens=70), checkpoint, max_tokens=6)
        events = run(LocalEngine(checkpoint, pool), asked)
        tiny.assert_plain(reference, ReplyJob.of(asked), events)
        chances.append(sampled(events)[0].alternatives[1].probability)
    assert chances[0] != pytest.approx(chances[1], rel=0.01)


def test_its_own_tokenizer_and_template_come_before_those_of_its_base(tmp_path):
    hello, name = asking("Hello"), str(saved(tmp_path))
    assert render(hello, load(name)).ids.tolist() == render(hello, load("pocket")).ids.tolist()
    assert load(name).is_toy and load(name).stop_ids == load("pocket").stop_ids
    tokenizer = AutoTokenizer.from_pretrained(POCKET_FOLDER)
    tokenizer.chat_template = "{{ bos_token }}Q: {{ messages[0].content }}"
    (tmp_path / "chat_template.jinja").write_text(tokenizer.chat_template)
    assert render(hello, load(name)).text == "<bos>Q: Hello"
    assert exported_ids(render(hello, load(name))) == load(name).vocabulary.ids("<bos>Q: Hello")
    tokenizer.add_tokens(["Hello"])
    tokenizer.save_pretrained(tmp_path)
    assert render(hello, load(name)).ids.tolist() == tokenizer.apply_chat_template(
        [{"role": "user", "content": "Hello"}], return_dict=False
    )
    assert exported_ids(render(hello, load(name))) == load(name).vocabulary.ids("<bos>Q: Hello")


def test_a_change_to_the_base_is_noticed(tmp_path):
    copied = shutil.copytree(POCKET_FOLDER, tmp_path / "base")
    configure(folder := saved(tmp_path / "adapter"), base_model_name_or_path=str(copied))
    load(str(folder))
    (copied / "chat_template.jinja").write_text("Changed")
    assert render(asking("Hello"), load(str(folder))).text == "Changed"


def without_a_tensor(folder):
    tensors = load_file(file := folder / "adapter_model.safetensors")
    save_file({name: tensors[name].clone() for name in sorted(tensors)[1:]}, file)


DAMAGE = {
    "It names none": lambda folder: configure(folder, base_model_name_or_path=None),
    "no folder or file at /nowhere.*base_model_name_or_path": lambda folder: configure(
        folder, base_model_name_or_path="/nowhere"
    ),
    "an adapter too": lambda folder: configure(folder, base_model_name_or_path=str(folder)),
    "revision v2": lambda folder: configure(folder, revision="v2"),
    "does not fit.*size mismatch": lambda folder: configure(folder, r=3),
    "does not fit.*missing adapter keys": without_a_tensor,
    "does not fit.*unexpected adapter keys": lambda folder: configure(
        folder, target_modules=r".*language_model.*q_proj"
    ),
    "not a plain LoRA": lambda folder: saved(folder, IA3Config(target_modules=LAYERS, feedforward_modules="none")),
    "only pickled": lambda folder: (folder / "adapter_model.safetensors").rename(folder / "adapter_model.bin"),
    "If the adapter was merged": lambda folder: (folder / "adapter_model.safetensors").unlink(),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_an_adapter_that_cannot_be_applied_whole_is_refused(message, tmp_path):
    DAMAGE[message](saved(tmp_path))
    with pytest.raises(PlaygroundError, match=message):
        checkpoint = load(str(tmp_path))
        run(LocalEngine(checkpoint), request(asking("Hello"), checkpoint))
