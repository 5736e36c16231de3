"""The Lessons tab."""

from pydantic import BaseModel, NonNegativeInt

from playground.errors import PlaygroundError
from playground.lessons import Lesson, course
from playground.ui.cards import fingerprint
from playground.ui.context import Caller, PageRequest, RequestContext, StateResponse
from playground.ui.markdown import to_html
from playground.ui.opening import ready_to_run
from playground.ui.routing import page_router

router = page_router()


class LessonText(BaseModel):
    """All that the page shows of a lesson."""

    id: str
    start: str  # A fingerprint of what it opens. Work that began from anything else is not work on this lesson.
    title: str
    html: str
    task: str
    goals: list[str]
    toy: str | None
    colour: str | None


class Course(BaseModel):
    """The lessons, in order."""

    lessons: list[LessonText]


class LessonRequest(PageRequest):
    """A lesson by its ID, and the position of the selected token."""

    id: str
    start: str | None = None  # As the page was told it
    selected: NonNegativeInt | None = None


class LessonProgress(BaseModel):
    """Which of a lesson's goals are met, and which ranges of tokens it highlights."""

    met: list[bool]
    lit: list[tuple[int, int]]


@router.post("/lessons")
def lessons() -> Course:
    """List the lessons."""
    return Course(
        lessons=[
            LessonText(
                id=id,
                start=fingerprint(each.opens),
                html=to_html(each.text, breaks=False),
                goals=[goal.say for goal in each.goals],
                **each.model_dump(include={"title", "task", "toy", "colour"}),
            )
            for id, each in course().items()
        ]
    )


@router.post("/lesson")
def lesson(body: LessonRequest, caller: Caller) -> StateResponse:
    """Open a lesson's conversation."""
    context = RequestContext(caller, body)
    return StateResponse(state=context.pack_state(ready_to_run(_lesson(body.id).open())), media=context.new_media)


@router.post("/progress")
def progress(body: LessonRequest, caller: Caller) -> LessonProgress:
    """Check the editor's prompt against a lesson's goals."""
    found, prompt = _lesson(body.id), RequestContext(caller, body).prompt
    if body.start not in (None, fingerprint(found.opens)):
        raise PlaygroundError("This lesson's file has changed. Reload the page.")
    return LessonProgress(met=[goal.met(prompt, body.selected) for goal in found.goals], lit=found.lit(prompt))


def _lesson(id: str) -> Lesson:
    if not (found := course().get(id)):
        raise PlaygroundError(f"There is no lesson {id}.")
    return found
