"""What all routes under /page share: how a JSON body is read, and how a failure is answered."""

import io
import json
from collections.abc import Callable, Coroutine
from inspect import iscoroutinefunction
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.exceptions import HTTPException

from playground.errors import PlaygroundError
from playground.ui.editor_state import Settings
from playground.ui.guard import is_operator
from playground.ui.heavy import in_thread
from playground.ui.sessions import SessionExpired


class Done(BaseModel):
    """The response of a route that has nothing to say."""


async def _body(request: Request) -> bytes:
    """Unlike `request.body()`, this never holds a file twice, and a video can have hundreds of megabytes."""
    file = io.BytesIO()
    async for chunk in request.stream():
        file.write(chunk)
    return file.getvalue()


Upload = Annotated[bytes, Depends(_body)]  # A route's parameter for a body that is a file


def page_router() -> APIRouter:
    """A router whose routes answer a failure with `{"error": message}`, or with 409 if the session has expired."""
    return APIRouter(prefix="/page", route_class=_PageRoute)


def error_response(message: str, status: int) -> Response:
    """A failure as the page expects it."""
    return Response(json.dumps({"error": message}), status, media_type="application/json")


class _StrictRequest(Request):
    async def json(self) -> Any:
        """Unlike Python's parser, pydantic's refuses deep nesting, and text that could not be written as UTF-8."""
        try:
            return from_json(await self.body(), allow_inf_nan=False)
        except ValueError as error:
            if "surrogate" in str(error) or "hex escape" in str(error):
                raise HTTPException(400, "Some text holds half of a character (a lone surrogate).") from error
            raise HTTPException(400, "The request is malformed.") from error


class _PageRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint if iscoroutinefunction(endpoint) else in_thread(endpoint), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(_StrictRequest(request.scope, request.receive))
            except SessionExpired:
                return error_response("Send the whole conversation again.", 409)
            except PlaygroundError as error:
                config = request.app.state.server.config
                return error_response(config.shown(str(error), is_operator=is_operator(request.scope, config)), 400)
            except (RequestValidationError, ValidationError) as error:
                return error_response(_invalid_field(error), 400)
            except HTTPException as error:
                return error_response(error.detail, error.status_code)
            except MemoryError:
                return error_response("The server ran out of memory. Your work is safe in the browser.", 503)

        return handle


def _invalid_field(error: RequestValidationError | ValidationError) -> str:
    detail = error.errors()[-1]
    names = [step for step in detail["loc"] if isinstance(step, str) and step not in ("body", "query", "desk", "Card")]
    place = " ".join(names).replace("_", " ").capitalize() or "The request"
    if setting := Settings.model_fields.get(names[-1] if names else ""):
        place = f"{setting.title}, under Sampling"
    return f"{place}: {detail['msg'].replace('Input should', 'it must')}."
