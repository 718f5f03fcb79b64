"""Gives a command its settings: from flags, then STREAMNB_* variables, then a TOML file."""

import difflib
import functools
import math
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import Field
from datetime import timedelta
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click
import webencodings
from click.core import ParameterSource

from streamnb.cli.help import FIRST_SETTINGS, HEADINGS, group_of, show_help
from streamnb.durations import format_duration, parse_duration
from streamnb.errors import StreamnbError
from streamnb.service.settings import SETTINGS, Settings
from streamnb.service.settings.base import flag_of

# The groups that `run` takes besides its state directory, and so those that `check` tries.
WORKER_GROUPS = tuple(group for group in HEADINGS if group not in ("state", "http", "teacher"))
# Scripts pass this to every command alike, so a command that has no use for it only warns.
_ALWAYS_ACCEPTED = "state_dir"
# With any of these, one topic may be both inputs. So they go wherever the topics' names do.
_WITH_TOPICS = {"envelope", "message_filter", "feedback_filter"}
# Settings whose values are KEY=VALUE, and which may therefore be a table in the file.
# Each has the sign that joins the keys of a table within the table.
_TABLES = {"client_option": ".", "describe": ":"}
_DEFAULT_FILE = Path("streamnb.toml")

Command = Callable[..., None]


class Duration(click.ParamType[timedelta]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if isinstance(value, timedelta) else parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class _Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):  # it passes every range check
            self.fail("nan is not a number", param, ctx)
        return number


class _Choice(click.Choice[str]):
    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join(self.choices)  # as written, not folded to lower case


class _Repeatable(click.types.StringParamType):
    def __init__(self, separator: str) -> None:
        self._separator = separator

    def split_envvar_value(self, rv: str) -> list[str]:
        # Click splits on spaces, which column names may hold.
        return [part.strip() for part in rv.strip().split(self._separator)]


