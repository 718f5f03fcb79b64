"""A stand-in for a Schema Registry: the part of its REST API that serializers and streamnb use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext


class StandInRegistry:
    def __init__(self, login=None, tls=None):
        """`login` is "USER:PASSWORD", and `tls` a server's SSLContext."""
        self.schemas, self.subjects, self.requests = [], {}, []
        self.fault = None  # a status and a body for every answer, or "hang up"
        self.faults = {}  # the same, for the requests whose path holds a given text
        self._login = login and "Basic " + base64.b64encode(login.encode()).decode()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self._server.handle_error = lambda *_: None  # clients that refuse the certificate
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def add(self, subject, schema, kind="AVRO", references=()):
        """Returns what a record of that schema starts with."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        body = {"schema": text, "schemaType": kind, "references": list(references)}
        return b"\0" + self._register(subject, body)["id"].to_bytes(4)

    def answer(self, method, target, authorization, body):
        self.requests.append((method, target))
        if self.fault:
            return self.fault
        if authorization != self._login:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        url = urlsplit(target)
        for fault in (self.faults[part] for part in self.faults if part in url.path):
            return fault
        query = {name: value for name, [value] in parse_qs(url.query).items()}
        if "format" in query:  # registries disagree on it, and Apicurio 3 answers so for Avro
            return 400, {"error_code": 400, "message": "Unsupported format"}
        found, missing = self._route(
            method, [unquote(x) for x in url.path.split("/")[1:]], query, body
        )
        if found is None:
            return 404, {"error_code": missing, "message": "Not found"}
        return 200, found

    def _route(self, method, path, query, body):
        match method, path:
            case "GET", ["schemas", "guids", guid]:
                return next((x for x in self.schemas if x["guid"] == guid), None), 40403
            case "GET", ["schemas", "ids", number]:
                return self._by_id(int(number), query.get("subject")), 40403
            case "GET", ["schemas", "ids", number, "subjects"]:
                return [self._by_id(int(number), query.get("subject"))["subject"]], None
            case "GET", ["subjects", subject, "versions", version]:
                versions = self.subjects.get(subject, [])
                at = len(versions) if version == "latest" else int(version)
                return (versions[at - 1] if 0 < at <= len(versions) else None), 40401
            case "POST", ["subjects", subject, "versions"]:
                return self._register(subject, body), None
            case "POST", ["subjects", subject]:
                return _same(self.subjects.get(subject, []), body), 40403
        return None, 404

    def _by_id(self, number, subject):
        """As Confluent's: outside the default context, an id is found only with its subject."""
        found = [x for versions in self.subjects.values() for x in versions if x["id"] == number]
        named = [x for x in found if x["subject"].rpartition(":")[2] == subject]
        return next(iter(named or [x for x in found if not x["context"]]), None)

    def _register(self, subject, body):
        context = subject.rpartition(":")[0]
        in_context = [each for each in self.schemas if each["context"] == context]
        if not (schema := _same(in_context, body)):
            guid = str(uuid.UUID(int=len(self.schemas) + 1))
            schema = body | {"id": len(in_context) + 1, "guid": guid, "context": context}
            self.schemas.append(schema)
        versions = self.subjects.setdefault(subject, [])
        if not _same(versions, body):
            versions.append(schema | {"subject": subject, "version": len(versions) + 1})
        return _same(versions, body)


@pytest.fixture
def registry():
    registry = StandInRegistry()
    yield registry
    registry.close()


def context(topic, field=MessageField.VALUE):
    """Its headers are where a serializer may put the schema's GUID."""
    return SerializationContext(topic, field, [])


def _same(schemas, body):
    return next((each for each in schemas if each["schema"] == body["schema"]), None)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.registry.answer(
            self.command, self.path, self.headers.get("Authorization"), body and json.loads(body)
        )
        if answer != "hang up":
            status, content = answer
            self.send_response(status)
            self.end_headers()
            self.wfile.write(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )

    do_POST = do_GET

    def log_message(self, *_):
        pass
