"""`streamnb classes`: list, rename, merge and retire a model's classes."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import click
import msgspec

from streamnb.admin.history import History
from streamnb.admin.requests import relearn
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import UTF8_TEXT, count, progress, say, say_json, say_table
from streamnb.engine.log.lessons import names_in
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import Rename
from streamnb.engine.records.labels import class_key, trimmed
from streamnb.engine.records.values import MAX_LABEL_CHARACTERS
from streamnb.engine.state.renames import former_names, last_rename
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings

Former = dict[str, str | None]


class _News(NamedTuple):
    planned: str
    done: str


# One command and not a group, so that a setting means the same before and after the action.
@click.command()
@click.argument("action", nargs=-1, type=UTF8_TEXT, metavar="[rename OLD NEW | retire NAME]")
@click.option(
    "--undo", is_flag=True, help="Undo the last rename or merge, or bring a retired class back."
)
@click.option("--dry-run", is_flag=True, help="Show the classes as they would be, and stop.")
@click.option("--output", "output_name", type=UTF8_TEXT, help="The output, if it is not the first.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as one JSON object.")
@with_settings("name", "kafka")
def command(
    settings: Settings,
    action: tuple[str, ...],
    undo: bool,
    dry_run: bool,
    output_name: str | None,
    as_json: bool,
) -> None:
    """List the classes, or rename or retire one.

    Renaming to a class that exists merges the two, and later labels with the old name follow.
    Retiring forgets a class's messages, and later labels of it are dead-lettered.
    """
    verb, *names = action or ("list",)
    forms = {("rename", 2), ("retire", 1)} | ({("rename", 0)} if undo else set())
    if action and (verb, len(names)) not in forms:
        raise click.UsageError(
            "Write `classes`, `classes rename OLD NEW` or `classes retire NAME`."
        )
    if as_json if action else undo or dry_run:
        raise click.UsageError("--undo and --dry-run go with rename or retire, and --json without.")
    with connected(settings) as transport:
        with progress("Reading the lessons"):
            history = History(settings, transport)
            output = history.output_named(output_name)
            sizes = _sizes(history, output)
        former = former_names(history.spec.renames, output)
        if not action:
            _print(sizes, former, as_json)
            return
        if verb == "rename" and undo:
            request, news = _undo_rename(names, history, output)
        elif verb == "rename":
            request, news = _rename(names[0], names[1], sizes, output)
        else:
            request, news = (
                _reinstate(names[0], former, output) if undo else _retire(names[0], sizes, output)
            )
        if dry_run:
            with progress("Replaying"):
                sizes = _sizes(history, output, request)
            _print(sizes, {}, as_json=False)
            say(f"Would {news.planned}. Nothing was changed.")
            return
        with progress("Relearning") as show:
            spec = relearn(settings, transport, request, show)
    say(f"{news.done}. The model version is {spec.version}.")


def _sizes(history: History, output: str, after: Request | None = None) -> Counter[str]:
    states = (outputs[output] for _, outputs in history.standing_labels(after) if output in outputs)
    return Counter(name for state in states for name in names_in(state.label))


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


def _rename(old: str, new: str, sizes: Counter[str], output: str) -> tuple[Request, _News]:
    old = _existing(old, sizes)
    new = _spelling(new, sizes.keys() - {old}) or trimmed(new)
    if not 0 < len(new) <= MAX_LABEL_CHARACTERS:
        raise click.UsageError(f"A class's name has 1 to {MAX_LABEL_CHARACTERS} characters.")
    if new == old:
        raise click.UsageError(f"The class is already named {new}.")
    messages = count(sizes[old], "message")
    news = _News(f"rename {old} to {new}", f"Renamed {old} to {new}")
    if new in sizes:
        news = _News(
            f"merge {old} ({messages}) into {new}", f"Merged {old} ({messages}) into {new}"
        )
    return Request(rename=Rename(old, new, output=output)), news


def _undo_rename(names: list[str], history: History, output: str) -> tuple[Request, _News]:
    if (last := last_rename(history.spec.renames_of(output))) is None:
        raise StreamnbError("no class has been renamed or merged, so there is nothing to undo")
    what = f"the renaming of {last.old} to {last.new}"
    if names and not all(map(_spelling, names, ([last.old], [last.new or ""]))):
        raise StreamnbError(f"renames are undone from the last, which is {what}; undo that first")
    return history.undoing(last), _News(f"undo {what}", f"Undid {what}")


def _retire(name: str, sizes: Counter[str], output: str) -> tuple[Request, _News]:
    name = _existing(name, sizes)
    messages = count(sizes[name], "message")
    news = _News(
        f"retire {name}, and forget its {messages}", f"Retired {name}, and forgot its {messages}"
    )
    return Request(rename=Rename(name, None, output=output)), news


def _reinstate(name: str, former: Former, output: str) -> tuple[Request, _News]:
    retired = _spelling(name, [old for old, new in former.items() if new is None])
    if retired is None:
        raise StreamnbError(f"no retired class is named {name}; `streamnb classes` lists them")
    request = Request(reinstates=Rename(retired, None, output=output))
    return request, _News(f"bring back {retired}", f"Brought back {retired}")


def _existing(name: str, sizes: Counter[str]) -> str:
    if (found := _spelling(name, sizes)) is None:
        raise StreamnbError(f"no class is named {name}; `streamnb classes` lists them")
    return found


def _spelling(name: str, classes: Collection[str]) -> str | None:
    """The class that a label with this name would join."""
    for fold_case in (False, True):
        key = class_key(name, fold_case)
        if matches := [each for each in classes if class_key(each, fold_case) == key]:
            return name if name in matches else min(matches)
    return None
