"""A scripted server on loopback, for the faults that a real one does not show on request."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playground.checkpoint import POCKET, load


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.requests.append((self.path, self.headers, body))
        if script := self.server.scripts.get("run" if "completion" in self.path else self.path):
            return script(self)
        vocabulary = load(POCKET).vocabulary
        text = vocabulary.decode(body["tokens"])[0] if self.path == "/detokenize" else ""
        model = {"id": "m", "owned_by": self.server.owner, "meta": {"n_vocab": vocabulary.size}}
        answers = {
            "/v1/models": {"data": [model]},
            "/props": {"default_generation_settings": {"n_ctx": 4096}},
            "/version": {"version": "1.2.3"},
            "/tokenize": {"tokens": [2], "max_model_len": 4096},
            "/detokenize": {"content": text, "prompt": text},
        }
        return self.answer(200, answers[self.path]) if self.path in answers else self.answer(404, "Not found")

    do_POST = do_GET

    def answer(self, status, content, **headers):
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def stream(self, *tokens):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.close_connection = True
        for count, token in enumerate(tokens, 1):
            llama = {"tokens": [token], "content": "\u2028", "stop": False, "tokens_predicted": count}
            self.event(llama | {"tokens_evaluated": 1} | {"choices": [{"token_ids": [token]}]})

    def event(self, content):
        data = f": ping\n\ndata: {json.dumps(content, ensure_ascii=False)}\n\n".encode()
        for piece in (data[:25], data[25:]):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def end(self):
        self.wfile.write(b"0\r\n\r\n")

    def hang(self):
        """Until the client closes the connection."""
        self.server.waiting.set()
        self.rfile.read()
        self.server.left.set()

    def log_message(self, *_):
        pass


@contextmanager
def serving(owner):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.owner, server.scripts, server.requests = owner, {}, []
        server.waiting, server.left = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
