"""`streamnb diagnose`: what changed lately, in the messages and in the labels."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

import click
import msgspec

from streamnb.admin.history import History
from streamnb.cli.options import Duration, with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import UTF8_TEXT, count, progress, say, say_json, say_table, warn
from streamnb.durations import format_duration, milliseconds
from streamnb.service.settings import Settings

if TYPE_CHECKING:
    from streamnb.engine.quality.diagnosis import Diagnosis, Source, Tenant

_SHOWN = 10
_OF_LABELS = ">labels", ">before", ">disagreement", ">before"


@click.command()
@click.option(
    "--since",
    type=Duration(),
    default="1h",
    show_default=True,
    help="How far back to look. It is compared with the same time before it.",
)
@click.option("--output", "output_name", type=UTF8_TEXT, help="The output, if it is not the first.")
@click.option("--tenant", type=UTF8_TEXT, help="Only this tenant's messages.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
@with_settings("name", "kafka")
def command(
    settings: Settings, since: timedelta, output_name: str | None, tenant: str | None, as_json: bool
) -> None:
    """Show what changed: words, classes, confusions, sources and tenants.

    It reads Kafka, and needs no running worker.
    """
    from streamnb.admin.diagnosis import diagnose
    from streamnb.engine.quality.diagnosis import Diagnoser

    now = round(time.time() * 1000)
    with connected(settings) as transport, progress("Reading messages and labels"):
        output = History(settings, transport).output_named(output_name) if output_name else ""
        diagnoser = Diagnoser(now - milliseconds(since), now, output, tenant)
        found = diagnose(settings, transport, diagnoser)
    if not found.messages and not found.labels:
        other = "check --tenant" if tenant else "with tags alone give --output"
        period = format_duration(since)
        warn(f"no message or label is from the last {period}; lengthen --since, or {other}")
    if as_json:
        say_json(msgspec.json.encode(found))
    else:
        _print(found, format_duration(since))


def _print(found: Diagnosis, period: str) -> None:
    say(
        f"The last {period} had {count(found.messages, 'message')} and"
        f" {count(found.labels, 'label')}. The {period} before had {found.messages_before:,} and"
        f" {found.labels_before:,}."
    )
    say(
        f"{found.unfamiliar:,} of the messages were unfamiliar, and"
        f" {found.unfamiliar_before:,} before."
    )
    _section(
        "New words",
        ("word", ">of messages", ">before"),
        [(each.word, _share(each.share), _share(each.share_before)) for each in found.new_words],
    )
    _section(
        "Words of the unfamiliar messages",
        ("word", ">of those messages", ">of all before"),
        [(w.word, _share(w.share), _share(w.share_before)) for w in found.unfamiliar_words],
    )
    _section(
        "Classes that moved most",
        ("class", ">of predictions", ">before"),
        [(c.label, _share(c.share), _share(c.share_before)) for c in found.class_shares],
    )
    _section(
        "Commonest confusions",
        ("true class", "mistaken for", ">times", ">before"),
        [(c.label, c.predicted, f"{c.times:,}", f"{c.times_before:,}") for c in found.confusions],
    )
    _section(
        "Sources, those that most clearly disagree with the model first",
        ("source", "in the metrics", *_OF_LABELS),
        [(s.source or "(none given)", s.digest or "-", *_of_labels(s)) for s in found.sources],
    )
    if found.tenants:
        _section(
            "Tenants, those that the model most clearly serves worst first",
            ("tenant", *_OF_LABELS),
            [(each.tenant, *_of_labels(each)) for each in found.tenants],
        )


def _of_labels(each: Source | Tenant) -> tuple[str, ...]:
    counts = f"{each.labels:,}", f"{each.labels_before:,}"
    return *counts, _share(each.disagreement), _share(each.disagreement_before)


def _section(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    say()
    say(title if rows else f"{title.partition(',')[0]}: none")
    if rows:
        say_table(headings, rows[:_SHOWN])
    if len(rows) > _SHOWN:
        say(f"--json has {len(rows) - _SHOWN:,} more.")


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
