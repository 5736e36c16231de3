"""The settings of a request that a run here does not apply."""

from collections.abc import Mapping
from typing import Any

from playground.engines import Sampling

# These name the model, shape the response or serve a trainer. None of them changes what the model writes.
_WITHOUT_EFFECT = (
    *("model", "stream", "stream_options", "logprobs", "top_logprobs", "skip_special_tokens", "labels"),
    *("tokenize", "padding", "return_dict", "return_tensors", "return_assistant_tokens_mask", "max_length"),
)
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("n", "repetition_penalty", "repeat_penalty", "parallel_tool_calls"), (1,)),
    **dict.fromkeys(("min_p", "presence_penalty", "frequency_penalty", "continue_final_message"), (0,)),
    **dict.fromkeys(("seed", "top_k", "max_tokens", "n_predict"), (-1,)),
    "add_special_tokens": (False,),
    "tool_choice": ("auto", {"type": "auto"}),
    "response_format": ({"type": "text"},),
}


def unapplied_settings(request: Mapping[str, Any]) -> list[str]:
    """The names of a request's settings that would change a server's reply, and that a run here does not apply."""
    return [
        name
        for name, value in request.items()
        if name not in _WITHOUT_EFFECT
        and value not in (None, "", [], {}, *_NEUTRAL.get(name, ()))
        and not Sampling.requested({name: value})
    ]


def unapplied_notices(request: Mapping[str, Any]) -> list[str]:
    """A sentence that names them, for a run's notices and the editor's notes, or none."""
    names = ", ".join(f"`{name}`" for name in unapplied_settings(request))
    return [f"A run here does not apply the request's {names}, so a server's reply may differ."] if names else []
