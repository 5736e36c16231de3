import gc
import json
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from playground.checkpoint import POCKET, load
from playground.conversation import Conversation
from playground.engines import Progress, Request, Requirements, Sampling, devices, local, network, weights
from playground.engines.decoder import Decoder
from playground.engines.job import ReplyJob
from playground.engines.local import LocalEngine, ModelPool
from playground.errors import PlaygroundError
from playground.prompt import render
from tests import media, reference
from tests.engines import tiny

POOL = ModelPool()


@pytest.fixture(autouse=True)
def nothing_loaded():
    POOL._decoders.clear()


def loaded(checkpoint):
    return POOL.get(checkpoint, "auto").network.model


def request(checkpoint, text="What is 12 + 30?", **sampling):
    prompt = render(Conversation(messages=[{"role": "user", "content": text}]), checkpoint)
    return Request(prompt=prompt, sampling=Sampling(**{"temperature": 0, "max_tokens": 8} | sampling))


def start(checkpoint, *text, stop=None, **sampling):
    return LocalEngine(checkpoint, POOL).generate(request(checkpoint, *text, **sampling), stop or threading.Event())


def ids(events):
    return [token.id for token in tiny.sampled(events)]


def first_token(events):
    return next(event for event in events if tiny.sampled([event]))


@pytest.fixture
def endless(tmp_path):
    """A model with no stop token."""
    checkpoint = tiny.checkpoint("shared", tmp_path)
    vars(checkpoint)["stop_ids"] = frozenset()
    return checkpoint


@pytest.mark.parametrize("name", [POCKET, reference.SMOL])
def test_greedy_output_equals_generate_in_float32(name):
    checkpoint = load(name)
    asked = request(checkpoint, "Tell me about the sea.", max_tokens=24)
    list(weights.fetch(checkpoint, threading.Event()))
    model = AutoModelForCausalLM.from_pretrained(checkpoint.path, dtype=torch.float32)
    theirs = model.generate(torch.tensor([asked.ids]), do_sample=False, max_new_tokens=24)
    assert ids(Decoder(model).run(ReplyJob.of(asked))) == theirs[0, len(asked.ids) :].tolist()


def test_in_bfloat16_the_engine_is_as_close_to_float32_as_transformers_is():
    checkpoint = load(reference.SMOL)
    ours = tiny.sampled(start(checkpoint, "Tell me about the sea.", max_tokens=48))
    read = torch.tensor([[*request(checkpoint, "Tell me about the sea.").ids, *ids(ours)[:-1]]])

    def plain(dtype):
        model = AutoModelForCausalLM.from_pretrained(checkpoint.path, dtype=dtype).requires_grad_(False)
        return model(read).logits[0, -len(ours) :].float().log_softmax(-1)[range(len(ours)), ids(ours)]

    exact = plain(torch.float32)
    our_error = (torch.tensor([token.probability for token in ours]).log() - exact).abs().mean()
    their_error = (plain(torch.bfloat16) - exact).abs().mean()
    assert our_error < 1.5 * their_error


def test_greedy_output_with_media_equals_generate_on_the_processors_tensors():
    pocket = load(POCKET)
    conversation = media.asking(media.picture(200, 90), "and", media.clip(), media.picture(seed=1), "What are these?")
    asked = Request(prompt=render(conversation, pocket), sampling=Sampling(temperature=0, max_tokens=12))
    ours = tiny.sampled(LocalEngine(pocket).generate(asked, threading.Event()))
    inputs = {name: torch.as_tensor(array) for name, array in media.processed(conversation, pocket).items()}
    theirs = AutoModelForCausalLM.from_pretrained(pocket.path).generate(
        **inputs, do_sample=False, max_new_tokens=12, output_logits=True, return_dict_in_generate=True
    )
    assert ids(ours) == theirs.sequences[0, len(asked.prompt) :].tolist()
    for token, logits in zip(ours, theirs.logits, strict=True):
        chances = [choice.probability for choice in token.alternatives]
        assert chances == pytest.approx(logits[0].softmax(0).topk(8).values.tolist(), rel=1e-3)


def test_a_continuation_is_a_fork_with_the_probabilities_of_a_plain_pass(endless):
    engine, asked = LocalEngine(endless), request(endless)
    reply = tiny.sampled(engine.generate(asked, threading.Event()))
    fork = replace(asked, continuation=[reply[0].id, reply[1].alternatives[3].id])
    events = list(engine.generate(fork, threading.Event()))
    assert tiny.reused(events) == len(asked.prompt) + 1
    tiny.assert_plain(tiny.model("shared"), ReplyJob.of(fork), events)
    assert engine.label == "CPU, float32"


def test_making_an_engine_and_asking_its_needs_imports_no_torch():
    code = (
        "import sys, shutil; shutil.which = lambda name: None\n"
        "from playground.checkpoint import load\n"
        "from playground.engines import EngineChooser\n"
        "engine = EngineChooser().choose(load('pocket'))\n"
        "print(engine.requirements(), engine.label, 'torch' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output == f"{Requirements()} this machine False\n"


def test_runs_may_interleave_and_change_threads(endless):
    texts = ["one", "one two", "three"]
    alone = [ids(start(endless, text, temperature=1, seed=3)) for text in texts]
    abandoned = start(endless, "never finished")
    first_token(abandoned)

    def hop(text):
        events, run = [], start(endless, text, temperature=1, seed=3)
        while not events or events[-1]:
            with ThreadPoolExecutor(1) as thread:
                events.append(thread.submit(next, run, None).result())
        return ids(events)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(hop, texts)) == alone


