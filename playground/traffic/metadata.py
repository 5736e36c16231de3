"""What a line of a recording holds beside the request and the response."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError


class Metadata(BaseModel):
    """What the recorder saw of an exchange, beside its two bodies."""

    time: str | None = None  # When the request arrived
    first_byte_seconds: float | None = None
    seconds: float | None = None
    interrupted_by: Literal["client", "server"] | None = None
    server_prompt: str | list[NonNegativeInt] | None = None  # The server's own rendering: IDs, if text would differ
    caveats: Sequence[str] = ()  # What is not verified in that rendering, or why there is none
    other_model: bool = False  # Whether the server's model has another vocabulary than the checkpoint
    status: int | None = None  # Of the HTTP response, if one began

    def overlaps(self, earlier: "Metadata") -> bool:
        """Whether this request is known to have arrived well before another one was answered."""
        with suppress(ValueError, TypeError):
            gap = datetime.fromisoformat(self.time or "") - datetime.fromisoformat(earlier.time or "")
            return gap.total_seconds() < (earlier.seconds or 0) / 2
        return False

    @classmethod
    def of(cls, line: str) -> "Metadata":
        """That of a recording's line. It is blank for a row that some other program wrote."""
        try:
            return _Line.model_validate_json(line).metadata
        except ValidationError:
            return cls()


class _Line(BaseModel):
    metadata: Metadata
