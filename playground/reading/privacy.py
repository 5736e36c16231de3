"""Keeping credentials, and the fields that say who sent a request and where to, out of what is opened."""

import re
from typing import Any
from urllib.parse import urlsplit

from playground.reading.opened import ConversionLog

# Each is matched against a key in lower case without its punctuation, so that `X-Api-Key` is `xapikey`.
_SECRET_KEY = re.compile(
    r"(?:(?:api|access|secret|private|subscription|master)key(?:id)?|authorization|secret|password|passwd|cookie"
    r"|credential|(?:api|access|auth|ad|bearer|hf|hub|id|refresh|security|session)token)s?$|^(?:auth|token)$"
)
_TRANSPORT_KEY = re.compile(
    r"(?:headers|metadata|baseurl|apiurl|endpoint|timeout|retries)$|^litellm|^(?:url|uri|apibase|apiversion|host|method"
    r"|extraquery|proxy|proxyserverrequest|httpoptions|user|userid|useremail|email|organization|project"
    r"|safetyidentifier|promptcachekey|cachesalt|sessionid)$"
)
_NOT_A_LETTER = re.compile("[^a-z]")
_SECRET_VALUE = re.compile(r"Bearer [\w.~+/=-]{8,}$|(?:sk-|hf_|gsk_|AIza)[\w-]{16,}$|\w+://[^/\s:@]*:[^/\s@]+@")


def is_transport(key: str) -> bool:
    """Whether a key holds a request's address, headers or sender, which a server never shows to the model."""
    return bool(_TRANSPORT_KEY.search(_letters(key)))


def without_credentials(value: Any, report: ConversionLog) -> Any:
    """A copy of JSON data without keys, tokens and passwords. Never give it what the model is to read."""
    if isinstance(value, str) and _SECRET_VALUE.match(value):
        report.note("credential-dropped", "A value that looks like a key or a password was left out.")
        return None
    if isinstance(value, list):
        return [without_credentials(each, report) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if isinstance(item, str | list | dict) and _SECRET_KEY.search(_letters(key)):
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


def _letters(key: str) -> str:
    return _NOT_A_LETTER.sub("", key.lower())
