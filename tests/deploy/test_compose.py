"""docker-compose.yml and the Dockerfile, as far as they can be checked with no Docker engine."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from streamnb.broker.jars import PINNED
from streamnb.cli.options import SETTINGS
from tests.deploy.programs import DEPLOY, DOCKERFILE, ROOT, compose_services
from tests.support.kafka import QUICK_TIMEOUTS


@pytest.fixture(scope="module")
def services():
    return compose_services("*")


def test_up_starts_four_services_and_the_demo_profile_adds_traffic():
    assert set(compose_services()) == {"kafka", "streamnb", "prometheus", "grafana"}
    assert set(compose_services("demo")) - set(compose_services()) == {"traffic"}


def test_the_serve_profile_has_the_workers_settings_and_no_token_of_its_own(monkeypatch):
    services = compose_services("serve")
    assert set(services) - set(compose_services()) == {"serve"}
    environment, [port] = services["serve"]["environment"], services["serve"]["ports"]
    assert services["streamnb"]["environment"].items() <= environment.items()
    assert port["target"] == SETTINGS["http_port"].default
    assert environment["STREAMNB_METRICS_PORT"] == str(port["target"])
    assert environment.get("STREAMNB_HTTP_TOKEN") is None
    monkeypatch.setenv("STREAMNB_HTTP_TOKEN", "sesame")
    assert compose_services("serve")["serve"]["environment"]["STREAMNB_HTTP_TOKEN"] == "sesame"


def test_every_published_port_is_on_loopback(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}


def test_images_are_pinned_and_kafka_is_the_tested_version(services):
    images = [service["image"] for service in services.values() if "image" in service]
    for image in [*images, re.search(r"^FROM (\S+)", DOCKERFILE, re.M)[1]]:
        assert re.search(r":v?\d+\.\d+\.\d+", image)
    assert f"org.apache.kafka:kafka_2.13:{services['kafka']['image'].split(':')[1]}" in PINNED


def test_nothing_stops_the_service_from_scaling(services):
    service = services["streamnb"]
    assert "container_name" not in service
    assert not any(port.get("published") for port in service["ports"])
    [state] = service["volumes"]
    assert state["type"] == "volume"
    assert state["target"] in service["entrypoint"]


def test_containers_address_each_other_by_service_name(services):
    kafka = services["streamnb"]["environment"]["STREAMNB_BOOTSTRAP_SERVERS"]
    assert kafka.startswith("kafka:")
    assert f"://{kafka}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert services["tests"]["environment"]["STREAMNB_TEST_BOOTSTRAP_SERVERS"] == kafka
    assert kafka in services["traffic"]["command"]

    [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [lookup] = job["dns_sd_configs"]
    assert lookup["names"] == ["streamnb", "streamnb-teach"] and set(lookup["names"]) <= set(
        services
    )
    assert f"STREAMNB_METRICS_PORT={lookup['port']}" in DOCKERFILE

    [source] = yaml.safe_load((DEPLOY / "grafana/datasources.yml").read_text())["datasources"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"


def test_the_broker_allows_the_timeouts_that_the_suite_uses(services):
    environment = services["kafka"]["environment"]
    for key, value in QUICK_TIMEOUTS.items():
        assert environment["KAFKA_" + key.upper().replace(".", "_")] == str(value)


def test_grafana_opens_on_the_provisioned_dashboard(services):
    grafana = services["grafana"]
    mounted = {volume["target"]: Path(volume["source"]) for volume in grafana["volumes"]}
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert mounted[home] == DEPLOY / "grafana/dashboard.json"
    [provider] = yaml.safe_load((DEPLOY / "grafana/providers.yml").read_text())["providers"]
    assert Path(home).parent == Path(provider["options"]["path"])


def test_grafana_has_no_account_with_a_default_password(services):
    environment = services["grafana"]["environment"]
    assert environment["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert environment["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"


def test_a_downloaded_encoder_is_kept_on_the_volume_that_all_containers_share(services):
    cache = Path(re.search(r"^ENV HF_HOME=(\S+)", DOCKERFILE, re.M)[1])
    for name in ("streamnb", "serve"):
        [volume] = services[name]["volumes"]
        assert (volume["source"], volume["target"]) == ("state", str(cache.parent))


def test_the_build_step_puts_an_encoder_where_the_image_looks_for_it(tmp_path):
    _, *arguments = json.loads(re.search(r"^RUN (\[.*find_files.*)", DOCKERFILE, re.M)[1])
    named = re.search(r"STREAMNB_ENCODER=\$\{ENCODER:\+/home/streamnb/(\w+)\}", DOCKERFILE)[1]
    repository, commit = tmp_path / "hub/models--ours--tiny", "a" * 40
    (snapshot := repository / "snapshots" / commit).mkdir(parents=True)
    for file in ("tokenizer.json", "model.onnx"):
        (snapshot / file).touch()
    for encoder in ("", f"ours/tiny@{commit}"):
        given = {"ENCODER": encoder, "HF_HUB_CACHE": str(repository.parent), "HF_HUB_OFFLINE": "1"}
        subprocess.run(
            [sys.executable, *arguments], env=os.environ | given, cwd=tmp_path, check=True
        )
        assert (tmp_path / named / "model.onnx").exists() == bool(encoder)


def test_every_file_stage_and_setting_that_is_named_exists(services):
    for service in services.values():
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
        if "build" in service:
            assert f" AS {service['build']['target']}\n" in DOCKERFILE
    for sources in re.findall(r"^COPY (?:--\S+ )?(.+) \S+$", DOCKERFILE, re.M):
        assert all((ROOT / source).exists() for source in sources.split())
    text = DOCKERFILE + " ".join(
        services["serve"]["environment"] | services["streamnb-teach"]["environment"]
    )
    assert {name.lower() for name in re.findall(r"STREAMNB_(\w+)", text)} <= set(SETTINGS)


@pytest.mark.slow
def test_the_build_step_compiles_every_kernel_into_the_cache(tmp_path):
    _, *arguments = json.loads(re.search(r"^RUN (\[.*warm_up.*)", DOCKERFILE, re.M)[1])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, *arguments], env=environment, check=True)
    sources = "".join(path.read_text() for path in (ROOT / "streamnb/model").rglob("*.py"))
    assert len(list(tmp_path.rglob("*.nbi"))) == sources.count("\n@kernel") > 0


def test_a_restarted_replica_takes_up_the_directory_that_was_left(tmp_path):
    with ExitStack() as cleanup:

        def start():
            report = ["sh", "-c", 'echo "$STREAMNB_STATE_DIR"; exec cat']
            command = [sys.executable, DEPLOY / "replica.py", tmp_path, *report]
            replica = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            return cleanup.enter_context(replica)

        def directory(replica):
            return Path(replica.stdout.readline().decode().strip())

        replicas = {directory(replica): replica for replica in [start(), start(), start()]}
        assert set(replicas) == {tmp_path / number for number in "123"}
        replicas[tmp_path / "2"].kill()
        replicas[tmp_path / "2"].wait()
        assert directory(start()) == tmp_path / "2"
