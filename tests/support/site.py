"""A worker and `streamnb serve` as real processes, and a client of the API."""

import json
import re

import httpx2

from tests.support.waiting import PATIENCE, until
from tests.support.workers import STREAMNB, Service


def client(address, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.Client(base_url=address, headers=headers, timeout=PATIENCE, trust_env=False)


class Api:
    """Each call must succeed. For those that should not, use `http`."""

    def __init__(self, address, token=None):
        self.address, self.http = address, client(address, token)

    def get(self, route, **query):
        return _content(self.http.get(f"/v1/{route}", params=query))

    def post(self, route, body):
        return _content(self.http.post(f"/v1/{route}", json=body))

    def is_ready(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx2.TransportError:
            return False

    def examples(self):
        return self.get("model")["examples"]

    def label_of(self, id, output=""):
        """The label that stands, and its source."""

        def read():
            found = self.post("labels", {"id": id, "output": output})
            return found["progress"] == 1 and found

        rows = until(read, "the labels to be read")["rows"]
        return (rows[0]["label"], rows[0]["source"]) if rows else None

    def queued(self):
        return {message["id"]: message for message in self.get("review", limit=1000)}

    def teach(self, examples):
        """From texts and their labels. Returns once the model that answers has learnt them."""
        wanted = sum(self.examples().values()) + len(examples)
        self.post("feedback", [{"text": text, "label": label} for text, label in examples])
        until(lambda: sum(self.examples().values()) == wanted, "the labels to be learnt")

    def enqueue(self, *messages):
        self.post("predict", list(messages))
        until(lambda: {each["id"] for each in messages} <= set(self.queued()), "the queue")


class Site(Api):
    def __init__(self, cluster, name, folder, *flags, kafka_client="kafka-python", token=None):
        """The flags go to both processes."""
        self.cluster = cluster
        self.service = Service(cluster, name, kafka_client, folder)
        self._flags, self._token = flags, token
        if token:
            self.service.environment["STREAMNB_HTTP_TOKEN"] = token

    def __enter__(self):
        try:
            self.worker = self.service.start("--checkpoint-interval", "500ms", *self._flags).ready()
            self.start_server(*self._flags)
        except BaseException:
            self.service.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.service.close()
        self.http.close()

    def produce(self, role, *records, **options):
        producer = self.cluster.producer()
        for record in records:
            producer.produce(self.service.topic(role), json.dumps(record), **options)
        assert producer.flush(PATIENCE) == 0

    def predictions(self):
        """Those in Kafka, by id."""
        records = self.cluster.read(self.service.topic("predictions"))
        return {each["id"]: each for each in (json.loads(record.value()) for record in records)}

    def start_server(self, *flags):
        self.server, address = self.launch_server(*flags)
        super().__init__(address, self._token)
        until(lambda: self.server.require_alive() or self.is_ready(), "serve to be ready")

    def launch_server(self, *flags):
        """One more `serve`, and its address."""
        command = [*STREAMNB, "serve", "--http-port", "0", *flags]
        server = self.service.launch(command, self.service.folder / "serve")
        server.logs("the page is at")
        return server, re.search(r"the page is at (\S+)/", server.log)[1]


def _content(response):
    assert response.is_success, response.text
    return response.json()
