"""transformers' model: loading it, and one forward pass."""

import inspect
from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, Cache, GenerationConfig
from transformers.utils import logging

from playground.checkpoint import Checkpoint
from playground.engines import attention, cpu
from playground.engines.devices import Placement
from playground.engines.job import MediaInput
from playground.engines.protocol import for_kind
from playground.errors import PlaygroundError

Encoded = Sequence[tuple[MediaInput, torch.Tensor]]  # Media, each with the embeddings of its soft tokens


def load_model(checkpoint: Checkpoint) -> Any:
    """Load the weights on the CPU, and refuse any that do not match the config."""
    if checkpoint.base:
        return _with_adapter(load_model(checkpoint.base), checkpoint)
    logging.disable_progress_bar()
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            checkpoint.path,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            # With the next three, transformers fetches no kernel's code from the Hub, whatever config.json asks for.
            use_kernels=False,
            attn_implementation=None,
            experts_implementation=None,
            ignore_mismatched_sizes=True,  # To have them reported by name, and refuse them below
            output_loading_info=True,
        )
    except SafetensorError as error:
        raise PlaygroundError(
            f"The weights of {checkpoint.name} are damaged ({error}). Delete them, and download or save them again."
        ) from error
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise PlaygroundError(
            f"{checkpoint.name} needs its own Python code, which the playground never runs. Use --server for it."
        ) from error
    model, report = loaded
    faults = {"missing": report["missing_keys"], "of the wrong shape": [key for key, *_ in report["mismatched_keys"]]}
    for fault, names in faults.items():
        if names:
            raise PlaygroundError(
                f"The weights of {checkpoint.name} do not match its config.json. Tensors {fault}: {len(names)}, "
                f"such as {min(names)}. Download or save the model again."
            )
    return model.requires_grad_(False)


def _with_adapter(model: Any, checkpoint: Checkpoint) -> Any:
    """peft puts its layers into the model. They stay unmerged, since 16-bit weights would round small changes away."""
    from peft import PeftConfig, PeftModel

    config = PeftConfig.from_pretrained(str(checkpoint.path))
    # The other kinds work through peft's own `forward`, which has no use for our cache.
    if config.peft_type != "LORA" or getattr(config, "alora_invocation_tokens", None):
        raise PlaygroundError(
            f"{checkpoint.name} is not a plain LoRA adapter. Merge it into its base, or use --server."
        )
    try:
        adapted = PeftModel.from_pretrained(
            model, checkpoint.path, config=config, torch_device="cpu", strict_adapter_check="error"
        )
    except (SafetensorError, RuntimeError, ValueError) as error:
        raise PlaygroundError(
            f"The adapter {checkpoint.name} is damaged, or does not fit {config.base_model_name_or_path}. "
            f"If its training resized the embeddings, merge it first. peft says: {shorten(str(error), 300)}"
        ) from error
    if (checkpoint.path / "generation_config.json").is_file():
        model.generation_config = GenerationConfig.from_pretrained(checkpoint.path)
    return adapted.get_base_model().requires_grad_(False)


def move_model(model: Any, placement: Placement) -> Any:
    """Put the weights on their device. A per-layer table that stays behind gets its IDs on the CPU."""
    if not placement.table_on_cpu:
        return model.to(placement.device)
    decoder = model.get_decoder()
    table, decoder.embed_tokens_per_layer = decoder.embed_tokens_per_layer, None
    model.to(placement.device)
    decoder.embed_tokens_per_layer = table
    table.register_forward_pre_hook(lambda _, arguments: (arguments[0].cpu(),))
    table.register_forward_hook(lambda _, arguments, rows: rows.to(placement.device))
    return model


def release_gpu_memory() -> None:
    """Hand back what torch keeps of models that were unloaded, so that it counts as free."""
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def _encode_image(model: Any, inputs: dict[str, torch.Tensor]) -> Any:
    return model.get_image_features(**inputs, return_dict=True).pooler_output[0]


