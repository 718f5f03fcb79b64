"""Avro, Protobuf and the Schema Registry. Only this file is imported without the registry extra."""

from importlib.util import find_spec
from typing import Any, Protocol

from streamnb.errors import StreamnbError, needs_extra

_PACKAGES = (
    "fastavro",
    "google.protobuf",
    "grpc_tools",
    "confluent_kafka",
    "authlib",
    "cachetools",
    "jsonschema",
)


class Schema(Protocol):
    """A compiled schema. Values are such as JSON has, whatever the encoding."""

    def read(self, data: bytes) -> Any:
        """Raises `UnusableError`."""

    def write(self, value: Any) -> bytes:
        """Raises `ValueError` with the cause if the schema cannot hold the value."""


def require_extra(flag: str) -> None:
    if not all(map(_is_installed, _PACKAGES)):
        raise StreamnbError(needs_extra(flag, "registry"))


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:  # its parent is missing
        return False
