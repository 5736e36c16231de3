"""The Lessons tab."""

from pydantic import BaseModel, NonNegativeInt

from playground.errors import PlaygroundError
from playground.lessons import Lesson, course, find_lesson
from playground.lessons.lesson import UnreadableLesson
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
    version: str  # A fingerprint of that and of its goals. Having solved another version is not having solved this.
    is_unreadable: bool  # Then it is not known what it opens, and any work on it stays.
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
    version: str | None = None  # As the page was told it
    met: list[bool] = []  # The last answer for this conversation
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
                version=_version(id, each),
                is_unreadable=isinstance(each, UnreadableLesson),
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
    return StateResponse(state=context.pack_state(ready_to_run(find_lesson(body.id).open())), media=context.new_media)


@router.post("/progress")
def progress(body: LessonRequest, caller: Caller) -> LessonProgress:
    """Check the editor's prompt against a lesson's goals."""
    found, prompt = find_lesson(body.id), RequestContext(caller, body).prompt
    if body.version not in (None, _version(body.id, found)):
        raise PlaygroundError("This lesson's file has changed. Reload the page.")
    met = [goal.met(prompt, body.selected, was_met=any(body.met[n : n + 1])) for n, goal in enumerate(found.goals)]
    return LessonProgress(met=met, lit=found.lit(prompt))


def _version(id: str, lesson: Lesson) -> str:
    return fingerprint(
        id + lesson.model_dump_json(include={"opens": True, "goals": {"__all__": {"of", "has", "lacks"}}})
    )
