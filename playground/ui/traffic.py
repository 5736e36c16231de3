"""The Traffic tab: the list of an application's steps, and opening one. All of it is the operator's alone."""

from pydantic import BaseModel, NonNegativeInt, PositiveInt
from starlette.exceptions import HTTPException

from playground import limits
from playground.traffic.recorder import Recorder
from playground.ui.context import Caller, PageRequest, RequestContext
from playground.ui.lists import ShownRow
from playground.ui.opening import OpenedState, OpenedTemplate, open_row
from playground.ui.review import ShownFinding
from playground.ui.routing import page_router

router = page_router()

_PAGE_SIZE = 200


class TrafficRequest(PageRequest):
    """Asks for the steps whose number is above `after`."""

    after: NonNegativeInt = 0


class Traffic(BaseModel):
    """The next steps, oldest first, and the state of the whole list. While `more` is set, ask again at once."""

    recording: str  # Differs after a restart, when numbers begin at 1 again
    model: str  # What the steps are checked against
    passes_on: bool  # Whether a server answers, and not the playground itself
    needs_key: bool  # Whether a client has to send PLAYGROUND_ACCESS_KEY
    file: str | None
    steps: list[ShownRow]
    more: bool
    kept: int = limits.MAX_STEPS  # The most steps that the list holds
    pending: int  # Requests that are being answered or checked
    totals: list[str]
    general: list[ShownFinding]  # About the checkpoint
    problems: list[str]  # Why steps are missing


class StepRequest(PageRequest):
    """A step by its number."""

    number: PositiveInt


@router.post("/traffic")
def traffic(body: TrafficRequest, caller: Caller) -> Traffic:
    """List steps. The base URL for a client is the page's own address, with `v1` added for OpenAI's."""
    recorder, context = _recorder(caller), RequestContext(caller, body)
    config, steps = context.config, recorder.steps(body.after, _PAGE_SIZE + 1)
    return Traffic(
        recording=recorder.id,
        model=config.default_model,
        passes_on=bool(config.engines.server_url),
        needs_key=not config.loopback,
        file=str(config.record) if config.record else None,
        steps=[ShownRow.of(each, context) for each in steps[:_PAGE_SIZE]],
        more=len(steps) > _PAGE_SIZE,
        pending=caller.server.clients.running + recorder.waiting,
        totals=recorder.totals(),
        general=[ShownFinding.of(each, context) for each in recorder.summary.general],
        problems=list(recorder.problems),
    )


@router.post("/step")
def step(body: StepRequest, caller: Caller) -> OpenedState | OpenedTemplate:
    """Open a step in the editor."""
    recorder, context = _recorder(caller), RequestContext(caller, body)
    row = recorder.row(body.number)
    checked = next((each.row for each in recorder.steps(body.number - 1, 1) if each.row.number == body.number), None)
    is_same_model = context.checkpoint.name == context.config.default_model
    return open_row(context, row, checked if is_same_model else None)


def _recorder(caller: Caller) -> Recorder:
    if not caller.is_operator:
        raise HTTPException(403, "Only the playground's operator can see its traffic.")
    return caller.server.recorder
