import io
import sys

from streamnb.cli.terminal import plain, progress, say, warn


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def test_text_in_any_script_is_left_as_it_is():
    text = "می‌خواهم 👩‍🔬 ภาษาไทย 退款　a\xa0b"
    assert plain(text) == text


def test_an_ascii_terminal_gets_escapes_instead_of_a_crash(monkeypatch):
    monkeypatch.setattr(sys, "stdout", Terminal(io.BytesIO(), encoding="ascii"))
    say("退")
    assert sys.stdout.buffer.getvalue() == b"\\u9000\n"


def test_a_note_under_a_progress_bar_stays_text(monkeypatch):
    terminal = Terminal(io.BytesIO(), encoding="utf-8")
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress("Working") as show:
        show(1, 2)
        warn("[/b] label")
    shown = terminal.buffer.getvalue()
    assert b"Note: [/b] label" in shown and b"50%" in shown
