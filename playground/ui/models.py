"""What the page needs to start, and to know of a model."""

from pydantic import BaseModel, Field

from playground import syntax
from playground.chat.speech import LANGUAGES
from playground.chat.turn import MAX_ROUNDS
from playground.checkpoint import POCKET, TOY_NOTICE, Checkpoint
from playground.engines import Sampling
from playground.errors import PlaygroundError
from playground.exports import EXPORTS
from playground.lessons import examples
from playground.ui.cards import fingerprint, json_text
from playground.ui.context import Caller, PageRequest, RequestContext
from playground.ui.editor_state import EditableTool, EditorState, Settings
from playground.ui.routing import page_router
from playground.ui.tools import OfferedTool, offered_tools, operator_tools

router = page_router()


class ExampleTitle(BaseModel):
    """An entry in the menu of examples."""

    id: str
    title: str


class Boot(BaseModel):
    """What this playground offers. The fingerprints tell the page whether the file or the tools are new to it."""

    default_model: str
    models: list[str]
    is_operator: bool = Field(serialization_alias="trusted")
    has_server: bool
    blank: EditorState
    file: str | None  # The fingerprint of the file from the command line
    file_has_rows: bool
    tools: list[EditableTool]  # Those of `--tools`
    tools_fingerprint: str | None
    functions: list[OfferedTool]
    examples: list[ExampleTitle]
    exports: dict[str, str]
    languages: list[str]


class ControlToken(BaseModel):
    """An entry in the reference of control tokens."""

    text: str
    id: int
    part: str = "structure"
    meaning: str | None = None


class ShownModel(BaseModel):
    """A checkpoint as the page shows it."""

    name: str
    fingerprint: str
    fallback: str | None  # Why this is not the default model
    toy: str | None
    template: str
    has_template: bool
    has_channel: bool
    raw_start: str
    context: int | None
    defaults: Settings
    unsupported: dict[str, str | None] = Field(serialization_alias="lacks")  # For each switch and kind of media, why
    controls: list[ControlToken]


@router.post("/boot")
def boot(body: PageRequest, caller: Caller) -> Boot:
    """The page's first call."""
    context = RequestContext(caller, body)
    config, is_operator = context.config, context.is_operator
    file, own_tools = config.shown_file(is_operator=is_operator), operator_tools(context)
    return Boot(
        default_model=context.shown(config.default_model),
        models=[context.shown(name) for name in config.models(is_operator=is_operator)],
        is_operator=is_operator,
        has_server=bool(config.engines.server_url),
        blank=EditorState(),
        file=fingerprint(file.version) if file else None,
        file_has_rows=bool(file and file.has_rows),
        tools=own_tools,
        tools_fingerprint=fingerprint(json_text([each.model_dump() for each in own_tools])) if own_tools else None,
        functions=offered_tools(context),
        examples=[ExampleTitle(id=id, title=each.title) for id, each in examples().items()],
        exports={key: kind.label for key, kind in EXPORTS.items()},
        languages=list(LANGUAGES),
    )


@router.post("/model")
def model(body: PageRequest, caller: Caller) -> ShownModel:
    """Load a model's tokenizer and template. If nobody named one and the default fails, the pocket model stands in."""
    context, fallback = RequestContext(caller, body), None
    try:
        checkpoint = context.checkpoint
    except PlaygroundError as error:
        if body.model or context.config.named_model:
            raise
        checkpoint = context.load(POCKET)
        fallback = context.shown(str(error))
    sampling = context.config.capped(Sampling.of(checkpoint), is_operator=context.is_operator)
    switches = {name: checkpoint.unsupported_reason(name) for name in ("tools", "enable_thinking", "preserve_thinking")}
    return ShownModel(
        name=context.shown(checkpoint.name),
        fingerprint=model_fingerprint(checkpoint),
        fallback=fallback,
        toy=TOY_NOTICE if checkpoint.is_toy else None,
        template=checkpoint.template_label,
        has_template=bool(checkpoint.template),
        has_channel=syntax.CHANNEL_CLOSE in checkpoint.controls,
        raw_start=syntax.BOS if syntax.BOS in checkpoint.controls else "",
        context=checkpoint.context_length,
        defaults=Settings(**sampling.model_dump(), max_rounds=MAX_ROUNDS),
        unsupported=switches | {kind: handler.unsupported_reason for kind, handler in checkpoint.media.items()},
        controls=_control_tokens(checkpoint),
    )


def model_fingerprint(checkpoint: Checkpoint) -> str:
    """Tells apart models without naming them, by their template, control tokens and size of vocabulary."""
    template = checkpoint.template.source if checkpoint.template else None
    return fingerprint(json_text([template, sorted(checkpoint.controls.items()), checkpoint.vocabulary.size]))


def _control_tokens(checkpoint: Checkpoint) -> list[ControlToken]:
    """Gemma's are listed in the order in which they are taught. Another model's are listed without meanings."""
    if checkpoint.format is syntax.Format.OTHER:
        return [ControlToken(text=text, id=id) for text, id in checkpoint.controls.items()]
    return [
        ControlToken(text=text, id=checkpoint.controls[text], part=each.part.name.lower(), meaning=each.meaning)
        for text, each in syntax.CONTROLS.items()
        if text in checkpoint.controls
    ]