def test_stop_ends_a_run_and_keeps_its_prefix(endless):
    stop = threading.Event()
    run = start(endless, stop=stop, max_tokens=1000)
    first_token(run)
    stop.set()
    assert list(run) == []
    assert tiny.reused(start(endless)) == len(request(endless).prompt)


def test_stop_does_not_wait_for_loading(endless, monkeypatch):
    stop, release, load_model = threading.Event(), threading.Event(), network.load_model
    monkeypatch.setattr(network, "load_model", lambda each: (stop.set(), release.wait(30), load_model(each))[-1])
    assert list(start(endless, stop=stop)) in ([], [Progress(stage="load", done=0, total=0)])
    assert not POOL.get(endless, "auto")
    release.set()
    assert len(ids(start(endless))) == 8


def test_one_large_model_is_in_memory_at_a_time(endless, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "LARGE_BYTES", 1000)
    unfinished = start(endless, max_tokens=1000)
    first_token(unfinished)
    model = weakref.ref(loaded(endless))
    assert ids(start(tiny.checkpoint("llama", tmp_path / "other")))
    gc.collect()
    assert model() is None
    with pytest.raises(PlaygroundError, match="unloaded"):
        list(unfinished)


def test_small_models_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "MAX_MODELS", 2)
    checkpoints = [tiny.checkpoint("llama", tmp_path / name) for name in "abc"]
    for checkpoint in checkpoints:
        list(start(checkpoint, max_tokens=1))
    assert [bool(POOL.get(checkpoint, "auto")) for checkpoint in checkpoints] == [False, True, True]


def test_weights_that_are_saved_again_are_loaded_again(tmp_path):
    checkpoint = tiny.checkpoint("llama", tmp_path)
    list(start(checkpoint))
    rewrite(tmp_path / "model.safetensors", lambda old: old | {NORM: -old[NORM]})
    events = list(start(checkpoint))
    tiny.assert_plain(AutoModelForCausalLM.from_pretrained(tmp_path), ReplyJob.of(request(checkpoint)), events)


def test_running_out_of_memory_is_explained_and_the_next_run_works(endless):
    before = ids(start(endless))
    head = loaded(endless).lm_head
    with (
        head.register_forward_pre_hook(lambda *_: torch.empty(2**60, dtype=torch.uint8)),
        pytest.raises(PlaygroundError, match=r"ran out of memory\. Shorten"),
    ):
        list(start(endless))
    assert ids(start(endless)) == before


def test_needs_says_when_the_weights_will_not_fit(endless, monkeypatch):
    assert LocalEngine(endless).requirements() == Requirements()
    monkeypatch.setattr(devices.shutil, "which", lambda name: None)
    monkeypatch.setattr(devices.psutil, "virtual_memory", lambda: SimpleNamespace(total=1000))
    assert "of memory. Choose a smaller model" in LocalEngine(endless).requirements().shortage


def rewrite(file, change):
    save_file(change(load_file(file)), file.with_suffix(".new"))
    file.with_suffix(".new").replace(file)


def remote_code(file):
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config", "AutoModelForCausalLM": "mine.Model"}}
    file.with_name("config.json").write_text(json.dumps(config))
    file.with_name("mine.py").write_text("raise SystemExit")


def index_of(shard):
    def write(file):
        file.rename(file.with_name("shard.bin"))
        file.with_name("model.safetensors.index.json").write_text(json.dumps({"weight_map": {"lm_head.weight": shard}}))

    return write


NORM = "model.norm.weight"
DAMAGE = {
    "has no weights": lambda file: file.unlink(),
    "only pickled weights": lambda file: file.rename(file.with_name("pytorch_model.bin")),
    "is an adapter without": lambda file: file.rename(file.with_name("adapter_model.safetensors")),
    "safetensors files only": index_of("shard.bin"),
    "lacks lost.safetensors": index_of("lost.safetensors"),
    "weights of .* are damaged": lambda file: file.write_bytes(file.read_bytes()[:-100]),
    "needs its own Python code": remote_code,
    f"missing: 1, such as {NORM}": lambda file: rewrite(file, lambda old: {k: old[k] for k in old.keys() - {NORM}}),
    f"wrong shape: 1, such as {NORM}": lambda file: rewrite(file, lambda old: old | {NORM: torch.ones(3)}),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_weights_that_cannot_be_used_are_explained(message, tmp_path):
    checkpoint = tiny.checkpoint("llama", tmp_path)
    DAMAGE[message](tmp_path / "model.safetensors")
    assert LocalEngine(checkpoint).requirements() == Requirements()
    with pytest.raises(PlaygroundError, match=message):
        list(start(checkpoint))


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("llama", {"attn_implementation": "flash_attention_2"}),
        ("llama", {"attn_implementation": "kernels-community/flash-attn2"}),
        ("experts", {"experts_implementation": "sonicmoe"}),
    ],
)
def test_a_config_cannot_choose_a_kernel_from_the_hub(name, choice, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    checkpoint, file = tiny.checkpoint(name, tmp_path), tmp_path / "config.json"
    plain = AutoModelForCausalLM.from_pretrained(tmp_path)
    file.write_text(json.dumps(json.loads(file.read_text()) | choice))
    tiny.assert_plain(plain, ReplyJob.of(request(checkpoint)), list(start(checkpoint)))


def test_a_gguf_file_is_sent_to_a_server(tmp_path):
    (file := tmp_path / "model.gguf").touch()
    with pytest.raises(PlaygroundError, match="--server"):
        list(start(replace(load(POCKET), name=str(file), path=file)))
