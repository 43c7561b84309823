"""The commands `build_dataflow` and `finnlike`. Each module of `commands` is a subcommand."""

import argparse
import os
import pkgutil
import signal
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from finnlike import __version__, memory
from finnlike.cli import commands
from finnlike.errors import FinnlikeError
from finnlike.flow.console import describe_os_error, say
from finnlike.tools.interrupts import repeat_lost_interrupts

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="finnlike", description="Builds and runs streaming FPGA accelerators."
    )
    parser.add_argument("--version", action="version", version=f"finnlike {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{command.name}")
        _configure(subparsers.add_parser(command.name, help=_purpose(module)), module)
    return _run(parser, argv)


def build_dataflow_main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="build_dataflow")
    parser.add_argument("--version", action="version", version=f"finnlike {__version__}")
    _configure(parser, import_module(f"{commands.__name__}.build"))
    return _run(parser, argv)


def _purpose(module: ModuleType) -> str:
    return (module.__doc__ or "").split("\n")[0]


def _configure(parser: argparse.ArgumentParser, module: ModuleType) -> None:
    parser.description = _purpose(module)
    module.configure(parser)
    parser.set_defaults(handler=module.main)


def _run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    args = parser.parse_args(argv)
    if argv is None:  # the process is ours
        # Idle BLAS threads spin, which costs more CPU than our small products gain from them.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
        for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that child processes end too
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
        repeat_lost_interrupts()
    try:
        with memory.charged_to("The command"):
            return int(args.handler(args))
    except FinnlikeError as error:
        say(f"Error: {error}", error=True)
        return error.status
    except OSError as error:
        say(f"Error: {describe_os_error(error)}", error=True)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
