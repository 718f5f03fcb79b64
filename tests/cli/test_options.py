import re
from datetime import timedelta
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from streamnb.cli.main import COMMANDS, cli
from streamnb.cli.options import SETTINGS, shown_default, with_settings
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings

GROUPS = {setting.metadata["group"] for setting in SETTINGS.values()}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments, toml=None, groups=GROUPS, **variables):
    given = []

    @click.command()
    @with_settings(*groups)
    def command(settings):
        given.append(settings)

    if toml is not None:
        Path("streamnb.toml").write_bytes(toml if isinstance(toml, bytes) else toml.encode())
    result = CliRunner().invoke(
        command, arguments, env=variables, standalone_mode=False, catch_exceptions=False
    )
    return given[0], result.stderr


def read(*arguments, **keywords):
    return invoke(*arguments, **keywords)[0]


def test_flags_beat_variables_which_beat_the_file():
    toml = 'name = "file"\nalpha = 2\nmetrics-port = 1'
    settings = read("--name", "flag", toml=toml, STREAMNB_NAME="variable", STREAMNB_ALPHA="3")
    assert (settings.name, settings.alpha, settings.metrics_port) == ("flag", 3.0, 1)


def test_only_model_settings_that_were_given_are_choices():
    assert read().model_choices == {}
    settings = read("--alpha", "0", "--no-fade-on-drift", "--half-life", "0")
    assert settings.model_choices == {"alpha": 0.0, "fade_on_drift": False, "half_life": None}


def test_every_kind_of_value_reads_the_same_from_each_source():
    flags = read(
        *("--text-field", "mail subject", "--text-field", "body", "--feedback-window", "90m"),
        *("--skip-lost-input", "--security-protocol", "ssl", "--client-option", "linger.ms=5"),
        *("--bootstrap-servers", "a:1,b:2"),
    )
    variables = read(
        STREAMNB_TEXT_FIELD="mail subject, body",
        STREAMNB_FEEDBACK_WINDOW="1.5h",
        STREAMNB_SKIP_LOST_INPUT="true",
        STREAMNB_SECURITY_PROTOCOL="SSL",
        STREAMNB_CLIENT_OPTION="linger.ms=5",
        STREAMNB_BOOTSTRAP_SERVERS="a:1,b:2",
    )
    # As Notepad saves it.
    file = read(
        toml='\ufefftext_field = ["mail subject", "body"]\r\nFeedback-Window = "5400s"\r\n'
        'skip_lost_input = true\r\nsecurity_protocol = "Ssl"\r\n'
        'bootstrap_servers = ["a:1", "b:2"]\r\n[client_option]\r\nlinger.ms = 5\r\n'
    )
    assert flags == variables == file
    assert flags.text_field == ("mail subject", "body")
    assert flags.feedback_window == timedelta(minutes=90)
    assert flags.connection.client_options == {"linger.ms": "5"}


@pytest.mark.parametrize(
    ("arguments", "toml", "says"),
    [
        (["--alpha", "-1"], None, "--alpha"),
        (["--alpha", "nan"], None, "not a number"),
        (["--feedback-window", "7"], None, "like 30s, 10m or 7d"),
        (["--feedback-window", "0s"], None, "above zero"),
        (["--feedback-window", "999999999d"], None, "100 years"),
        (["--name", "a b"], None, "cannot name a Kafka topic"),
        (["--predictions-topic", "streamnb.messages"], None, "two roles"),
        (["--assume-right-after", "8d"], None, "shorter than --feedback-window"),
        (["--client-option", "acks"], None, "KEY=VALUE"),
        (["--text-field", ""], None, "empty"),
        (["--client", "sarama"], None, "'kafka-python', 'confluent'"),
        ([], 'security_protocol = "TLS"', "--security-protocol"),
        ([], 'sasl_mechanism = "MD5"', "--sasl-mechanism"),
        ([], "alhpa = 1", "did you mean alpha"),
        ([], "alpha = ", "write it as TOML"),
        ([], "alpha = [1, 2]", "one value"),
        ([], "alpha = 1\nAlpha = 2", "twice"),
        ([], "metrics_port = 1.5", "--metrics-port"),
        ([], "[name]\nx = 1", "nested"),
        ([], 'name = "é"'.encode("cp1252"), "UTF-8"),
    ],
)
def test_a_wrong_setting_is_named(arguments, toml, says):
    with pytest.raises((StreamnbError, click.UsageError)) as raised:
        read(*arguments, toml=toml)
    error = raised.value
    assert says in (error.format_message() if isinstance(error, click.UsageError) else str(error))


def test_a_misspelt_variable_is_pointed_out_and_a_strangers_is_not():
    _, warnings = invoke(STREAMNB_BOOTSTRAP_SERVER="a:1", STREAMNB_SERVICE_HOST="10.0.0.1")
    assert warnings.count("Warning") == 1
    assert "did you mean STREAMNB_BOOTSTRAP_SERVERS?" in warnings


