"""The C++ library in include/, whose function templates are the built-in layers' kernels."""

from collections.abc import Mapping
from pathlib import Path

from finnlike.dataflow.kernel import Constant, Kernel, Ram, Rom

INCLUDE = Path(__file__).parent / "include"


def library_kernel(
    function: str,
    constants: Mapping[str, Constant],
    memories: Mapping[str, Rom | Ram] | None = None,
    *,
    header: str | None = None,
    lookahead: int | tuple[int, ...] = 0,
) -> Kernel:
    """A call of `fl::<function>`, which is in `fl_<header>.hpp`, or else in `fl_<function>.hpp`."""
    path = INCLUDE / f"fl_{header or function}.hpp"
    return Kernel(f"fl::{function}", path, constants, memories or {}, lookahead)
