"""Imports point one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "streamnb"
LAYERS = [
    "cli",
    "web",
    "teacher",
    "admin",
    "service",
    "transport",
    "broker",
    "migrations",
    "engine",
    "storage",
    "model",
]
CLIENTS = {"kafka", "confluent_kafka"}
OUTSIDE_WORLD = CLIENTS | {"prometheus_client", "socket", "time", "threading", "logging"}


def imported(layer):
    """Each module that a layer imports, at any depth, with one file that imports it."""
    found = {}
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found |= {alias.name: path for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                found |= {f"{node.module}.{alias.name}": path for alias in node.names}
    assert found
    return found


def among(found, packages):
    return {m: p for m, p in found.items() if any(f"{m}.".startswith(f"{x}.") for x in packages)}


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_a_layer_imports_none_above_it(layer):
    above = [f"streamnb.{each}" for each in LAYERS[: LAYERS.index(layer)]]
    assert among(imported(layer), above) == {}


@pytest.mark.parametrize("layer", ["cli", "web", "teacher", "admin", "service"])
def test_only_the_transports_import_a_kafka_client(layer):
    assert among(imported(layer), CLIENTS) == {}


@pytest.mark.parametrize("layer", ["engine", "storage", "model"])
def test_the_core_has_no_clock_and_no_network(layer):
    assert among(imported(layer), OUTSIDE_WORLD) == {}
