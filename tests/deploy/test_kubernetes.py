import re
import shutil
import tomllib

import kubernetes_validate
import pytest
import yaml

from streamnb.cli.options import SETTINGS
from tests.deploy.programs import DEPLOY, DOCKERFILE, ROOT, run


@pytest.fixture(scope="module")
def objects():
    built = yaml.safe_load_all(run("kustomize", "build", DEPLOY / "kubernetes"))
    return {each["kind"]: each for each in built}


def test_the_base_builds_into_objects_that_fit_the_kubernetes_schema(objects):
    assert set(objects) == {"ConfigMap", "Service", "StatefulSet"}
    for each in objects.values():
        kubernetes_validate.validate(each, "1.33", strict=True)


def test_the_config_map_holds_real_settings_and_no_secret(objects):
    for variable in objects["ConfigMap"]["data"]:
        assert not SETTINGS[variable.removeprefix("STREAMNB_").lower()].metadata.get("secret")


def test_the_pod_agrees_with_the_service_and_the_image(objects):
    template = objects["StatefulSet"]["spec"]["template"]
    [container] = template["spec"]["containers"]
    assert objects["Service"]["spec"]["selector"] == template["metadata"]["labels"]
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container["image"] == f"streamnb:{version}"

    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert f"STREAMNB_STATE_DIR={mounts['state']} " in DOCKERFILE
    assert f"STREAMNB_METRICS_PORT={container['ports'][0]['containerPort']}" in DOCKERFILE
    assert f"USER {template['spec']['securityContext']['runAsUser']}:" in DOCKERFILE


def test_the_serve_overlay_adds_a_pod_that_only_its_own_service_selects(objects):
    built = list(yaml.safe_load_all(run("kustomize", "build", DEPLOY / "kubernetes-serve")))
    added = {each["kind"]: each for each in built if each not in objects.values()}
    assert set(added) == {"Deployment", "Service"} and len(built) == len(objects) + 2
    for each in added.values():
        kubernetes_validate.validate(each, "1.33", strict=True)
    pod = added["Deployment"]["spec"]["template"]
    assert added["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert not objects["Service"]["spec"]["selector"].items() <= pod["metadata"]["labels"].items()

    workers = objects["StatefulSet"]["spec"]["template"]["spec"]
    [container], [worker] = pod["spec"]["containers"], workers["containers"]
    assert (container["image"], container["envFrom"]) == (worker["image"], worker["envFrom"])
    assert pod["spec"]["securityContext"] == workers["securityContext"]
    assert pod["spec"]["volumes"] == workers["volumes"]
    assert container["ports"][0]["containerPort"] == SETTINGS["http_port"].default
    variables = {each.pop("name"): each for each in container["env"]}
    assert {name.removeprefix("STREAMNB_").lower() for name in variables} <= set(SETTINGS)
    assert not variables["STREAMNB_HTTP_TOKEN"]["valueFrom"]["secretKeyRef"].get("optional")


def test_the_teach_component_adds_one_pod_with_the_workers_settings(tmp_path):
    shutil.copytree(DEPLOY, tmp_path, dirs_exist_ok=True)
    (tmp_path / "production").mkdir()
    overlay = "resources: [../kubernetes-serve]\ncomponents: [../kubernetes-teach]\n"
    (tmp_path / "production/kustomization.yaml").write_text(overlay)
    built = list(yaml.safe_load_all(run("kustomize", "build", tmp_path / "production")))
    added = {x["kind"]: x for x in built if x["metadata"]["name"] == "streamnb-teach"}
    for each in added.values():
        kubernetes_validate.validate(each, "1.33", strict=True)
    spec, [workers] = added["Deployment"]["spec"], [x for x in built if x["kind"] == "StatefulSet"]
    assert (spec["replicas"], spec["strategy"]["type"]) == (1, "Recreate")
    assert added["Service"]["spec"]["selector"] == spec["template"]["metadata"]["labels"]
    [container] = spec["template"]["spec"]["containers"]
    [worker] = workers["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["ports"]) == (worker["image"], worker["ports"])
    assert container["envFrom"] == [*worker["envFrom"], {"secretRef": {"name": "streamnb-llm"}}]


def test_the_overlay_in_the_manual_builds(tmp_path):
    [overlay] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.S)
    shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes")
    (tmp_path / "production").mkdir()
    (tmp_path / "production/kustomization.yaml").write_text(overlay)
    built = run("kustomize", "build", tmp_path / "production")
    assert "image: registry.example.com/streamnb:" in built
    assert "STREAMNB_NAME: tickets" in built
    assert {name.lower() for name in re.findall(r"STREAMNB_(\w+)", built)} <= set(SETTINGS)
