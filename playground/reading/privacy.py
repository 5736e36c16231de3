"""Keeping credentials, and the fields that say who sent a request and where to, out of what is opened."""

import re
from typing import Any
from urllib.parse import urlsplit

from playground.conversation import Json
from playground.reading.opened import ConversionLog

# Each is matched against a key in lower case without its punctuation, so that `X-Api-Key` is `xapikey`.
_SECRET_KEY = re.compile(
    r"(?:(?:api|access|secret|private|subscription|master)key(?:id)?|authorization|secret|password|passwd|cookie"
    r"|credential|(?:api|access|auth|ad|bearer|hf|hub|id|refresh|security|session)token)s?$|^(?:auth|token)$"
)
_TRANSPORT_KEY = re.compile(
    r"(?:headers|metadata|url|endpoint|timeout|retries)$|^litellm|^(?:apibase|apiversion|host|method|extraquery|proxy"
    r"|proxyserverrequest|user|userid|useremail|email|organization|project|safetyidentifier|promptcachekey|sessionid)$"
)
_SECRET_VALUE = re.compile(r"Bearer [\w.~+/=-]{8,}$|(?:sk-|hf_|gsk_|AIza)[\w-]{16,}$|\w+://[^/\s:@]*:[^/\s@]+@")
# What the template prints from these is the user's own text, such as a tool's parameter that is named `password`.
_PRINTED = (
    "role",
    "content",
    "reasoning_content",
    "text",
    "arguments",
    "response",
    "parameters",
    "description",
    "name",
)
_STRUCTURE = ("messages", "content", "tool_calls", "tool_responses", "tools", "function")


def drop_transport(body: Json, report: ConversionLog) -> None:
    """Remove a request's address, headers and sender, which a server never shows to the model."""
    if dropped := [key for key in body if _TRANSPORT_KEY.search(_letters(key))]:
        names = ", ".join(f"`{key}`" for key in dropped)
        report.note("transport-dropped", f"Left out, since they only say who sent it and how: {names}.")
    for key in dropped:
        without_credentials({key: body.pop(key)}, report)


def clean_conversation(body: Json, report: ConversionLog) -> Json:
    """Chat JSON without credentials. All that the model is to read stays as it is."""
    return {
        key: item
        for name, value in body.items()
        for key, item in without_credentials({name: value}, report, chat=name in ("messages", "tools")).items()
    }


def without_credentials(value: Any, report: ConversionLog, *, chat: bool = False) -> Any:
    """A copy of JSON data without keys and tokens. If it is part of a `chat`, what templates print stays."""
    if _is_secret_text(value):
        report.note("credential-dropped", "A value that looks like a key or a password was left out.")
        return None
    if isinstance(value, list):
        return [without_credentials(each, report, chat=chat) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if chat and key in _STRUCTURE and isinstance(item, list | dict):
            kept[key] = without_credentials(item, report, chat=True)
        elif chat and key in _PRINTED:
            kept[key] = item
        elif isinstance(item, str | list | dict) and _SECRET_KEY.search(_letters(key)):
            report.note("credential-dropped", f"`{key}` looks like a credential, and was left out.")
        else:
            kept[key] = without_credentials(item, report)
    return kept


def public_address(url: str) -> str:
    """A URL without its password and its query, where signed links keep their key."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url.partition("/")[0]
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _is_secret_text(value: Any) -> bool:
    return isinstance(value, str) and bool(_SECRET_VALUE.match(value))


def _letters(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())
