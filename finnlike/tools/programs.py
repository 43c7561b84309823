"""Runs external programs, in parallel, so that none outlives a failure or this process."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import Any, TypeVar

from finnlike import memory
from finnlike.errors import BuildError, MissingToolError
from finnlike.tools.cache import cache_root, locked

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

#: A shell script that reads lines of process groups, and kills those on the last line once its
#: input closes. The input closes however this process ends, even by a signal that cannot be caught.
_REAPER = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups'
_FREE_MEMORY = "Allow it more, or run one program at a time with FINNLIKE_JOBS=1."


class StuckError(BuildError):
    """A program was stopped, since it had printed a sign that it would never end."""


class _Jobs:
    """Programs that are stopped together, each with all that it has started."""

    def __init__(self) -> None:
        #: The process of each program, which leads a group. The reaper's last line lists these.
        self._running: set[int] = set()
        self._lock = threading.Lock()
        self._reaper = _start(["/bin/sh", "-c", _REAPER], stdin=PIPE)

    def run(
        self, command: Sequence[str | Path], folder: Path, stuck: str | None
    ) -> tuple[int, str]:
        """The program's exit status, and what it printed. It is killed if it prints `stuck`."""
        with self._lock:
            if self._stopped:
                raise CancelledError
            process = _start(command, cwd=folder, stdin=DEVNULL)
            self._set_running(self._running | {process.pid})
        lines = []
        with process:
            for line in process.stdout or ():
                lines.append(line)
                if stuck and stuck in line:
                    os.killpg(process.pid, signal.SIGKILL)
        with self._lock:
            self._set_running(self._running - {process.pid})
        return process.returncode, "".join(lines)

    def stop(self) -> None:
        """Kills the programs that still run, and lets no more start."""
        with self._lock:
            self._reaper.communicate()

    @property
    def _stopped(self) -> bool:
        return self._reaper.returncode is not None

    def _set_running(self, running: set[int]) -> None:
        self._running = running
        if not self._stopped:  # `kill` takes a negative number for a whole group
            print(*(-group for group in running), file=self._reaper.stdin, flush=True)


def _start(command: Sequence[str | Path], **options: Any) -> Popen[str]:
    streams = {"stdout": PIPE, "stderr": STDOUT, **options}
    try:
        return Popen(command, errors="replace", start_new_session=True, **streams)
    except OSError as error:
        raise MissingToolError(
            f"Cannot run {Path(command[0]).name}: {error.strerror} at {error.filename}. "
            "Check that this user may run it and its interpreter, or install it again."
        ) from None


#: In a worker of `in_parallel`, the jobs that its programs belong to.
_worker = threading.local()


def cores() -> int:
    """How many programs run at once: FINNLIKE_JOBS, or else one for each core that we may use."""
    jobs = os.environ.get("FINNLIKE_JOBS", "")
    if jobs.isdecimal():
        return max(int(jobs), 1)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """The results of `work` on each item, in order, from one thread for each core.

    The first failure is raised at once. It kills the programs that `work` has started through
    `run_tool`, with their children, and so does the end of this process.
    """
    if hasattr(_worker, "jobs"):  # a nested call, whose caller keeps the cores busy
        return [work(item) for item in items]
    jobs = _Jobs()
    with ThreadPoolExecutor(cores(), initializer=lambda: setattr(_worker, "jobs", jobs)) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            jobs.stop()
            pool.shutdown(cancel_futures=True)


def run_tool(
    command: Sequence[str | Path], folder: Path, log: str | None = None, stuck: str | None = None
) -> str:
    """Runs the command in `folder`, and returns what it printed.

    If it fails, the error quotes from that and from `log`, a file that it writes in `folder`.
    If it prints the text `stuck`, it is stopped with a StuckError.
    """
    ((status, output),) = in_parallel(lambda only: _worker.jobs.run(only, folder, stuck), [command])
    if stuck and stuck in output:
        raise StuckError(f"{Path(command[0]).name} made no more progress, and was stopped.")
    if status:
        if log and (folder / log).exists():
            output = (folder / log).read_text(errors="replace")[-4000:] + output
        raise BuildError(_failure(Path(command[0]).name, status, output))
    return str(output)


def run_tools(commands: Sequence[Sequence[str | Path]], folder: Path) -> list[str]:
    return in_parallel(lambda command: run_tool(command, folder), commands)


@cache
def tool_version(path: str) -> str:
    """What the tool says to --version.

    A WebAssembly build compiles itself on its first run, and two of those at once corrupt each
    other. Call this before any other use of such a tool: it holds a lock.
    """
    with locked(Path(path).name):
        return run_tool([path, "--version"], Path.cwd()).strip().splitlines()[-1]


def _failure(name: str, status: int, output: str) -> str:
    """The message for a failed run: a cause outside the tool, or else the tool's own errors."""
    if "No space left on device" in output:
        return f"{name} ran out of disk space. Free some, here or in {cache_root()}, and retry."
    if status == -signal.SIGKILL or "Killed signal" in output:
        return f"{name} was killed, most likely for lack of memory. {_FREE_MEMORY}"
    if memory.tells_of_exhaustion(output):
        return f"{name} ran out of memory. {_FREE_MEMORY}"
    lines = output.strip().splitlines()
    errors = list(dict.fromkeys(line for line in lines if "error" in line.lower()))
    return f"{name} failed with status {status}:\n" + "\n".join(errors[:10] or lines[-10:])