def with_settings(
    *groups: str, hidden: tuple[str, ...] = (), without: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Add the flags of these groups, and pass the command a `settings` argument.

    The `hidden` flags work too, and are left out of the command's help. Those in `without` are
    left out altogether. Both name groups, or single settings.
    """
    shown = _named(groups) - _named(without)
    used = (
        shown | (_named(hidden) - _named(without)) | (_WITH_TOPICS if "topics" in groups else set())
    )
    if "classes" not in used:  # its name may need the classes, and only workers write to it
        used.discard("decisions_topic")
    by_heading = sorted(SETTINGS, key=lambda name: list(HEADINGS).index(group_of(name)))
    in_order = dict.fromkeys([*FIRST_SETTINGS, *by_heading])
    accepted = [name for name in in_order if name in used or name == _ALWAYS_ACCEPTED]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            _warn_of_misspelt_variables()
            settings = Settings(**{name: arguments.pop(name) for name in accepted})
            command(settings=settings, **arguments)
            if _ALWAYS_ACCEPTED not in used:  # afterwards, so that an error stays one line
                _warn_if_given(_ALWAYS_ACCEPTED)

        click.help_option("-h", "--help", callback=show_help)(run)
        click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="STREAMNB_CONFIG",
            is_eager=True,
            expose_value=False,
            callback=_read_config,
            help=f"A TOML file of settings.  [default: {_DEFAULT_FILE}, if there is one]",
        )(run)
        for name in reversed(accepted):
            _option(SETTINGS[name], hidden=name not in shown)(run)
        return run

    return decorate


def _named(names: tuple[str, ...]) -> set[str]:
    return {name for name in SETTINGS if group_of(name) in names or name in names}


def shown_default(setting: Field[Any]) -> str:
    default = setting.metadata.get("shown", setting.default)
    if isinstance(default, timedelta):
        return format_duration(default)
    if isinstance(default, tuple):
        return ", ".join(default)
    return "" if default is None else "off" if default is False else str(default)


def _option(setting: Field[Any], hidden: bool) -> Callable[[Command], Command]:
    flag = flag_of(setting.name)
    kind = _value_type(setting)
    default = shown_default(setting)
    return click.option(
        f"{flag}/--no-{flag[2:]}" if kind is click.BOOL else flag,
        setting.name,
        type=kind,
        default=setting.default,
        multiple=isinstance(kind, _Repeatable),
        envvar=f"STREAMNB_{setting.name.upper()}",
        hidden=hidden,
        help=setting.metadata["help"] + (f"  [default: {default}]" if default else ""),
    )


def _value_type(setting: Field[Any]) -> click.ParamType[Any]:
    kind: Any = setting.type
    if get_origin(kind) in (Union, UnionType):
        kind = get_args(kind)[0]
    if get_origin(kind) is Literal:
        return _Choice(get_args(kind), case_sensitive=False)
    low, high = setting.metadata.get("min"), setting.metadata.get("max")
    types: dict[Any, click.ParamType[Any]] = {
        bool: click.BOOL,
        int: click.IntRange(low, high),
        float: _Number(low, high),
        str: click.STRING,
        timedelta: Duration(),
        Path: click.Path(file_okay=False, path_type=Path),
        tuple[str, ...]: _Repeatable(setting.metadata.get("separator", ",")),
    }
    return types[kind]


def _warn_if_given(name: str) -> None:
    # Only as a flag: variables and the TOML file are shared by all commands.
    context = click.get_current_context()
    if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
        click.echo(f"Warning: `{context.command_path}` has no use for {flag_of(name)}", err=True)


def _warn_of_misspelt_variables() -> None:
    # Not every unknown one: Kubernetes sets such variables for a service named streamnb.
    for variable in os.environ:
        name = variable.removeprefix("STREAMNB_").lower()
        is_ours = variable.startswith("STREAMNB_") and not name.startswith("test_")
        if is_ours and name not in SETTINGS:
            for meant in difflib.get_close_matches(name, SETTINGS, 1, cutoff=0.8):
                warning = f"Warning: {variable} is ignored; did you mean STREAMNB_{meant.upper()}?"
                click.echo(warning, err=True)


def _read_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None and not _DEFAULT_FILE.is_file():
        return
    path = path or _DEFAULT_FILE
    context.default_map = {}
    for key, value in _read_toml(path).items():
        name = _setting_named(key)
        if name not in SETTINGS:
            close = difflib.get_close_matches(name, SETTINGS, 1)
            remedy = f"did you mean {close[0]}?" if close else "see `streamnb run --help`"
            raise StreamnbError(f"{path} has an unknown setting, {key!r}; {remedy}")
        if name in context.default_map:
            raise StreamnbError(f"{path} sets {name} twice; keep one")
        if name == "describe" and isinstance(value, dict):
            _refuse_settings_among_classes(path, value)
        context.default_map[name] = _as_flag_value(path, name, value)


def _setting_named(key: str) -> str:
    return key.lower().replace("-", "_")


def _refuse_settings_among_classes(path: Path, table: dict[str, Any]) -> None:
    """A line that is added at the end of the file falls into its last table.

    There even `llm_api_key` would be a class, and go to the LLM as that class's description.
    """
    for key, value in table.items():
        if isinstance(value, dict):
            _refuse_settings_among_classes(path, value)
        elif _setting_named(key) in SETTINGS:
            raise StreamnbError(
                f"{path} has the setting {key} inside a [describe] table; move it above the tables."
                f' If it is a class, list the classes as describe = ["{key}=TEXT", ...]'
            )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = re.sub("\r\n?", "\n", webencodings.decode(path.read_bytes(), "utf-8", "strict")[0])
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem = f"{error}; {_pasted_character(text, str(error)) or 'write it as TOML'}"
    except (OSError, ValueError) as error:
        problem = f"{error}; save it as TOML, in UTF-8"
    raise StreamnbError(f"cannot read {path}: {problem}")


def _pasted_character(text: str, error: str) -> str | None:
    """Pasting from a page or a chat brings spaces, quotes and dashes that look like TOML's own."""
    place = re.search(r"at line (\d+), column (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip("\n").rpartition("\n")[2]
    # The character where the parser stopped is the likeliest, but a wrong quote stops it later.
    for character in (line[int(place[2]) - 1 :][:1] if place else "") + line:
        if not (character.isascii() or character.isalpha()):
            name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
            return f"that line has the character {name}, so type it again in plain characters"
    return None


def _as_flag_value(path: Path, name: str, value: object) -> str | list[str]:
    """As text, so that a TOML value meets the same checks as a flag."""
    if name in _TABLES and isinstance(value, dict):
        value = list(_pairs(value, _TABLES[name]))
    values = value if isinstance(value, list) else [value]
    repeatable = SETTINGS[name].type == tuple[str, ...]
    if any(isinstance(each, dict | list) for each in values):
        raise StreamnbError(f"{name} in {path} is nested; give it a plain value")
    if len(values) != 1 and not repeatable and name != "bootstrap_servers":
        raise StreamnbError(f"{name} in {path} is a list; give it one value")
    texts = [str(each) for each in values]
    return texts if repeatable else ",".join(texts)


def _pairs(table: dict[str, Any], sign: str, prefix: str = "") -> Iterator[str]:
    """TOML reads `linger.ms = 5` as a table within a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _pairs(value, sign, f"{prefix}{key}{sign}")
        else:
            yield f"{prefix}{key}={str(value).lower() if isinstance(value, bool) else value}"
