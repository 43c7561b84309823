import os
import sys

import pytest

from finnlike.errors import BuildError, MissingToolError
from finnlike.tools import programs as tools
from finnlike.tools.catalog import VERILATOR, Tool


def python(code):
    return [sys.executable, "-c", code]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('fine'); print('Error: no'); exit(3)", r"failed with status 3:\nError: no$"),
        ("import os; os.kill(os.getpid(), 9)", "was killed, most likely for lack of memory"),
        ("exit('x.o: No space left on device')", "ran out of disk space"),
    ],
)
def test_a_failure_is_reported_as_what_it_is(code, message, tmp_path):
    with pytest.raises(BuildError, match=message):
        tools.run_tool(python(code), tmp_path)


def test_a_program_that_goes_round_for_ever_is_stopped(tmp_path):
    rounds = "import itertools\nfor n in itertools.{}: print(f'round {{n}}.')"
    with pytest.raises(tools.StuckError, match="made no more progress"):
        tools.run_tool(python(rounds.format("count()")), tmp_path, stuck="round 50.")
    settles = python(rounds.format("islice(itertools.count(), 50)"))
    assert tools.run_tool(settles, tmp_path, stuck="round 50.").endswith("round 49.\n")


def test_a_failure_stops_the_programs_beside_it(tmp_path, monkeypatch):
    monkeypatch.setenv("FINNLIKE_JOBS", "2")
    sleeper = "import os, time; print(os.getpid(), file=open('new', 'w'), flush=True)\n"
    sleeper += "os.rename('new', 'pid'); time.sleep(600)"
    failer = "import os, time\nwhile not os.path.exists('pid'): time.sleep(0.01)\nexit(1)"
    with pytest.raises(BuildError, match="status 1"):
        tools.run_tools([python(sleeper), python(failer)], tmp_path)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_missing_tool_comes_with_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingToolError, match=r"Simulation needs verilator.*apt-get install"):
        VERILATOR.require("Simulation")


def test_programs_are_limited_to_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.delenv("FINNLIKE_JOBS", raising=False)
    allowed = os.sched_getaffinity(0)
    assert tools.cores() == len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert tools.cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_program_that_cannot_start_is_named_with_the_cause(tmp_path):
    script = tmp_path / "tool"
    script.write_text(f"#!{tmp_path}/deleted-interpreter\n")
    script.chmod(0o755)
    with pytest.raises(MissingToolError, match=r"Cannot run tool: No such file.*its interpreter"):
        tools.run_tool([script], tmp_path)


def test_a_tool_is_looked_for_under_each_name_in_order(tmp_path, monkeypatch):
    tool = Tool("first", "tests", "write it", substitutes=("second",), variable="CHOSEN_TOOL")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CHOSEN_TOOL", "chosen")
    assert tool.find() is None
    for name in ("yowasp-first", "second", "first", "chosen"):
        (tmp_path / name).touch(0o755)
        assert tool.find() == str(tmp_path / name)
