"""A stand-in for an OpenAI-compatible server. Its shapes are those of OpenAI's API reference."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

MODEL = "stand-in"


class Call(NamedTuple):
    time: float
    authorization: str | None
    request: dict

    @property
    def text(self):
        return json.loads(self.request["messages"][-1]["content"]).get("text")

    @property
    def schema(self):
        return self.request["response_format"]["json_schema"]["schema"]


class Response(NamedTuple):
    status: int
    body: object
    headers: dict | None = None


def error(status, message="", code=None, **headers):
    body = {"error": {"message": message, "type": "invalid_request_error", "code": code}}
    return Response(status, body, {name.replace("_", "-"): str(x) for name, x in headers.items()})


def completion(content):
    message = {"role": "assistant", "content": content, "refusal": None}
    body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": MODEL}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
    body["usage"] = {"prompt_tokens": 70, "completion_tokens": 5, "total_tokens": 75}
    return Response(200, body)


class StandIn(ThreadingHTTPServer):
    """`answer` takes a `Call`, and gives a `Response` or else the object that the model writes."""

    def __init__(self, answer, key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.key, self.calls = answer, key, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    @property
    def texts(self):
        return [call.text for call in self.calls]

    def handle_error(self, *_):
        """Tests kill the caller in the middle of a call."""

    def respond(self, path, call):
        if path != "/v1/chat/completions":
            return error(404, f"Invalid URL (POST {path})")
        if self.key and call.authorization != f"Bearer {self.key}":
            said = f"Incorrect API key provided: {(call.authorization or '')[7:]}."
            return error(401, said, "invalid_api_key")
        if (model := call.request["model"]) != MODEL:
            return error(404, f"The model `{model}` does not exist.", "model_not_found")
        self.calls.append(call)
        answer = self.answer(call)
        return answer if isinstance(answer, Response) else completion(json.dumps(answer))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(time.monotonic(), self.headers["Authorization"], request)
        status, body, headers = self.server.respond(self.path, call)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        own = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (own | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
