"""The estimated size of each corpus design, beside that of an earlier release.

The exit status is 1 if a design's fullest resource is over 5% fuller than the release's fullest.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import figures
from common import cases, report

from finnlike.devices.boards import device_of_board

MOST_GROWTH = 1.05


def fills(case, output):
    """The fraction of the board that the design takes of each resource."""
    case.build(output, generate_outputs=["estimate_reports"], verify_steps=[])
    used = report(output, "summary")["resources"]
    capacity = device_of_board(case.config["board"]).capacity.report()
    return {name: used[name] / total for name, total in capacity.items() if total}


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("release", type=Path, help="an earlier release's tree")
    options = parser.parse_args()
    columns = ["Case", "Fullest then", "The same now", "Fullest now", "Growth"]
    grown = []
    with figures.Table("corpus-sizes", columns, options.write) as table:
        for name, case in cases().items():
            with tempfile.TemporaryDirectory() as scratch:
                now = fills(case, Path(scratch) / "now")
                with mock.patch.dict(os.environ, PYTHONPATH=str(options.release.resolve())):
                    then = fills(case, Path(scratch) / "then")
            was, fullest = max(then, key=then.get), max(now, key=now.get)
            growth = now[fullest] / then[was]
            cells = f"{then[was]:.2%} {was}", f"{now[was]:.2%}", f"{now[fullest]:.2%} {fullest}"
            table.add(name, *cells, f"{growth - 1:+.0%}")
            grown += [name] * (growth > MOST_GROWTH)
    return f"These have grown: {', '.join(grown)}" if grown else 0


if __name__ == "__main__":
    sys.exit(main())
