"""The broker's life: format its directory once, start, stop and start again."""

import base64
import os
import re
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from streamnb.broker.cache import BrokerUnavailableError
from streamnb.broker.child import Child
from streamnb.broker.jars import class_path
from streamnb.broker.java import find_java
from streamnb.broker.ports import LOOPBACK, check_port, free_port
from streamnb.broker.properties import render, server_properties
from streamnb.errors import StreamnbError

_JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
_READY_LINE = "Kafka Server started"
_START_SECONDS = 120
_STOP_SECONDS = 15


class Broker:
    """One Apache Kafka node on loopback, with its data and its log in `directory`.

    With no `port`, it takes a free one and keeps it across restarts. `properties` are Kafka's
    own, and take the place of ours.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
    ) -> None:
        self.directory = Path(directory).absolute()
        self.port = port or free_port()
        self.log = self.directory / "kafka.log"
        # Named so as not to meet a user's own files, in a directory that holds some.
        self._data = self.directory / "kafka-data"
        self._properties_file = self.directory / "embedded-kafka.properties"
        self._extra_properties = dict(properties or {})
        self._lock = FileLock(self.directory / "kafka.lock", thread_local=False)
        self._child: Child | None = None

    @property
    def bootstrap_servers(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def pid(self) -> int | None:
        """The Java process's id, or None when it is not running."""
        return self._child.pid if self._child and self._child.wait(0) is None else None

    def start(self) -> Self:
        """Return once clients can connect. The first start on a machine downloads Kafka."""
        if self.pid is not None:
            return self
        if os.name != "posix":
            raise BrokerUnavailableError("the embedded Kafka needs Linux or macOS: use WSL")
        self.kill()
        try:
            self._prepare_directory()
            jars = os.pathsep.join(map(str, self._class_path()))
            java = [str(find_java()), *_JAVA_OPTIONS, "-cp", jars]
            if not (self._data / "meta.properties").exists():
                self._format(java)
            self._serve(java)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        """Shut down cleanly."""
        try:
            if self._child:
                self._child.stop(_STOP_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        """End at once, as in a crash."""
        if self._child:
            self._child.kill()
            self._child = None
        self._lock.release()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _prepare_directory(self) -> None:
        if "," in str(self.directory):
            raise StreamnbError(
                f"Kafka cannot keep data in {self.directory}, whose path has a comma: "
                "choose another directory"
            )
        properties = server_properties(self._data, self.port, free_port(), self._extra_properties)
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
            _require_port(self.port)
            self._properties_file.touch(mode=0o600)  # extra properties may hold passwords
            self._properties_file.write_text(render(properties))
            if self.log.exists():
                self.log.replace(self.directory / "kafka.previous.log")
        except Timeout:
            raise StreamnbError(
                f"another broker is using {self.directory}: stop it, or choose another directory"
            ) from None
        except OSError as error:
            raise StreamnbError(
                f"cannot write to {self.directory} ({error.strerror}): choose another directory"
            ) from error

    def _class_path(self) -> list[Path]:
        return class_path()

    def _format_options(self) -> list[str]:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        return [f"--cluster-id={cluster_id}"]

    def _format(self, java: list[str]) -> None:
        command = [*java, "kafka.tools.StorageTool", "format", *self._format_options()]
        command.append(f"--config={self._properties_file}")
        self._child = Child(command, self.log)
        if self._child.wait(_START_SECONDS) != 0:
            raise self._failure("could not format its directory")
        self._child.kill()

    def _serve(self, java: list[str]) -> None:
        self._child = Child([*java, "kafka.Kafka", self._properties_file], self.log)
        deadline = time.monotonic() + _START_SECONDS
        while _READY_LINE not in self._logged():
            if self._child.wait(0.05) is not None:
                raise self._failure("stopped while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {_START_SECONDS} s")

    def _logged(self) -> str:
        return self.log.read_text(errors="replace")

    def _failure(self, what: str) -> StreamnbError:
        causes = re.findall(r"(?:Exception|Error): (.+)", self._logged())
        cause = f" ({causes[-1].strip()})" if causes else ""
        return StreamnbError(f"Kafka {what}{cause}: see {self.log}")


def _require_port(port: int) -> None:
    try:
        check_port(port)
    except OSError as error:
        raise StreamnbError(
            f"cannot listen on {LOOPBACK}:{port} ({os.strerror(error.errno or 0)}): "
            "stop what is using that port, or choose another"
        ) from error
