"""The memory limit: work that would pass it is refused before it starts.

The limit is the least of FINNLIKE_MEMORY and what the machine, the container and `ulimit` allow.
"""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from finnlike.errors import InputError, MemoryLimitError

DEFAULT_LIMIT = "8GB"
#: Less than this is never refused, so that asking for a small amount costs nothing.
_NEGLIGIBLE = 1 << 24
_ALLOCATION_FAILED = re.compile(
    "bad.alloc|(cannot|failed to) allocate|out of memory|memory exhausted", re.IGNORECASE
)
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class Cap(NamedTuple):
    """One bound on this process's memory, in bytes."""

    size: int
    used: int
    #: Who sets it, and the way to raise it.
    owner: str
    remedy: str

    @property
    def free(self) -> int:
        return max(self.size - self.used, 0)


def _system_caps() -> Iterator[Cap]:
    usage = psutil.Process().memory_info()
    yield Cap(psutil.virtual_memory().total, usage.rss, "this machine's", "use a larger machine")
    for size in _container_limits():
        yield Cap(size, usage.rss, "the container's", "give the container more")
    for kind, flag, used in (
        (resource.RLIMIT_AS, "-v", usage.vms),
        (resource.RLIMIT_DATA, "-d", getattr(usage, "data", usage.rss)),  # only Linux counts it
    ):
        if (size := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield Cap(size, used, "this process's", f"raise `ulimit {flag}`")


def _stated_cap() -> Cap:
    used = psutil.Process().memory_info().rss
    return Cap(_stated_limit(), used, "finnlike's", "raise FINNLIKE_MEMORY")


def _tightest(*caps: Cap) -> Cap:
    return min(caps, key=lambda cap: cap.free)


def require(size: float, what: object, fix: str = "") -> None:
    """Refuses work that is about to allocate `size` bytes, if they would pass the limit.

    `what` names the node and the work, as the subject of a sentence. `fix` is a sentence.
    """
    if size > _NEGLIGIBLE and size > (cap := _tightest(_stated_cap(), *_system_caps())).free:
        raise MemoryLimitError(
            f"{what} needs {_amount(size)} of memory, and {_amount(cap.free)} is left of "
            f"{cap.owner} {_amount(cap.size)}. {_advice(fix, cap)}"
        )


def exhausted(what: object, fix: str = "") -> MemoryLimitError:
    """The error for an allocation that failed, though nothing foresaw it."""
    cap = _tightest(*_system_caps())
    return MemoryLimitError(
        f"{what} ran out of memory, within {cap.owner} {_amount(cap.size)}. {_advice(fix, cap)}"
    )


def tells_of_exhaustion(text: str) -> bool:
    """Whether a message of a native library or another program says that an allocation failed."""
    return bool(_ALLOCATION_FAILED.search(text))


def reraise_exhaustion(error: Exception, what: object) -> None:
    """For handlers of any error from a library, so that they do not blame this one on the model."""
    if isinstance(error, MemoryError) or tells_of_exhaustion(str(error)):
        raise exhausted(what) from None


@contextmanager
def charged_to(what: object, fix: str = "") -> Iterator[None]:
    """Names `what` in place of a MemoryError from the block."""
    try:
        yield
    except MemoryError:
        raise exhausted(what, fix) from None


def _advice(fix: str, cap: Cap) -> str:
    return f"{fix} Or {cap.remedy}." if fix else f"To go on, {cap.remedy}."


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _stated_limit() -> int:
    text = os.environ.get("FINNLIKE_MEMORY") or DEFAULT_LIMIT
    with suppress(ValidationError):
        if (size := _byte_sizes().validate_python(text)) > _NEGLIGIBLE:
            return int(size)
    raise InputError(f"FINNLIKE_MEMORY is '{text}'. Give a size with its unit, such as 16GB.")


@cache
def _byte_sizes() -> TypeAdapter[ByteSize]:
    return TypeAdapter(ByteSize)


def _container_limits() -> Iterator[int]:
    """The limits of this process's control group and of those above it, in either version."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    yield int((_CGROUPS / controller / folder / name).read_text())
