"""The one way in which every format accounts for its input: a field is taken, known not to matter, or reported."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from playground.conversation import Json
from playground.reading import privacy, values
from playground.reading.opened import ConversionLog, is_prose

# Fields that label or time their neighbours. No server and no template would put them in a prompt.
TRAINING_FLAGS = ("loss", "loss_mask", "train", "training")  # Other trainers' names for an answer's `weight`
_BOOKKEEPING = re.compile(
    r"(?:^|[_.])(?:id|uuid|idx|index|source|timestamp|metadata)$|_at$|(?-i:[a-z]Id$)|^(?:object|created|time|date|duration"
    r"|status|split|dataset|category|subset|task|topic|domain|tags|lang|language|license|difficulty|score|weight"
    r"|cache_control|detail|signature|event|level|levelname|logger)$",
    re.IGNORECASE,
)
_ENDING = re.compile(r"(?:finish|done|stop)_reason")
_FAILURE = re.compile(r"(?i)\w*?(?:(?:error|exception|traceback)=|(?:finish|done|stop)_reason=(?:length|max_tokens))")


class Fields:
    """A JSON object that is being read. Reading a key removes it, and `account` reports the keys that are left.

    So a format cannot lose a field by forgetting it. Every key is also found in camelCase, and null counts as absent.
    """

    def __init__(self, data: Any, report: ConversionLog, path: str = "") -> None:
        self.report, self.path = report, path
        self.data = values.record(data, path or "the file")
        self.keys = list(self.data)  # All that it had
        self.blank_keys = [key for key in data if key not in self.data]
        self.taken: set[str] = set()  # Those that were read, or passed over as repeats
        self.is_output = False  # A response is full of counts and timings, which are not worth a word.
        self._children: list[Fields] = []

    def __contains__(self, key: str) -> bool:
        return key in self.data or _camel_case(key) in self.data

    def path_of(self, key: str) -> str:
        """The path of one of its keys, for a message."""
        return f"{self.path}.{key}" if self.path else key

    def take(self, *keys: str) -> Any:
        """Read the first of `keys` that it has. None if it has none."""
        return self._pop(keys)[1]

    def text(self, *keys: str) -> str | None:
        """Like `take`, for a value that has to be text."""
        path, value = self._pop(keys)
        return None if value is None else values.expect(value, str, path)

    def count(self, *keys: str) -> int | None:
        """Like `take`, for a count. Anything but a whole number gives None."""
        return value if type(value := self.take(*keys)) is int else None

    def child(self, *keys: str) -> "Fields":
        """Like `take`, for an object whose own keys are to be accounted for. It is empty if there is none."""
        path, value = self._pop(keys)
        return self.adopt({} if value is None else value, path)

    def children(self, *keys: str, text_key: str | None = None) -> list["Fields"]:
        """Like `child`, for a list of objects or a single one. With `text_key`, a text stands for {text_key: text}."""
        path, value = self._pop(keys)
        if value is None:
            return []
        items = [(f"{path}[{n}]", each) for n, each in enumerate(value)] if isinstance(value, list) else [(path, value)]
        return [self.adopt({text_key: each} if text_key and isinstance(each, str) else each, at) for at, each in items]

    def adopt(self, data: Any, path: str) -> "Fields":
        """Account for another object along with this one, such as one that was decoded from a string."""
        child = Fields(data, self.report, path)
        child.is_output = self.is_output
        self._children.append(child)
        return child

    def rest(self) -> Json:
        """Hand over all the keys that are left, to something that accounts for them itself."""
        rest, self.data = self.data, {}
        return rest

    def skip(self, *keys: str) -> None:
        """Pass over keys that cannot matter, or that repeat what was read elsewhere."""
        for key in keys:
            self._pop([key])

    def mention(self, *keys: str) -> None:
        """Note keys that are valid and change nothing in the prompt or the reply, but are not applied here."""
        for key in keys:
            path, value = self._pop([key])
            if _says_something(value):
                self.report.unused(path, warning=False)

    def mention_rest(self) -> None:
        """Note all the keys that are left. It is for a part of the input that only describes the rest."""
        self._report_rest(warning=False)

    def leave_out(self, *keys: str) -> None:
        """Warn of keys that do reach the model and cannot be read here, or without any, of this whole object."""
        if not keys:
            privacy.without_credentials(self.rest(), self.report)
            self.report.unused(self.path, warning=True)
        for key in keys:
            path, value = self._pop([key])
            if _says_something(value):
                self.report.unused(path, warning=True)

    def account(self) -> None:
        """Report the keys that are left, here and in every child: those that hold text as warnings."""
        self._report_rest(warning=True)
        for child in self._children:
            child.account()

    def _report_rest(self, *, warning: bool) -> None:
        if not self.data:
            return
        if not self.is_output:
            drop_transport(self.data, self.report)
        for key, value in privacy.without_credentials(self.rest(), self.report).items():
            if (
                self.is_output
                and _FAILURE.match(f"{key}={value if isinstance(value, str) else ''}")
                and _holds_text(value)
            ):
                self.report.loss("logged-failure", f"`{self.path_of(key)}` reports a failure: {values.shown(value)}.")
            elif not self.is_output or (_holds_text(value) and not privacy.is_transport(key)):
                _report(key, value, self.path, self.report, warning=warning)

    def _pop(self, keys: Iterable[str]) -> tuple[str, Any]:
        for key in keys:
            # The input's own keys stay out of the cache of `_camel_case`, which has no bound.
            if (spelling := key if key in self.data else _camel_case(key)) in self.data:
                self.taken.add(spelling)
                return self.path_of(spelling), self.data.pop(spelling)
        return self.path, None


def drop_transport(data: Json, report: ConversionLog) -> None:
    """Remove from `data`, with a note, the keys that only say who sent a request and how."""
    if dropped := {key: data.pop(key) for key in list(data) if privacy.is_transport(key)}:
        privacy.without_credentials(dropped, report)
        if names := ", ".join(f"`{key}`" for key, value in dropped.items() if _says_something(value)):
            report.note("transport-dropped", f"Left out, since they only say who sent it and how: {names}.")


def keep_unknown(data: Json, known: Collection[str], path: str, report: ConversionLog, *, warning: bool = True) -> Json:
    """Account for an object of chat JSON, which keeps the keys that are not `known`, apart from credentials."""
    unknown = {key: value for key, value in data.items() if key not in known}
    if not unknown:
        return data
    kept = privacy.without_credentials(unknown, report)
    for key, value in kept.items():
        _report(key, value, path, report, warning=warning)
    return {key: kept.get(key, value) for key, value in data.items() if key in known or key in kept}


def _report(key: str, value: Any, path: str, report: ConversionLog, *, warning: bool) -> None:
    if report.in_dataset and not path and key in ("weight", *TRAINING_FLAGS) and value in (0, "0", "false"):
        report.loss("unused-field", f"The row's `{key}` leaves nothing out of training. It counts only on an answer.")
    elif report.in_dataset and not path and _ENDING.fullmatch(key):
        if str(value).lower() in ("length", "max_tokens"):
            report.loss("logged-failure", f"The row's `{key}` is {values.shown(value)}, so its answer was cut short.")
    elif _says_something(value) and not is_label(key, value):
        report.unused(f"{path}.{key}" if path else key, warning=warning and _holds_text(value), value=value)


def is_label(key: str, value: Any) -> bool:
    """A key such as `source` mostly says where a row came from, but a sentence there may be part of the question."""
    return not (key.lower() in ("source", "task", "event") and is_prose(value)) and bool(_BOOKKEEPING.search(key))


def _says_something(value: Any) -> bool:
    return value not in (None, "", [], {})


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(value.strip())


@cache
def _camel_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])_([a-z])", lambda found: found[1].upper(), key)
