"""`streamnb inspect`: what the latest checkpoint has learnt."""

from typing import Any

import click
import msgspec

from streamnb.cli.options import with_settings
from streamnb.cli.terminal import UTF8_TEXT, count, say, say_json, say_table
from streamnb.service.settings import Settings


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--words",
    type=click.IntRange(1, 1000),
    default=8,
    show_default=True,
    metavar="N",
    help="Telling words to list for each class.",
)
@click.option("--output", "output_name", type=UTF8_TEXT, help="The output, if it is not the first.")
@with_settings("name", "state")
def command(settings: Settings, as_json: bool, words: int, output_name: str | None) -> None:
    """Show the latest checkpoint's classes and telling words."""
    from streamnb.admin.inspection import describe_model
    from streamnb.service.state.checkpoint_files import latest_checkpoint

    checkpoint = latest_checkpoint(settings.directory)
    header = checkpoint.header
    report = describe_model(header.name, checkpoint.restore(), header.time, words, output_name)
    if as_json:
        say_json(msgspec.json.encode(report))
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    examples: dict[str, int] = report["examples"]
    say(f"{report['name']}, model version {report['model_version']}")
    say(f"checkpoint  {report['checkpoint_time']}")
    say(f"settings    {describe_settings(report['settings'])}")
    outputs = report.get("outputs", {})
    if outputs:
        say(f"output      {report['output']}, of {', '.join(outputs)}")
    learnt = count(outputs.get(report.get("output"), sum(examples.values())), "message")
    whose = f" of {count(report['tenants'], 'tenant')}" if "tenants" in report else ""
    say(f"learnt      {learnt}{whose}")
    say(f"vocabulary  {count(report['vocabulary'], 'feature')}, {report['evictions']:,} evicted")
    say(f"drift       {count(report['drift_events'], 'event')}")
    if not examples:
        return
    rows = []
    for label in sorted(examples, key=lambda label: -examples[label]):
        words = report["telling_words"][label]
        telling = ", ".join(f"{each['word']} ({each['probability']:.2g})" for each in words)
        rows.append((label, f"{examples[label]:,}", f"{report['priors'][label]:.4f}", telling))
    say()
    say_table(("class", ">messages", ">prior", "most telling words (probability in class)"), rows)


def describe_settings(model_settings: dict[str, Any]) -> str:
    def spell(value: object) -> object:
        return "on" if value is True else "off" if value is False else value

    given = {name: value for name, value in model_settings.items() if value is not None}
    return ", ".join(f"{name.replace('_', '-')} {spell(value)}" for name, value in given.items())
