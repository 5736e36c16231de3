"""What the page needs to start, and to know of a model."""

from playground import syntax
from playground.chat.speech import LANGUAGES
from playground.chat.turn import MAX_ROUNDS
from playground.checkpoint import POCKET, TOY_NOTICE, Checkpoint, processors
from playground.conversation import PLACEHOLDERS, save
from playground.engines import Sampling
from playground.errors import PlaygroundError
from playground.exports import EXPORTS
from playground.lessons import examples
from playground.ui import tools
from playground.ui.cards import as_text, fingerprint
from playground.ui.context import Json, RequestContext, route
from playground.ui.editor_state import EditorState


@route
def boot(visit: RequestContext) -> Json:
    host, file = visit.host, visit.host.shown_file(trusted=visit.trusted)
    own = [form.model_dump() for form in tools.own_tools(visit)]
    return {
        "default_model": host.default_model,
        "models": host.models(trusted=visit.trusted),
        "trusted": visit.trusted,
        "has_server": bool(host.server_url),
        "blank": EditorState().model_dump(),
        "file": file and fingerprint(save(file.document)),
        "tools": own,
        "tools_fingerprint": fingerprint(as_text(own)) if own else None,
        "functions": tools.offered(visit),
        "examples": [{"id": name, "title": each.title} for name, each in examples().items()],
        "exports": {key: kind.label for key, kind in EXPORTS.items()},
        "languages": LANGUAGES,
    }


@route
def model(visit: RequestContext) -> Json:
    fallback = None
    try:
        checkpoint = visit.checkpoint
    except PlaygroundError as error:
        if visit.body.get("model") or visit.host.named_model:
            raise
        checkpoint = visit.model(POCKET)
        fallback = f"This is the pocket model, a toy with its own vocabulary, and not Google's. {error}"
    defaults = Sampling.of(checkpoint).model_dump() | {"max_rounds": MAX_ROUNDS}
    if not visit.trusted:
        defaults["max_tokens"] = min(defaults["max_tokens"], visit.host.max_new_tokens)
    switches = {name: checkpoint.unsupported_reason(name) for name in ("tools", "enable_thinking", "preserve_thinking")}
    return {
        "name": checkpoint.name,
        "fallback": fallback,
        "toy": TOY_NOTICE if checkpoint.is_toy else None,
        "template": checkpoint.template_label,
        "has_template": bool(checkpoint.template),
        "has_channel": syntax.CHANNEL_CLOSE in checkpoint.controls,
        "raw_start": syntax.BOS if syntax.BOS in checkpoint.controls else "",
        "context": checkpoint.context_length,
        "defaults": defaults,
        "lacks": switches | {kind: processors.unsupported_reason(checkpoint, kind) for kind in PLACEHOLDERS},
        "controls": _controls(checkpoint),
    }


def _controls(checkpoint: Checkpoint) -> list[Json]:
    """Those of Gemma's formats, in the order in which they are taught. Another model's are listed without meanings."""
    if checkpoint.format is syntax.Format.OTHER:
        return [{"text": text, "id": id, "part": "structure"} for text, id in checkpoint.controls.items()]
    return [
        {"text": text, "id": checkpoint.controls[text], "part": each.part.name.lower(), "meaning": each.meaning}
        for text, each in syntax.CONTROLS.items()
        if text in checkpoint.controls
    ]
