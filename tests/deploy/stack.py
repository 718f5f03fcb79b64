"""The Compose stack's programs outside Docker. Only addresses, paths and intervals are changed."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from unittest import mock
from urllib.parse import urlencode

import yaml

from streamnb.broker import server
from streamnb.broker.ports import free_port
from tests.deploy.programs import DEPLOY, DOCKERFILE, compose_services, find
from tests.support.kafka import start_broker


def get(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionError:
        return None, ""
    finally:
        connection.close()


class Stack(ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.volume = directory / "volume"
        self.volume.mkdir()
        self.services = compose_services("demo", "serve", "teach")
        self.worker_ports = [free_port(), free_port()]
        self.teacher_port = free_port()
        self._prometheus_port = free_port()
        self._kafka_ports = {}
        self._servers = []

    def start_kafka(self):
        properties = {
            variable.removeprefix("KAFKA_").lower().replace("_", "."): self.on_loopback(value)
            for variable, value in self.services["kafka"]["environment"].items()
        }
        properties["log.dirs"] = str(self.directory / "kafka/kafka-data")
        # In place of the embedded broker's own properties, as the image drops its defaults too.
        with mock.patch.object(server, "server_properties", return_value=properties):
            self.callback(start_broker(self.directory / "kafka").kill)

    def start_worker(self, port):
        service = self.services["streamnb"]
        paths = {
            "/usr/local/lib/streamnb/replica.py": DEPLOY / "replica.py",
            service["volumes"][0]["target"]: self.volume,
        }
        command = [paths.get(part, part) for part in service["entrypoint"] + service["command"]]
        self._servers.append(self._spawn(f"worker-{port}", command, self.worker_environment(port)))

    def start_serve(self, token):
        """Returns its port and its environment."""
        port, service = free_port(), self.services["serve"]
        service["environment"]["STREAMNB_HTTP_TOKEN"] = token
        here = {"STREAMNB_HTTP_HOST": "127.0.0.1", "STREAMNB_HTTP_PORT": str(port)}
        environment = self.worker_environment(port, "serve") | here
        self._servers.append(self._spawn("serve", ["streamnb", *service["command"]], environment))
        self.wait_for("serve", lambda: get(port, "/readyz")[0] == 200)
        return port, environment

    def start_teacher(self, url, model):
        service = self.services["streamnb-teach"]
        service["environment"] = {key: x for key, x in service["environment"].items() if x}
        environment = self.worker_environment(self.teacher_port, "streamnb-teach")
        environment |= {"STREAMNB_LLM_URL": url, "STREAMNB_LLM_MODEL": model}
        self._servers.append(self._spawn("teach", ["streamnb", *service["command"]], environment))

    def worker_environment(self, port, service="streamnb"):
        settings = dict(re.findall(r"(STREAMNB_\w+)=([^$\s]\S*)", DOCKERFILE))
        for variable, value in self.services[service]["environment"].items():
            settings[variable] = self.on_loopback(value)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        here = {"STREAMNB_METRICS_HOST": "127.0.0.1", "STREAMNB_METRICS_PORT": str(port)}
        return os.environ | settings | here | {"PATH": path}

    def start_prometheus(self):
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / file) for file in config["rule_files"]]
        [job] = config["scrape_configs"]
        del job["dns_sd_configs"]
        ports = *self.worker_ports, self.teacher_port
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
        (self.directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        command = [
            find("prometheus"),
            f"--config.file={self.directory / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.directory / 'prometheus'}",
            f"--web.listen-address=127.0.0.1:{self._prometheus_port}",
        ]
        self._servers.append(self._spawn("prometheus", command))
        self.wait_for("Prometheus", lambda: get(self._prometheus_port, "/-/ready")[0] == 200)

    def send_traffic(self, seconds):
        arguments = [self.on_loopback(part) for part in self.services["traffic"]["command"]]
        arguments[arguments.index("--duration") + 1] = str(seconds)
        arguments.remove("--forever")
        traffic = self._spawn("traffic", [sys.executable, "-m", "streamnb", *arguments])
        assert traffic.wait(120) == 0, self._logs()

    def api(self, path, **parameters):
        status, body = get(self._prometheus_port, f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, f"{parameters}: {body}"
        return json.loads(body)["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.api("query", query=query)["result"]]

    def wait_for(self, what, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert all(process.poll() is None for process in self._servers), self._logs()
            assert time.monotonic() < deadline, f"waited in vain for {what}\n{self._logs()}"
            time.sleep(0.2)

    def on_loopback(self, text):
        def move(address):
            return f"127.0.0.1:{self._kafka_ports.setdefault(address[1], free_port())}"

        return re.sub(r"[a-z0-9.]*:(\d{4,5})\b", move, text)

    def _spawn(self, name, command, environment=None):
        with (self.directory / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command, env=environment, cwd=self.directory, stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _logs(self):
        logs = sorted(self.directory.glob("*.log"))
        return "\n".join(f"--- {log.name}\n{log.read_text()[-2000:]}" for log in logs)
