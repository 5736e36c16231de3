"""PLAYGROUND_ACCESS_KEY, by which the operator is known on an address other than loopback.

A client sends it as its API key. A browser opens `/?key=…` once, and gets a cookie that is derived from it.
"""

import hmac
import os
import re

from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import Scope

from playground.errors import PlaygroundError

VARIABLE = "PLAYGROUND_ACCESS_KEY"
_COOKIE = "playground_operator"
_HEADERS = ("authorization", "x-api-key", "x-playground-key")
_COOKIE_SECONDS = 30 * 24 * 3600


def from_environment() -> str | None:
    """The key, if one is set. It must be too long to guess, and fit a header and a URL as it is."""
    key = os.environ.get(VARIABLE, "").strip()
    if key and not re.fullmatch(r"[\w.~-]{16,}", key, re.ASCII):
        example = 'python -c "import secrets; print(secrets.token_urlsafe())"'
        raise PlaygroundError(f"{VARIABLE} must be 16 or more letters, digits or marks of - _ . ~. Make one: {example}")
    return key or None


def is_given(scope: Scope, key: str) -> bool:
    """Whether a request carries the key or its cookie."""
    connection = HTTPConnection(scope)
    given = [connection.headers.get(name, "").rpartition(" ")[2] for name in _HEADERS]
    return any(_equal(each, key) for each in given) or _equal(connection.cookies.get(_COOKIE, ""), _cookie_value(key))


def sign_in(scope: Scope, key: str) -> Response | None:
    """For `/?key=…` with the right key, a response that sets the cookie and takes the key out of the address."""
    connection = HTTPConnection(scope)
    if scope["path"] != "/" or not _equal(connection.query_params.get("key", ""), key):
        return None
    response = RedirectResponse("./", 303)
    secure = connection.url.scheme == "https"
    response.set_cookie(_COOKIE, _cookie_value(key), _COOKIE_SECONDS, httponly=True, samesite="strict", secure=secure)
    return response


def without_key(scope: Scope, key: str) -> Scope:
    """The request without any header or parameter that holds the key or its cookie."""
    secrets = key.encode(), _cookie_value(key).encode()
    headers = [(name, value) for name, value in scope["headers"] if not any(each in value for each in secrets)]
    query = b"&".join(each for each in scope["query_string"].split(b"&") if secrets[0] not in each)
    return {**scope, "headers": headers, "query_string": query}


def _cookie_value(key: str) -> str:
    """A browser sends a cookie to every port of a host, so it must not give the key away."""
    return hmac.new(key.encode(), b"cookie", "sha256").hexdigest()


def _equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
