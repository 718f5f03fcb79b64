"""A registry's .proto texts as descriptors, made by Google's own compiler."""

import base64
import importlib
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from streamnb.errors import InputUnavailableError

ROOT = "registered-schema.proto"  # a registry names only the files that are imported

_TIMEOUT_SECONDS = 10
# Registries and descriptor files may leave these imports out, because every client has them.
_BUILT_IN = re.compile(r"(?:google/protobuf|google/type|confluent)(?:/\w+)+\.proto")
# Some clients register a descriptor in base64, and some registries give that back unchanged.
_BASE64 = re.compile(r"[A-Za-z0-9+/]++={0,2}")
# Confluent's registry writes a map as a message with this option, which protoc refuses to read.
# So it is compiled under an option that means nothing here, and is put back afterwards.
_MAP_ENTRY = re.compile(r"\boption\s++map_entry\b")
_MAP_ENTRY_STAND_IN = "option no_standard_descriptor_accessor"

Files = dict[str, FileDescriptorProto]


def compile_proto(text: str, imports: Mapping[str, str]) -> Files:
    """The schema under the name `ROOT`, and its imports. Raises `ValueError` with the cause."""
    files: Files = {}
    sources: dict[str, str] = {}
    for name, content in {**imports, ROOT: text}.items():
        if _BASE64.fullmatch(content):
            try:
                files[name] = FileDescriptorProto.FromString(base64.b64decode(content))
            except DecodeError as error:
                raise ValueError(str(error)) from None
            files[name].name = name
            _add_built_ins(files[name].dependency, files)
        else:
            sources[name] = _MAP_ENTRY.sub(_MAP_ENTRY_STAND_IN, content)
            _add_built_ins(_BUILT_IN.findall(content), files)
    for file in _run_protoc(sources, files) if sources else ():
        for message in _messages(file.message_type):
            _restore_maps(message)
        files[file.name] = file
    return files


def built_in(name: str) -> FileDescriptorProto | None:
    if not _BUILT_IN.fullmatch(name):
        return None
    package = "confluent_kafka.schema_registry." if name.startswith("confluent") else ""
    try:
        module = importlib.import_module(package + name[:-6].replace("/", ".") + "_pb2")
    except ImportError:
        return None
    file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    file.name = name
    return file


def _add_built_ins(names: Iterable[str], files: Files) -> None:
    for name in names:
        if name not in files and (file := built_in(name)):
            files[name] = file
            _add_built_ins(file.dependency, files)


def _run_protoc(sources: Mapping[str, str], given: Files) -> Iterable[FileDescriptorProto]:
    """In a process of its own, because it prints its errors, and no schema may crash a worker."""
    for name in sources:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise ValueError(f"its import {name} is not a relative path")
    command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--proto_path=sources"]
    command += ["--descriptor_set_in=given", "--descriptor_set_out=compiled"]
    command += [f"sources/{name}" for name in sources]
    try:
        with TemporaryDirectory(prefix="streamnb-") as folder:
            Path(folder, "given").write_bytes(
                FileDescriptorSet(file=given.values()).SerializeToString()
            )
            for name, content in sources.items():
                path = Path(folder, "sources", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode())
            done = subprocess.run(
                command, cwd=folder, capture_output=True, timeout=_TIMEOUT_SECONDS
            )
            if done.returncode:
                said = done.stderr.decode(errors="replace").splitlines()
                raise ValueError(" ".join(line for line in said if "warning:" not in line.lower()))
            return FileDescriptorSet.FromString(Path(folder, "compiled").read_bytes()).file
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", None) or f"it took over {_TIMEOUT_SECONDS} seconds"
        raise InputUnavailableError(
            f"cannot compile a Protobuf schema ({cause}); check that TMPDIR can be written to"
        ) from None


def _messages(messages: Iterable[DescriptorProto]) -> Iterator[DescriptorProto]:
    for message in messages:
        yield message
        yield from _messages(message.nested_type)


def _restore_maps(message: DescriptorProto) -> None:
    # A record names its type by its place in the text, where the entries that protoc makes for
    # `map<>` fields have none. So those go last.
    message.nested_type.sort(key=lambda nested: nested.options.map_entry)
    for nested in message.nested_type:
        if nested.options.no_standard_descriptor_accessor and nested.name.endswith("Entry"):
            nested.options.map_entry = True
