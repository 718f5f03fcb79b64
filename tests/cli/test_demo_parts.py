import json
import re
from itertools import islice
from pathlib import Path

import pytest
from rich.console import Console

from streamnb.broker import Broker, BrokerUnavailableError
from streamnb.cli.demo.tally import Prediction, Tally
from streamnb.cli.demo.traffic import generated
from streamnb.cli.demo.view import picture
from streamnb.cli.files.row import Row


@pytest.fixture
def no_kafka(monkeypatch):
    def refuse(self):
        raise BrokerUnavailableError("cannot download Kafka")

    monkeypatch.setattr(Broker, "start", refuse)


@pytest.mark.usefixtures("no_kafka")
def test_with_no_kafka_it_says_so_and_still_drifts_and_recovers(streamnb):
    status, out, _ = streamnb("demo", "--duration", 1)
    assert status == 0 and "generated" in out
    assert out.count("in-memory transport instead of Kafka: cannot download Kafka") == 1
    assert "4,000 messages sent, 4,000 predictions received" in out
    before, lowest = map(float, re.search(r"fell from (\S+)% to (\S+)%", out).groups())
    assert lowest < 75 and before > 88 and float(re.search(r"(\S+)% at the end", out)[1]) > 88
    assert re.search(r"Drift reported by the service: by message 2,\d{3}\.", out)
    assert list(Path().iterdir()) == []


@pytest.mark.usefixtures("no_kafka")
def test_it_plays_a_users_file(streamnb):
    Path("f.csv").write_text("id,body,label\n1,a b,x\n1,c d,y\n2,e,\n")
    out = streamnb("demo", "--data", "f.csv", "--text-field", "body").out
    assert "3 messages sent, 3 predictions received, 2 labels" in out and "generated" not in out


def test_traffic_only_sends_both_languages_and_some_of_the_labels(streamnb, records):
    streamnb("demo", "--traffic-only", "--bootstrap-servers", "given:1", "--duration", 1)
    messages = [json.loads(each.value) for each in records("streamnb.messages")]
    labelled = {json.loads(each.value)["id"] for each in records("streamnb.feedback")}
    assert len(messages) == 4000 and 2600 < len(labelled) < 3000
    assert labelled < {each["id"] for each in messages}
    assert not any("label" in each for each in messages)
    assert 1000 < sum("。" in each["text"] for each in messages) < 2000
    assert records("streamnb.predictions") == []


def test_endless_traffic_keeps_changing_and_repeats_no_id_of_another_run():
    traffic = generated(10, forever=True)
    rows = list(islice(traffic.rows, 6001))
    assert [row.line for row in rows if traffic.changes_before(row)] == [2001, 4001, 6001]
    assert next(generated(10, forever=True).rows).id != rows[0].id


@pytest.mark.parametrize(
    "flags", [["--traffic-only"], ["--forever"], ["--bootstrap-servers=a:1"], ["--duration=0"]]
)
def test_flags_that_do_not_fit_are_refused(streamnb, flags):
    assert streamnb("demo", *flags).status == 2


@pytest.mark.parametrize("width", [20, 80])
def test_the_live_view_shows_text_as_text_and_fits_the_screen(width):
    tally = Tally()
    for number in range(30):
        tally.expect(Row(number, "m", "[/b]\x1b[2J\n" + "长" * 200, {}, "[red]"))
        tally.receive(Prediction("m", "[red]", 0.5))
    tally.drifts.append(30)
    console = Console(width=width, height=24, color_system=None)
    with console.capture() as captured:
        console.print(picture(tally, 30, console, "http://127.0.0.1:8464/"))
    screen = captured.get()
    assert "\x1b" not in screen and len(screen.splitlines()) <= 24
    assert width < 80 or (r"[/b]\x1b[2J\n长" in screen and "[red]" in screen)
