"""`streamnb classes`: list, rename, merge and retire a model's classes."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import click
import msgspec

from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import UTF8_TEXT, count, progress, say, say_json, say_table
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import Rename
from streamnb.engine.records.labels import class_key, trimmed
from streamnb.engine.records.values import MAX_LABEL_CHARACTERS
from streamnb.engine.state.renames import former_names
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings

if TYPE_CHECKING:
    from collections.abc import Iterable

Former = dict[str, str | None]


# One command and not a group, so that a setting means the same before and after the action.
@click.command()
@click.argument("action", nargs=-1, type=UTF8_TEXT, metavar="[rename OLD NEW | retire NAME]")
@click.option("--undo", is_flag=True, help="With retire: bring the class and its labels back.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as one JSON object.")
@with_settings("name", "kafka", unused=("topics",))
def command(settings: Settings, action: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """List the classes, or rename or retire one.

    Renaming to a class that exists merges the two, and later labels with the old name follow.
    Retiring forgets a class's messages, and later labels of it are dead-lettered.
    """
    from streamnb.admin.history import History
    from streamnb.admin.requests import relearn

    verb, *names = action or ("list",)
    if action and (verb, len(names)) not in (("rename", 2), ("retire", 1)):
        raise click.UsageError(
            "Write `classes`, `classes rename OLD NEW` or `classes retire NAME`."
        )
    if (undo and verb != "retire") or (as_json and action):
        raise click.UsageError("--undo goes only with retire, and --json only with the list.")
    with connected(settings) as transport:
        with progress("Reading the lessons"):
            history = History(settings, transport)
            sizes = Counter(state.label or "" for _, state in history.standing_labels())
        former = former_names(history.spec.renames)
        if not action:
            _print(sizes, former, as_json)
            return
        if verb == "rename":
            request, news = _rename(names[0], names[1], sizes)
        else:
            request, news = _reinstate(names[0], former) if undo else _retire(names[0], sizes)
        with progress("Relearning") as show:
            spec = relearn(settings, transport, request, lambda share: show(share, 1))
    say(f"{news} The model version is {spec.version}.")


def _print(sizes: Counter[str], former: Former, as_json: bool) -> None:
    renamed = {old: new for old, new in former.items() if new is not None}
    retired = [old for old, new in former.items() if new is None]
    if as_json:
        listing = {"classes": dict(sizes.most_common()), "renamed": renamed, "retired": retired}
        say_json(msgspec.json.encode(listing))
        return
    if sizes:
        rows = (
            (label, f"{size:,}", ", ".join(old for old in renamed if renamed[old] == label))
            for label, size in sizes.most_common()
        )
        say_table(("class", ">messages", "formerly" if renamed else ""), rows)
    else:
        say("No class has a label yet.")
    if retired:
        say(f"Retired: {', '.join(retired)}")


def _rename(old: str, new: str, sizes: Counter[str]) -> tuple[Request, str]:
    old = _existing(old, sizes)
    new = _spelling(new, sizes.keys() - {old}) or trimmed(new)
    if not 0 < len(new) <= MAX_LABEL_CHARACTERS:
        raise click.UsageError(f"A class's name has 1 to {MAX_LABEL_CHARACTERS} characters.")
    if new == old:
        raise click.UsageError(f"The class is already named {new}.")
    messages = count(sizes[old], "message")
    news = f"Merged {old} ({messages}) into {new}." if new in sizes else f"Renamed {old} to {new}."
    return Request(rename=Rename(old, new)), news


def _retire(name: str, sizes: Counter[str]) -> tuple[Request, str]:
    name = _existing(name, sizes)
    news = f"Retired {name}, and forgot its {count(sizes[name], 'message')}."
    return Request(rename=Rename(name, None)), news


def _reinstate(name: str, former: Former) -> tuple[Request, str]:
    retired = _spelling(name, [old for old, new in former.items() if new is None])
    if retired is None:
        raise StreamnbError(f"no retired class is named {name}; `streamnb classes` lists them")
    return Request(reinstates=retired), f"Brought back {retired}."


def _existing(name: str, sizes: Counter[str]) -> str:
    if (found := _spelling(name, sizes)) is None:
        raise StreamnbError(f"no class is named {name}; `streamnb classes` lists them")
    return found


def _spelling(name: str, classes: Iterable[str]) -> str | None:
    """The class that a label with this name would join."""
    matches = [each for each in classes if class_key(each, False) == class_key(name, False)]
    return name if name in matches else min(matches, default=None)
