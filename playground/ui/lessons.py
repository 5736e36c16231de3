"""The Lessons tab."""

from pydantic import NonNegativeInt

from playground.errors import PlaygroundError
from playground.lessons import Lesson, course
from playground.ui.context import Json, RequestContext, route
from playground.ui.files import ready_to_run
from playground.ui.markdown import to_html


def _lesson(id: str) -> Lesson:
    if not (found := course().get(id)):
        raise PlaygroundError(f"There is no lesson {id}.")
    return found


@route
def lessons(visit: RequestContext) -> Json:
    shown = {"title", "toy", "colour", "task"}
    return {
        "lessons": [
            {"id": id, "html": to_html(each.text, breaks=False), "goals": [goal.say for goal in each.goals]}
            | each.model_dump(include=shown)
            for id, each in course().items()
        ]
    }


@route
def lesson(visit: RequestContext, id: str) -> Json:
    return {"desk": visit.sent_desk(ready_to_run(_lesson(id).open()))}


@route
def progress(visit: RequestContext, id: str, selected: NonNegativeInt | None = None) -> Json:
    found = _lesson(id)
    return {"met": [goal.met(visit.prompt, selected) for goal in found.goals], "lit": found.lit(visit.prompt)}
