"""Prints a benchmark's tables and, with --write, puts them into docs/benchmarks.md.

The page marks each table's place with the comments `<!-- NAME -->` and `<!-- end -->`.
"""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"


def parser(description):
    """The command line that every benchmark starts from."""
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    arguments.add_argument("--write", action="store_true", help="also update docs/benchmarks.md")
    return arguments


class Table:
    """Rows are printed as they come. A run that raises leaves the page as it was."""

    def __init__(self, name, columns, write, text_columns=1, page=PAGE):
        self._name, self._write, self._page, self._lines = name, write, page, []
        print()
        self.add(*columns)
        self._emit("|" + "---|" * text_columns + "--:|" * (len(columns) - text_columns))

    def add(self, *cells):
        self._emit(f"| {' | '.join(map(_cell, cells))} |")

    def note(self, text):
        """A sentence below the last row."""
        self._emit(f"\n{text}")

    def _emit(self, line):
        self._lines.append(line)
        print(line, flush=True)

    def __enter__(self):
        return self

    def __exit__(self, error, *details):
        if self._write and error is None:
            before, opening, rest = self._page.read_text().partition(f"<!-- {self._name} -->\n")
            _, closing, after = rest.partition("<!-- end -->")
            if not closing:
                sys.exit(f"{self._page} has no place for the table '{self._name}'.")
            table = "\n".join([*self._lines, "", _provenance(), ""])
            self._page.write_text(before + opening + table + closing + after)


def _cell(value):
    """Counts get their thousands marked. The script formats any other number itself."""
    if isinstance(value, str):
        return value
    return f"{int(value):,}" if value == int(value) else f"{value:,.2f}"


def _provenance():
    script, *arguments = sys.argv
    words = [f"benchmarks/{Path(script).name}", *(word for word in arguments if word != "--write")]
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = processor[1] if processor else os.uname().machine
    return f"From `python {shlex.join(words)}`, on {os.cpu_count()} cores ({machine})."