def test_a_command_takes_the_common_flags_and_refuses_others_that_it_would_ignore():
    assert read("--state-dir", "s", toml="alpha = 2", groups=["name"]).directory == Path("s")
    with pytest.raises(click.NoSuchOption):
        read("--alpha", "2", groups=["name"])


def test_a_flag_that_is_accepted_but_does_nothing_is_reported(streamnb):
    Path("streamnb.toml").write_text("partitions = 3")
    assert streamnb("label", "m1", "billing").err == ""
    result = streamnb("label", "m1", "billing", "--state-dir", "s")
    assert result.status == 0
    assert result.err.endswith("`streamnb label` has no use for --state-dir\n")
    assert streamnb("label", "m1", "billing", "--predictions-topic", "p").status == 2


def test_help_has_the_common_flags_first_and_the_rest_by_job(streamnb):
    sections = re.split(r"^(\w.*):\n", streamnb("run", "-h").out, flags=re.MULTILINE)[1:]
    flags = {
        heading: re.findall(r"^  (?:-h, )?(--[a-z-]+)", body, re.MULTILINE)
        for heading, body in zip(sections[::2], sections[1::2], strict=True)
    }
    assert next(iter(flags.values())) == [
        *("--name", "--bootstrap-servers", "--messages-topic", "--feedback-topic"),
        *("--id-field", "--text-field", "--label-field", "--target-precision"),
        *("--state-dir", "--metrics-port", "--config", "--help"),
    ]
    assert "--sasl-password" in flags["Reaching Kafka"] and "--alpha" in flags["The model"]


def test_secrets_are_not_in_a_repr():
    settings = read(
        *("--sasl-password", "hunter2", "--ssl-key-password", "hunter2"),
        *("--client-option", "token=hunter2"),
    )
    assert settings.connection.sasl_password == "hunter2"
    assert "hunter2" not in repr(settings) + repr(settings.connection)


def test_the_settings_page_matches_the_code():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    rows = re.findall(r"^\| `--([a-z-]+)` \| (.*?) ?\| (.*?) \|$", page, re.MULTILINE)
    listed = {flag.replace("-", "_"): (default, text) for flag, default, text in rows}
    assert set(listed) == set(SETTINGS), "run scripts/settings_tables.py"
    for name, setting in SETTINGS.items():
        default, text = (cell.replace("`", "") for cell in listed[name])
        assert default == shown_default(setting)
        assert text.startswith(setting.metadata["help"])


def test_a_no_break_space_in_the_file_is_named(streamnb):
    path = Path(__file__).parents[1] / "cases/no-break-space.toml"
    error = streamnb("evaluate", "f.csv", "--config", path).err
    assert "line 1" in error and "U+00A0 NO-BREAK SPACE" in error


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("name = “票”", "LEFT DOUBLE QUOTATION MARK"),
        ('name = "a”', "RIGHT DOUBLE QUOTATION MARK"),
        ("name ＝ 'a'", "FULLWIDTH EQUALS SIGN"),
        ("\u200bname = 'a'", "ZERO WIDTH SPACE"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_other_pasted_characters_are_named(streamnb, line, name, encoding):
    Path("streamnb.toml").write_text(f"warm_up = 5\n{line}", encoding=encoding)
    assert name in streamnb("evaluate", "f.csv").err


def test_descriptions_keep_their_commas_from_each_source():
    wanted = {"billing": "Fees, and a = sign", "lost card": "Stolen"}
    given = ["billing=Fees, and a = sign", "lost card = Stolen"]
    for settings in (
        read("--describe", given[0], "--describe", given[1]),
        read(STREAMNB_DESCRIBE="\n".join(given) + "\n"),
        read(toml='[describe]\nbilling = "Fees, and a = sign"\n"lost card" = "Stolen"'),
    ):
        assert settings.engine.descriptions == wanted


@pytest.mark.parametrize("table", ["describe", "describe.priority"])
def test_a_setting_below_the_descriptions_is_not_taken_for_a_class(table):
    with pytest.raises(StreamnbError, match=r"llm_api_key.*move it above") as raised:
        read(toml=f'[{table}]\nlow = "Can wait"\nllm_api_key = "sk-secret"')
    assert "secret" not in str(raised.value)
    assert read(toml='describe = ["client=The app"]').descriptions == {"client": "The app"}


@pytest.mark.parametrize("given", [["billing"], ["=Fees"], ["billing= "], ["a=Fees", "a=Cards"]])
def test_a_description_needs_a_class_and_one_text(given):
    with pytest.raises(StreamnbError, match="--describe"):
        read(*(f"--describe={each}" for each in given))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_takes_its_part_of_settings_that_depend_on_each_other(name):
    shared = {
        "label_field": ("team", "priority"),
        "tags_field": ("tags",),
        "classes": ("billing,access", "priority:low,high", "tags:fee"),
        "decisions_topic": "desk.{label}",
        "target_precision": ("priority:0.9", "tags:fee=0.99"),
    }
    taken = {each.name for each in cli.get_command(None, name).params}
    settings = Settings(**{key: value for key, value in shared.items() if key in taken})
    assert settings.decision_topics in ([], ["desk.billing", "desk.access"])
    assert settings.decision_topics or name not in ("run", "check")
