"""Apicurio Registry, from Maven Central, as a real process on loopback."""

import json
import tarfile

import httpx2
from confluent_kafka.schema_registry import SchemaRegistryClient

from streamnb.broker.cache import cache_directory
from streamnb.broker.child import Child
from streamnb.broker.jars import _central_mirror
from streamnb.broker.java import find_java
from streamnb.broker.ports import free_port
from tests.support.kafka import unavailable
from tests.support.waiting import PATIENCE, until

VERSION = "2.3.1.Final"


class Apicurio:
    """It keeps its schemas in memory. `url` is that of its copy of Confluent's API."""

    def __init__(self, folder):
        with tarfile.open(_download()) as archive:
            archive.extractall(folder, filter="data")
        [jar], port = folder.rglob("*-runner.jar"), free_port()
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        java = [find_java(), "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        address = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
        log = folder / "apicurio.log"
        self._child = Child([*java, *address, "-jar", jar], log)

        def answers():
            assert self._child.wait(0) is None, log.read_text()[-5000:]
            try:
                return httpx2.get(f"{self.url}/subjects", trust_env=False).is_success
            except httpx2.TransportError:
                return False

        try:
            until(answers, f"Apicurio to start; see {log}")
        except BaseException:
            self.close()
            raise

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def add(self, subject, schema, kind="AVRO", references=()):
        """Returns what a record of that schema starts with."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        body = {"schema": text, "schemaType": kind, "references": list(references)}
        url = f"{self.url}/subjects/{subject}/versions"
        answer = httpx2.post(url, json=body, timeout=PATIENCE, trust_env=False)
        assert answer.is_success, answer.text
        return b"\0" + answer.json()["id"].to_bytes(4)

    def close(self):
        self._child.kill()


def _download():
    from jgo.maven import MavenContext

    maven = MavenContext(repo_cache=cache_directory() / "maven", remote_repos=_central_mirror())
    release = maven.project("io.apicurio", "apicurio-registry-app").at_version(VERSION)
    try:
        return release.artifact(classifier="all", packaging="tar.gz").resolve()
    except Exception as error:  # jgo's errors have no common base
        unavailable(f"cannot download Apicurio: {error}")
