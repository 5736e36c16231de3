"""A training row's own labels, against the tokens that should be trained."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from playground.checks.finding import counted, quoted
from playground.checks.registry import Code, RawFinding
from playground.conversation import RawPrompt
from playground.prompt import Prompt
from playground.prompt.training import should_train, trained
from playground.syntax import CHANNEL_CLOSE, TURNS, Format, MediaNode, Node, Part, ResultNode, TextNode, TurnOpenNode

Mask = NDArray[np.bool_]


def check_labels(prompt: Prompt) -> Iterator[RawFinding]:
    """Report what a row of text or IDs trains and should not, and the other way round."""
    if not isinstance(raw := prompt.document, RawPrompt) or not len(prompt):
        return
    real = trained(prompt)
    if raw.labels is not None and _ends_before_answer(prompt):
        detail = "The row ends before its last answer has begun, as when a trainer's max_length has cut it."
        yield RawFinding(Code.TRUNCATED, detail, field="labels", cause=True)
    if not raw.is_labelled:
        yield from _too_little(prompt, real)
    elif not real[1:].any():  # Nothing predicts the first token.
        yield RawFinding(Code.NOTHING_TRAINED, "No token is trained, so this row teaches nothing.", field="labels")
    elif raw.labels is not None and (np.array(raw.labels) != prompt.ids)[real].any():
        yield _mismatch(prompt, np.array(raw.labels), real)
    else:
        yield from _too_much(prompt, real)
        yield from _too_little(prompt, real)


def _ends_before_answer(prompt: Prompt) -> bool:
    """Whether it ends in another's open turn, or in the header of the model's turn after one."""
    if prompt.state.role != "model":
        return prompt.state.role is not None
    *earlier, last = prompt.stream.nodes
    roles = [node.role for node in earlier if isinstance(node, TurnOpenNode)]
    return isinstance(last, TurnOpenNode) and roles[-1:] != ["model"]


def _mismatch(prompt: Prompt, labels: NDArray[np.int64], real: Mask) -> RawFinding:
    for shift, neighbour in ((-1, "next"), (1, "previous")):
        if (labels == np.roll(prompt.ids, shift))[1:-1][real[1:-1]].all():
            detail = f"The labels are shifted: each is the {neighbour} token's ID. transformers' models shift them "
            detail += "themselves, so the model would learn the wrong token at every place."
            return _at(prompt, real, Code.SHIFTED_LABELS, detail)
    wrong = real & (labels != prompt.ids)
    detail = f"A label is its own token's ID or -100, but that fails for {counted(int(wrong.sum()), 'token')}. "
    return _at(prompt, wrong, Code.WRONG_LABELS, detail + f"The first has {labels[wrong][0]}.")


def _too_much(prompt: Prompt, real: Mask) -> Iterator[RawFinding]:
    nodes = prompt.stream.nodes
    media = _covering(prompt, [node for node in nodes if isinstance(node, MediaNode)], without_markers=True)
    results = _covering(prompt, [node for node in nodes if isinstance(node, ResultNode)], without_markers=True)
    questions = _covering(prompt, [n for n in nodes if isinstance(n, TextNode) and n.role not in (None, "model")])
    if (wrong := real & media).any():
        detail = f"It trains {counted(int(wrong.sum()), 'placeholder')} of media. The model is taught to write those."
        yield _at(prompt, wrong, Code.TRAINED_MEDIA, detail)
    if real[1:][~prompt.checkpoint.is_control[prompt.ids[1:]]].all() and not should_train(prompt)[1:].all():
        detail = "The questions and any tool results are trained too. That is TRL's default for `messages` and `text`. "
        detail += "With `messages`, `assistant_only_loss=True` trains the answers alone."
        yield RawFinding(Code.ALL_TRAINED, detail, field="labels")
        return
    if (wrong := real & results & ~media).any():
        detail = f"It trains {counted(int(wrong.sum()), 'token')} of tool results. The model learns to invent them."
        yield _at(prompt, wrong, Code.TRAINED_RESULT, detail)
    if (wrong := real & questions).any():
        detail = f"It trains {counted(int(wrong.sum()), 'token')} of the system or the user."
        yield _at(prompt, wrong, Code.TRAINED_QUESTION, detail)
    headers = _covering(prompt, [node for node in nodes if isinstance(node, TurnOpenNode) and node.role == "model"])
    if (wrong := real & headers).any():
        detail = "The header of a model's turn is trained, though the application writes it. The mask may begin early."
        yield _at(prompt, wrong, Code.TRAINED_HEADER, detail)


def _too_little(prompt: Prompt, real: Mask) -> Iterator[RawFinding]:
    """Leaving out a thought or some whole answers is a choice. Leaving out a part of one, its end or all is not."""
    checkpoint, ideal = prompt.checkpoint, should_train(prompt)
    is_stop = np.isin(prompt.ids, list(checkpoint.stop_ids))
    follows_trained = np.roll(real & ideal & ~is_stop, 1)
    if (wrong := ideal & is_stop & ~real & follows_trained).any():
        token = checkpoint.vocabulary.piece(int(prompt.ids[wrong][0]))
        detail = f"The {token} after an answer is not trained, so the model does not learn to stop. That happens when "
        yield _at(prompt, wrong, Code.UNTRAINED_STOP, detail + "it is also the padding token.")
    elif real[-1] and not is_stop[-2:].any() and prompt.state.role == "model":
        detail = "The row ends inside an answer, so the model does not learn to stop. "
        closer = TURNS[checkpoint.format].closer if checkpoint.format in TURNS else "token"
        detail += f"It may have been cut short, or lack the {closer} that ends a turn."
        yield _at(prompt, np.arange(len(prompt)) == len(prompt) - 1, Code.UNTRAINED_STOP, detail)
    is_closer = prompt.ids == checkpoint.controls.get(CHANNEL_CLOSE, -1)
    if (wrong := ideal & is_closer & ~real & follows_trained).any():
        detail = f"A thought is trained and its {CHANNEL_CLOSE} is not, so the model does not learn to stop thinking."
        yield _at(prompt, wrong, Code.UNTRAINED_STOP, detail)
    if Format.OTHER in (checkpoint.format, prompt.stream.format):  # Without turns, nothing tells where answers are.
        return
    # An answer is a stretch of what should be trained, up to and with its stop token.
    after_stop = np.roll(is_stop, 1)
    answers = np.cumsum(~ideal | after_stop)
    said = ideal & ~is_stop & ~after_stop & (prompt.parts != Part.THOUGHT)
    if said.any() and real.any() and not (said & real).any():
        detail = "No word of an answer is trained. The mask may be inverted, or begin or end at the wrong marker."
        yield _at(prompt, said, Code.UNTRAINED_ANSWER, detail)
    elif (wrong := said & ~real & np.isin(answers, answers[(said | ideal & is_stop) & real])).any():
        start, end = _first_run(prompt, wrong)
        detail = f"Part of an answer is not trained, such as {quoted(prompt.text[start:end])}. The mask may be off."
        yield _at(prompt, wrong, Code.UNTRAINED_ANSWER, detail)


def _covering(prompt: Prompt, nodes: Sequence[Node], *, without_markers: bool = False) -> Mask:
    """The tokens of `nodes`. A result's opener hands over, and many collators mask only what is inside media."""
    mask = np.zeros(len(prompt), np.bool_)
    for node in nodes:
        first, end = prompt.span(node.start, node.end)
        mask[first + without_markers : end - without_markers] = True
    return mask


def _first_run(prompt: Prompt, mask: Mask) -> tuple[int, int]:
    """The characters of the first stretch of tokens in `mask`."""
    first = int(mask.argmax())
    end = first + int(np.append(mask[first:], False).argmin())
    return int(prompt.starts[first]), int(prompt.starts[end]) if end < len(prompt) else len(prompt.text)


def _at(prompt: Prompt, mask: Mask, code: Code, detail: str) -> RawFinding:
    return RawFinding(code, detail, _first_run(prompt, mask), field="labels")
