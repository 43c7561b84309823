"""The errors that finnlike reports without a traceback. Each names the thing, cause and fix."""

import difflib
from collections.abc import Iterable


class FinnlikeError(Exception):
    """Base of every expected failure. `status` is the exit status of the command."""

    status = 1


class BuildError(FinnlikeError):
    """A step could not finish."""


class VerificationError(BuildError):
    """A result differs from its reference."""


class DeadlockError(BuildError):
    """A design stopped moving with work left to do."""

    @classmethod
    def of(cls, full: Iterable[str], empty: Iterable[str], when: str = "") -> "DeadlockError":
        return cls(
            f"The design deadlocks{when}.\n"
            f"  Full streams:  {', '.join(full) or 'none'}\n"
            f"  Empty streams: {', '.join(empty) or 'none'}\n"
            "Deepen the FIFO on a full stream, or let auto_fifo_depths size them."
        )


class MemoryLimitError(BuildError):
    """Some work needs more memory than this process may have."""


class InputError(FinnlikeError):
    """The user's model, config, arrays or arguments are at fault."""

    status = 2


class ModelError(InputError):
    """The model cannot be read or built."""


class ConfigError(InputError):
    """The build config or a folding file cannot be read or obeyed."""


class MissingToolError(FinnlikeError):
    """A program or optional package is not installed."""

    status = 3


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the choice nearest to `word`, or nothing if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.5)
    return f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""
