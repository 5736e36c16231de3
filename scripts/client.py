"""One tab's requests without a browser, for the load test and the tests of the server."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

import httpx

Json = dict[str, Any]


def card(text: str = "", role: str = "user") -> Json:
    return {"key": secrets.token_hex(4), "role": role, "parts": [{"type": "text", "text": text}]}


def desk(*cards: Json | str, **fields: Any) -> Json:
    return {"system": card(role="system"), "draft": card(), "cards": cards} | fields


class Tab:
    def __init__(self, url: str, headers: dict[str, str] | None = None) -> None:
        self.name = secrets.token_hex(8)
        self.http = httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False, verify=False)

    def post(self, route: str, **body: Any) -> httpx.Response:
        return self.http.post(f"page/{route}", content=json.dumps({"tab": self.name} | body))

    def call(self, route: str, **body: Any) -> Any:
        response = self.post(route, **body)
        if not response.is_success:
            raise RuntimeError(f"{response.status_code}: {response.text}")
        return response.json()

    def run(self, desk: Json) -> Iterator[Json]:
        """The updates of a reply, through Gradio's queue."""
        job = self.call("start", kind="reply", desk=desk)["job"]
        session = {"session_hash": job}
        self.http.post("gradio_api/queue/join", json={"data": [job], "fn_index": 0} | session).raise_for_status()
        with self.http.stream("GET", "gradio_api/queue/data", params=session) as events:
            for line in filter(None, events.iter_lines()):
                message = json.loads(line.removeprefix("data: "))
                if message["msg"] == "process_completed":
                    return
                if message["msg"] == "process_generating":
                    [value] = message["output"]["data"]
                    yield json.loads(value if isinstance(value, str) else value[0][2])
