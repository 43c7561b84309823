"""A design with a state, behind the serial driver."""

import numpy as np
import pytest

from finnlike.deploy.shells.uart.shell import UartShell
from tests.deploy.boards import UartBoard, build, imported_driver
from tests.deploy.test_serial import flipped, intact
from tests.networks.recurrent import Elman

CELL = Elman()
X = CELL.samples(12)


@pytest.fixture(scope="module")
def accelerator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(UartShell, "make_bitfile", lambda *_: None)
        keys = {"board": "ULX3S-25F", "synth_clk_period_ns": 20, "target_fps": 1e6}
        output_dir = build(CELL.save(folder / "model.onnx"), folder, state=CELL.state, **keys)
    board = UartBoard(output_dir)
    with (
        imported_driver(output_dir) as driver,
        driver.SerialAccelerator(board.port, batch_size=3, timeout=20) as opened,
    ):
        opened.board = board
        yield opened
    board.close()


def test_a_sequence_goes_on_from_call_to_call_until_the_state_is_reset(accelerator):
    accelerator.reset_state()
    pieces = [accelerator.execute(X[:7]), accelerator.execute(X[7:])]
    assert np.array_equal(np.concatenate(pieces), CELL.outputs(X))
    accelerator.reset_state()
    assert np.array_equal(accelerator.execute(X[7:]), CELL.outputs(X[7:]))
    assert not np.array_equal(pieces[1], CELL.outputs(X[7:]))


def test_a_damaged_packet_ends_the_sequence(accelerator):
    accelerator.board.tamper["to"] = [intact, flipped]
    with pytest.raises(RuntimeError, match="has cleared the design's state"):
        accelerator.execute(X)
    assert np.array_equal(accelerator.execute(X), CELL.outputs(X))
