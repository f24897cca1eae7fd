import io
import logging
import sys
import time

import pytest

from levan.runs import progress
from levan.runs.progress import show_progress, track


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name in ("TICK_SECONDS", "BAR_DELAY_SECONDS", "LOG_SECONDS"):
        monkeypatch.setattr(progress, name, 0.005)


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)


def test_library_use_is_silent(capsys):
    assert list(track(iter("abc"), "Letters")) == ["a", "b", "c"]
    assert capsys.readouterr() == ("", "")


def test_off_a_terminal_progress_is_logged(caplog):
    with caplog.at_level(logging.INFO), show_progress():
        for step in track(range(3), "Steps"):
            wait_for(lambda step=step: step < 2 or "Steps: 2 of 3" in caplog.text)
    assert "Steps: 2 of 3" in caplog.text


def test_a_repeated_loop_does_not_count_backwards(caplog):
    with caplog.at_level(logging.INFO), show_progress():
        for line in "Steps: 0 of 1", "Steps (2): 0 of 1":
            for _ in track(range(1), "Steps"):
                wait_for(lambda line=line: line in caplog.text)
    assert list(dict.fromkeys(caplog.messages)) == ["Steps: 0 of 1", "Steps (2): 0 of 1"]


def test_a_terminal_gets_nested_bars_and_a_pipe_keeps_its_results(monkeypatch, capsys):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with show_progress():
        for _ in track(range(1), "Outer [/b]"):
            for _ in track(range(1), "Inner"):
                wait_for(lambda: "Inner" in terminal.getvalue())
                print("result")
    assert "Outer [/b]" in terminal.getvalue() and "Inner" in terminal.getvalue()
    assert capsys.readouterr().out == "result\n"
