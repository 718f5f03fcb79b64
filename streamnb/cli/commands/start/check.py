"""`streamnb check`: what these settings make of a cluster and its topics."""

import shlex

import click
import msgspec

from streamnb.admin.checking import Report, check
from streamnb.admin.checking.trial import Input
from streamnb.cli.options import WORKER_GROUPS, with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import count, say, say_json, say_table, shortened
from streamnb.engine.log.lessons import names_in
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings

_SHOWN_CHARACTERS, _SHOWN_CLASSES = 60, 10


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@with_settings("name", "kafka", "topics", "fields", "wire", hidden=WORKER_GROUPS)
def command(settings: Settings, as_json: bool) -> None:
    """Try the settings on your cluster, changing nothing.

    It shows what `streamnb run` would make of each input's latest records and, where it can,
    settings that would work better. It takes every flag of `run`, and exits 1 if the service
    could not do its job.
    """
    try:
        with connected(settings) as transport:
            report = check(settings, transport)
    except StreamnbError as error:
        if as_json:
            findings = [{"fatal": True, "message": str(error)}]
            say_json(msgspec.json.encode({"ok": False, "findings": findings, "suggested": []}))
        raise
    if as_json:
        say_json(_as_json(report))
    else:
        _show(report)
    if not report.is_fit:
        raise click.exceptions.Exit(1)


def _as_json(report: Report) -> bytes:
    trial = report.trial
    return msgspec.json.encode(
        {
            "ok": report.is_fit,
            "messages": trial.messages,
            "feedback": trial.feedback,
            "labels_joined": trial.joined,
            "labels_with_own_text": trial.with_own_text,
            "classes": trial.classes,
            "outputs": {name: each for name, each in trial.classes_by_output.items() if name},
            "unmatched": [{"setting": flag, "path": path} for flag, path in trial.unmatched],
            "findings": [{"fatal": x.is_fatal, "message": x.message} for x in report.findings],
            "suggested": report.suggested,
        }
    )


def _show(report: Report) -> None:
    trial = report.trial
    _show_input("Messages", trial.messages)
    _show_input("Feedback", trial.feedback)
    if labels := trial.feedback.used:
        own = f", and {trial.with_own_text:,} more have their own text" * bool(trial.with_own_text)
        say(f"Labels: {trial.joined:,} of {labels:,} join one of those messages{own}.")
    for output, classes in sorted(trial.classes_by_output.items()):
        title, more = f"Of {output}" if output else "Classes", len(classes) - _SHOWN_CLASSES
        say(f"{title}: {', '.join(classes[:_SHOWN_CLASSES])}" + f" and {more:,} more" * (more > 0))
    for finding in sorted(report.findings, key=lambda finding: not finding.is_fatal):
        say(f"{'Problem' if finding.is_fatal else 'Note'}: {finding.message}")
    if report.suggested:
        say(f"Try these settings: {shlex.join(report.suggested)}")
    if not report.is_fit:
        say("The service could not do its job with these settings.")
    elif trial.messages.used:
        say("The service can run with these settings.")
    else:
        say("The service can run, but there was no message to try the field settings on.")


def _show_input(title: str, found: Input) -> None:
    if not found.records:
        say(f"{title}: {found.topic} has no records to read.")
        return
    say(
        f"{title}: of the last {count(found.records, 'record')} of {found.topic}, {found.used:,}"
        f" would be used, {found.skipped:,} skipped and {found.unusable:,} dead-lettered."
    )
    has_tenants = any(example.tenant for example in found.examples)
    outputs = list({name: 0 for example in found.examples for name in example.outputs or ()})
    rows = []
    for example in found.examples:
        attributes = (f"{name}={value}" for name, value in (example.features or {}).items())
        answers = (", ".join(names_in((example.outputs or {}).get(name))) for name in outputs)
        cells = [example.id, *[example.tenant] * has_tenants, example.label, *answers]
        cells += [example.text, " ".join(attributes)]
        rows.append([shortened(cell or "", _SHOWN_CHARACTERS) for cell in cells])
    if rows:
        say_table(["id", *["tenant"] * has_tenants, "label", *outputs, "text", "features"], rows)
        say()