def _encode_audio(model: Any, inputs: dict[str, torch.Tensor]) -> Any:
    output = model.get_audio_features(**inputs, return_dict=True)
    return output.pooler_output[output.attention_mask]


def _encode_video(model: Any, inputs: dict[str, torch.Tensor]) -> Any:
    return model.get_video_features(**inputs, return_dict=True).pooler_output[0]


# For each kind of media: what makes its soft tokens, and its number in transformers' `mm_token_type_ids`
_MEDIA = {"image": (_encode_image, 1), "video": (_encode_video, 2), "audio": (_encode_audio, 3)}


class Network:
    """transformers' model, behind the two calls that decoding needs."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._arguments = inspect.signature(model.forward).parameters
        self._bytes = model.get_memory_footprint()
        cpu.choose_threads(self._bytes)
        cpu.pack(model)
        attention.install()

    @torch.inference_mode()
    def encode(self, media: MediaInput) -> torch.Tensor:
        """The embeddings of a picture or clip, one row for each of its soft tokens."""
        encode, _ = for_kind(_MEDIA, media.kind, "The local engine")
        cpu.choose_threads(self._bytes)
        inputs = {name: torch.tensor(array, device=self.model.device) for name, array in media.tensors().items()}
        inputs = {
            name: each.to(self.model.dtype) if each.is_floating_point() else each for name, each in inputs.items()
        }
        rows: torch.Tensor = encode(self.model.model, inputs)
        if len(rows) != media.end - media.start:
            raise PlaygroundError(
                f"The prompt has {media.end - media.start} tokens for its {media.kind} part, and the model makes "
                f"{len(rows)}. Its processor_config.json does not belong to its weights."
            )
        return rows

    def forward(
        self,
        rows: Sequence[Sequence[int]],
        cache: Cache,
        encoded: Encoded = (),
        keep: int = 1,
        *,
        shared: int = 0,
        key_bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Add tokens to each row of the cache. Gives the logits after the last `keep` of them, by row and position.

        Media needs a single row. `shared` is how many first tokens all rows have in common. `key_bias` is added to the
        attention that each token receives, and only with it is the pass recorded for autograd.
        """
        cpu.choose_threads(self._bytes)
        with torch.inference_mode(key_bias is None):
            tokens = torch.tensor(rows, device=self.model.device)
            start = cache.get_seq_length()
            inputs = self._with_media(tokens, start, encoded) if encoded else {"input_ids": tokens}
            for_attention = {"own_keys": start + len(rows[0]) - shared, "key_bias": key_bias}
            last_only = {"logits_to_keep": keep} if "logits_to_keep" in self._arguments else {}
            logits: torch.Tensor = self.model(
                **inputs, **last_only, **for_attention, cache=cache, use_cache=True
            ).logits
            return logits[:, -keep:].float().cpu()

    def _with_media(self, tokens: torch.Tensor, start: int, encoded: Encoded) -> dict[str, torch.Tensor]:
        """The model takes no audio that is already encoded, so it gets embeddings in place of IDs."""
        config = self.model.config
        for kind in _MEDIA:
            tokens[tokens == getattr(config, f"{kind}_token_id", -1)] = config.text_config.pad_token_id
        embeddings = self.model.get_input_embeddings()(tokens)
        types = tokens.new_zeros(1, start + tokens.shape[1])  # Masks look this up by position in the whole prompt.
        for media, rows in encoded:
            embeddings[0, media.start - start : media.end - start] = rows
            _, token_type = _MEDIA[media.kind]
            types[0, media.start : media.end] = token_type
        argument = "mm_token_type_ids" if "mm_token_type_ids" in self._arguments else "token_type_ids"
        inputs = {"inputs_embeds": embeddings, argument: types}
        if getattr(config.text_config, "hidden_size_per_layer_input", 0):
            inputs["per_layer_inputs"] = self.model.model.language_model.get_per_layer_inputs(tokens, None)
        return inputs
