"""One line that shows how far long work has come, and estimates the time that is left.

It appears only after a few seconds, only inside `shown()`, and only on a terminal or in a notebook.
Work inside other work has no line of its own, since a notebook can redraw only its last line.
"""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf
from typing import TextIO, TypeVar

_Item = TypeVar("_Item")

#: Seconds before the line appears, and between two drawings of it.
_DELAY, _PERIOD = 2.0, 0.25
_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {elapsed} so far, {remaining} left"
_WIDEST = 100
#: Work that outlasts its guess stays at this share, so its estimate grows with the time so far.
_MOST_GUESSED = 0.7

_wanted = ContextVar("progress_wanted", default=False)
#: Held by whoever writes to the screen. The function erases the line, if one is drawn.
_screen = threading.RLock()
_erasers: set[Callable[[], None]] = set()


@dataclass
class Progress:
    """The state of some work, in any unit that is about proportional to time.

    Both fields may be set at any time, as when a search learns how many rounds it needs.
    """

    total: float
    done: float = 0

    def advance(self, amount: float = 1) -> None:
        self.done += amount

    def over(self, items: Collection[_Item], worth: float | None = None) -> Iterator[_Item]:
        """The items, each of which is done once the next is asked for.

        Each is one unit, unless all are `worth` another amount. The total grows to hold them.
        """
        worth = len(items) if worth is None else worth
        self.total = max(self.total, self.done + worth)
        for item in items:
            yield item
            self.advance(worth / len(items))


@contextmanager
def shown(wanted: bool = True) -> Iterator[None]:
    """Lets work in this thread show its progress, or forbids it."""
    token = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


@contextmanager
def track(
    title: str, total: float = 1, poll: Callable[[], float] | None = None, guess: float = inf
) -> Iterator[Progress]:
    """Shows the progress of the work in the block. `poll` says how much another process has done.

    Until some is done, the estimate comes from `guess`, the seconds that such work usually takes.
    A thread draws the line, so advancing costs an addition, and the clock runs in a long step.
    """
    work, stream = Progress(total), _watched_stream() if _wanted.get() else None
    if stream is None:
        yield work
        return

    def share_after(seconds: float) -> float:
        done = poll() if poll else work.done
        return min(done / (work.total or 1), 0.99) if done else min(seconds / guess, _MOST_GUESSED)

    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(stream, title, share_after, finished))
    painter.start()
    try:
        with shown(False):
            yield work
    finally:
        finished.set()
        painter.join()


@contextmanager
def erased() -> Iterator[None]:
    """Keeps the line off the screen while the block prints."""
    with _screen:
        while _erasers:
            _erasers.pop()()
        yield


def _watched_stream() -> TextIO | None:
    """Where a person would see the line. A notebook shows standard error as a warning."""
    if type(sys.stdout).__module__.startswith("ipykernel."):
        return sys.stdout
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None


def _paint(
    stream: TextIO, title: str, share_after: Callable[[float], float], finished: threading.Event
) -> None:
    started = time.monotonic()
    if finished.wait(_DELAY):
        return
    from tqdm import tqdm

    width = min(shutil.get_terminal_size().columns - 1, _WIDEST)
    in_ascii = "utf" not in (stream.encoding or "").lower()

    def write(text: str) -> None:
        with suppress(OSError):  # the terminal has gone, and the work goes on
            print(f"\r{text}", end="", file=stream, flush=True)

    def erase() -> None:
        write(f"{'':{width}}\r")

    while not finished.is_set():
        elapsed = time.monotonic() - started
        share = share_after(elapsed)
        line = tqdm.format_meter(share, 1, elapsed, width, title, in_ascii, bar_format=_FORMAT)
        with _screen:
            write(line)
            _erasers.add(erase)
        finished.wait(_PERIOD)
    with erased():
        pass
