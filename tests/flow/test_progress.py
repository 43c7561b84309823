"""The progress line, as a terminal and a pipe see it. Tests wait for its text, never for a time."""

import io
import logging
import os
import sys
import threading

import pytest

from finnlike import progress
from finnlike.flow.console import Console

log = logging.getLogger("finnlike")


class Terminal:
    """A pseudo-terminal, which is standard output and standard error inside `with`."""

    def __init__(self):
        self.master, slave = os.openpty()
        self.stream, self.received = os.fdopen(slave, "w", encoding="utf-8"), b""

    def __enter__(self):
        self.before = sys.stdout, sys.stderr
        sys.stdout = sys.stderr = self.stream
        return self

    def __exit__(self, *_):
        sys.stdout, sys.stderr = self.before
        print("<end>", end="", file=self.stream, flush=True)
        self.wait_for("<end>")
        self.stream.close()
        os.close(self.master)

    def wait_for(self, text):
        start = len(self.received)
        while text.encode() not in self.received[start:]:
            self.received += os.read(self.master, 1 << 16)

    def screen(self):
        """The lines that a person is left with, once carriage returns have had their effect."""
        lines = []
        for line in self.received.decode().removesuffix("<end>").split("\n"):
            visible = ""
            for part in line.split("\r"):
                visible = part + visible[len(part) :]
            lines.append(visible.rstrip())
        return lines


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(progress, "_PERIOD", 0.01)


def test_a_terminal_shows_what_is_left_and_keeps_only_the_log():
    with Terminal() as terminal, Console().listening():
        with progress.track("Folding", 4) as work:
            work.advance()
            terminal.wait_for("Folding  25%")
            log.info("short")
            work.advance(2)
            terminal.wait_for("Folding  75%")
        log.info("done")
    assert b"so far, 00:0" in terminal.received
    assert terminal.screen() == ["short", "done", ""]


def test_the_line_is_erased_when_the_work_fails():
    with (
        Terminal() as terminal,
        pytest.raises(KeyboardInterrupt),
        progress.shown(),
        progress.track("Simulating", 10, poll=lambda: 3),
    ):
        terminal.wait_for("Simulating  30%")
        raise KeyboardInterrupt
    assert terminal.screen() == [""]


def starts_a_painter():
    before = threading.active_count()
    with progress.track("Sizing", 1):
        return threading.active_count() > before


def test_inner_work_and_quiet_builds_have_no_line():
    with Terminal():
        with Console().listening():
            assert starts_a_painter()
            with progress.track("Folding", 1):
                assert not starts_a_painter()
        with Console(quiet=True).listening():
            assert not starts_a_painter()


def test_a_pipe_has_no_line(monkeypatch):
    reader, writer = os.pipe()
    with os.fdopen(writer, "w") as stream, Console().listening():
        monkeypatch.setattr(sys, "stderr", stream)
        assert not starts_a_painter()
    with os.fdopen(reader) as received:
        assert received.read() == ""


def test_a_notebook_has_the_line(monkeypatch):
    cell = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stdout", cell)
    with progress.shown():
        assert starts_a_painter()
