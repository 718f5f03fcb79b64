"""The outside programs that read the files under deploy/."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.support.kafka import unavailable

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()

_PACKAGES = {
    "prometheus": "Debian's prometheus",
    "promtool": "Debian's prometheus",
    "docker-compose": "conda-forge's docker-compose",
    "kustomize": "conda-forge's kustomize",
}


def find(program):
    return shutil.which(program) or unavailable(f"no {program}: install {_PACKAGES[program]}")


def run(program, *arguments, stdin=None):
    result = subprocess.run(
        [find(program), *arguments], input=stdin, capture_output=True, text=True, cwd=ROOT
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose_services(*profiles):
    """The services as Compose itself reads them, which also validates the file."""
    options = [f"--profile={profile}" for profile in profiles]
    return json.loads(run("docker-compose", *options, "config", "--format=json"))["services"]
