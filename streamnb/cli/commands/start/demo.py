"""`streamnb demo`: a broker, the service and traffic, in one command."""

import signal
from contextlib import ExitStack, suppress

import click
from click.core import ParameterSource

from streamnb.admin.history import History
from streamnb.cli.demo.tally import Tally
from streamnb.cli.demo.tickets import CHANGE
from streamnb.cli.demo.traffic import (
    FEEDBACK_DELAY,
    LABELLED_SHARE,
    Traffic,
    from_file,
    generated,
)
from streamnb.cli.files.reader import display_name
from streamnb.cli.files.source import Source, with_source
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected, open_sender, paced
from streamnb.cli.terminal import count, say
from streamnb.durations import parse_duration
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# By this, a later run knows what an earlier one taught.
_ID_PREFIX = "demo-"


def _seconds(context: click.Context, _: click.Parameter, text: str) -> float:
    for spelling in (text, f"{text}s"):
        with suppress(ValueError, OverflowError):
            return parse_duration(spelling).total_seconds()
    raise click.BadParameter("give seconds above zero, or a duration like 10m.")


@click.command()
@click.option("--data", "file", metavar="FILE", help="Play this labelled file instead.")
@click.option(
    "--duration",
    default="60",
    callback=_seconds,
    show_default=True,
    metavar="SECONDS",
    help="How long the traffic lasts.",
)
@click.option(
    "--traffic-only",
    is_flag=True,
    help="Start nothing: send the traffic to the service at --bootstrap-servers, which must have"
    " learnt nothing else.",
)
@click.option(
    "--forever",
    is_flag=True,
    help="With --traffic-only, go on until stopped. The concept changes twice in each --duration.",
)
@with_settings("name", "kafka", "topics", "fields")
@with_source
def command(
    settings: Settings, file: Source | None, duration: float, traffic_only: bool, forever: bool
) -> None:
    """Watch the service learn, drift and recover.

    Starts Apache Kafka, the service and the labelling page on free ports, sends them generated
    support tickets in English and Chinese, and cleans up. It stays up while its page is open.
    Ctrl-C ends it early.
    """
    given_in = click.get_current_context().get_parameter_source("bootstrap_servers")
    if traffic_only and given_in is ParameterSource.DEFAULT:
        raise click.UsageError("--traffic-only needs --bootstrap-servers.")
    if not traffic_only and given_in is ParameterSource.COMMANDLINE:
        raise click.UsageError("The demo starts its own broker; to use yours, add --traffic-only.")
    if forever and (file or not traffic_only):
        raise click.UsageError("--forever needs --traffic-only, and generated data.")
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    traffic = _traffic(file, duration, forever)
    if traffic_only:
        _send_only(settings, traffic)
        return

    from streamnb.cli.demo.play import play, stay_for_the_page
    from streamnb.cli.demo.stage import open_stage
    from streamnb.cli.demo.view import print_summary

    tally = Tally()
    with suppress(KeyboardInterrupt), open_stage(settings) as stage:
        play(stage, traffic, tally)
        stay_for_the_page(stage, with_tickets=not file)
    print_summary(tally)
    if not file:
        say("The data was generated. To try your own: streamnb demo --data FILE")


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cut the clean-up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _traffic(file: Source | None, duration: float, forever: bool) -> Traffic:
    if file is None:
        say("The data is generated: support tickets in English and Chinese, routed to four teams.")
        say(f"{LABELLED_SHARE:.0%} of them get a label, {FEEDBACK_DELAY} messages late.")
        return generated(duration, forever=forever)
    rows, total = file.checked_rows(need_labels=True)
    traffic = from_file(rows, total, duration)
    part = "" if traffic.total == total else f"the first {traffic.total:,} rows of "
    say(f"Playing {part}{display_name(file.path)}, each label {FEEDBACK_DELAY} messages late.")
    return traffic


def _send_only(settings: Settings, traffic: Traffic) -> None:
    topics, sent = (settings.topics.messages, settings.topics.feedback), 0
    with connected(settings) as transport, ExitStack() as resources:
        _require_nothing_else_learnt(settings, transport)
        sender = resources.enter_context(open_sender(transport, settings, *topics))
        say(f"Sending {traffic.rate:.0f} messages a second to {topics[0]}.")
        with suppress(KeyboardInterrupt):
            for row, labelled in paced(traffic.with_feedback(), traffic.rate):
                if traffic.changes_before(row):
                    say(f"Message {sent:,}: the concept changes; {CHANGE}.")
                row = row if row.id.startswith(_ID_PREFIX) else row._replace(id=_ID_PREFIX + row.id)
                sender.message(row if labelled else row._replace(label=None), FEEDBACK_DELAY)
                sent += 1
                if sent % round(traffic.rate + 1) == 0:
                    sender.flush()  # so that a lost broker is noticed
        sender.finish()
    say(f"Sent {count(sent, 'message')} and {count(sender.labels, 'label')}.")


def _require_nothing_else_learnt(settings: Settings, transport: Transport) -> None:
    if transport.describe(settings.topics.lessons) is None:
        return
    if any(not each.id.startswith(_ID_PREFIX) for each in History(settings, transport).lessons()):
        raise StreamnbError(
            f"{settings.name} has learnt labels that are not the demo's, and the demo would spoil"
            " its model; run a service under another --name for it"
        )
