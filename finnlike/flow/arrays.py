"""Reads the user's .npy and .npz files, and finds the tensor that each is meant for."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from finnlike import memory
from finnlike.errors import InputError, suggestion
from finnlike.graph.types import Array

_MAGIC = (b"\x93NUMPY", b"PK\x03\x04")
_DAMAGE = (ValueError, EOFError, OverflowError, SyntaxError, TypeError, TokenError, RuntimeError)


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays of a .npz file by name, or the one of a .npy file under the name ""."""
    try:
        with path.open("rb") as file:
            if not file.read(6).startswith(_MAGIC):
                raise InputError(f"{path} is not a .npy or .npz file. Write it with numpy.save.")
            memory.require(path.stat().st_size, f"Reading {path}", "Split it into several files.")
            file.seek(0)
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"Cannot open the array {path}: {error.strerror or error}.") from None
    except (*_DAMAGE, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        pickled = "allow_pickle" in str(error)
        cause = "it holds pickled Python objects, which could run code" if pickled else error
        raise InputError(
            f"Cannot read {path}: {cause}. Save a plain numeric array with numpy.save."
        ) from None
    return {name: numeric(str(path), array) for name, array in arrays.items()}


def write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    """Like numpy.savez, whose own keywords a tensor's name might clash with."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)


def numeric(label: str, values: object) -> Array:
    """The array in native byte order, once it is known to hold finite real numbers."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{label} holds {array.dtype} values. Give integers or floats.")
    if not (finite := np.isfinite(array)).all():
        index = [int(i) for i in np.argwhere(~finite)[0]] if array.ndim else []
        raise InputError(f"{label} has {array[tuple(index)]} at {index}. Give finite values.")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def assign(
    names: Sequence[str], kind: str, unnamed: Sequence[Path], named: Mapping[str, Path]
) -> dict[str, Array]:
    """Arrays for some of the tensors `names`. Those with no name fill the first free places."""
    assigned = {}
    for name, path in named.items():
        if name not in names:
            raise InputError(
                f"The model has no {kind} '{name}'.{suggestion(name, names)} "
                f"Its {kind}s are: {', '.join(names)}."
            )
        arrays = read_arrays(path)
        assigned[name] = arrays[name] if name in arrays else _only(arrays, path, [name])
    for path in unnamed:
        arrays, free = read_arrays(path), [name for name in names if name not in assigned]
        if not free:
            raise InputError(f"{path} is one array too many: the {kind}s are {', '.join(names)}.")
        if known := [name for name in free if name in arrays]:
            assigned |= {name: arrays[name] for name in known}
        elif list(arrays) == [f"arr_{i}" for i in range(len(free))]:
            assigned |= dict(zip(free, arrays.values(), strict=True))
        else:
            assigned[free[0]] = _only(arrays, path, free)
    return {name: assigned[name] for name in names if name in assigned}


def _only(arrays: Mapping[str, Array], path: Path, wanted: Sequence[str]) -> Array:
    if len(arrays) != 1:
        raise InputError(
            f"{path} holds the arrays {list(arrays)}, and none is named {' or '.join(wanted)}. "
            "Name them after the model's tensors, or save one to a file."
        )
    return next(iter(arrays.values()))


def numbered(path: Path, position: int) -> Path:
    """Y.npy, Y_1.npy, Y_2.npy: the files of a model's outputs."""
    return path.with_name(f"{path.stem}_{position}{path.suffix}") if position else path
