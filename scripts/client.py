"""One tab's requests without a browser, for the load test and the tests of the server."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

import httpx

Json = dict[str, Any]
JSON_HEADERS = {"Content-Type": "application/json"}


def card(text: str = "", role: str = "user") -> Json:
    return {"key": secrets.token_hex(4), "role": role, "parts": [{"type": "text", "text": text}]}


def desk(*cards: Json | str, **fields: Any) -> Json:
    return {"system": card(role="system"), "draft": card(), "cards": cards} | fields


class Tab:
    def __init__(self, url: str, headers: dict[str, str] | None = None) -> None:
        self.name = secrets.token_hex(8)
        self.http = httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False, verify=False)

    def post(self, route: str, **body: Any) -> httpx.Response:
        return self.http.post(f"page/{route}", content=json.dumps({"tab": self.name} | body), headers=JSON_HEADERS)

    def call(self, route: str, **body: Any) -> Any:
        response = self.post(route, **body)
        if not response.is_success:
            raise RuntimeError(f"{response.status_code}: {response.text}")
        return response.json()

    def run(self, state: Json) -> Iterator[Json]:
        """Start a reply, and yield its updates."""
        return self.follow(self.call("start", kind="reply", desk=state)["job"])

    def follow(self, job: str) -> Iterator[Json]:
        """Run a job that was started, and yield its own updates."""
        with self.http.stream("POST", "page/updates", json={"job": job}) as events:
            for line in events.iter_lines():
                update = json.loads(line.removeprefix("data: ")) if line.startswith("data: ") else None
                if update and update.get("failure"):
                    raise RuntimeError(update["failure"])
                if update and not {"rank", "finished"} & update.keys():
                    yield update
