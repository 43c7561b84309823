"""Sends a build's log to the console and to its log file."""

from __future__ import annotations

import errno
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from finnlike import progress

log = logging.getLogger("finnlike")


class Console(logging.Handler):
    """Says each warning once. It hears only its own thread, so builds can run side by side."""

    def __init__(self, verbose: bool = False, quiet: bool = False) -> None:
        super().__init__()
        self._shown = logging.CRITICAL if quiet else logging.DEBUG if verbose else logging.INFO
        self._thread = threading.get_ident()
        self._warned: set[str] = set()
        self._lines: list[str] = []
        #: For each verification that passed: a line on what it showed.
        self.verified: dict[str, str] = {}
        #: What of the source model those could not compare, and why.
        self.gaps: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.thread != self._thread or text in self._warned:
            return
        if record.levelno == logging.WARNING:
            self._warned.add(text)
            text = f"Warning: {text}"
        level = record.levelno
        if check := getattr(record, "verified", None):
            self.verified[check] = text
            self.gaps += getattr(record, "gaps", ())
            level = logging.DEBUG  # the closing summary shows it
        self._lines.append(f"{text}\n")
        if level >= self._shown:
            say(text, error=level >= logging.ERROR)

    def save(self, path: Path, ending: str = "") -> None:
        path.write_text("".join(self._lines) + ending, encoding="utf-8", errors="backslashreplace")

    @contextmanager
    def listening(self) -> Iterator[Console]:
        log.setLevel(logging.DEBUG)
        log.propagate = False
        log.addHandler(self)
        try:
            with progress.shown(self._shown < logging.CRITICAL):
                yield self
        finally:
            log.removeHandler(self)
            log.propagate = not log.handlers


def say(text: str, error: bool = False) -> None:
    """Prints whatever the terminal's encoding, with no control characters from a model's names."""
    stream = sys.stderr if error else sys.stdout
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    encoding = stream.encoding or "utf-8"
    with progress.erased(), suppress(BrokenPipeError):  # as under `| head`: the build goes on
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def describe_os_error(error: OSError) -> str:
    where = f" at {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{where}. Free some space and run again."
    return f"{error.strerror or error}{where}."
