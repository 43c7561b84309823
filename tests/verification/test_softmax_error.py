"""The bound on a Softmax holds for onnxruntime's float32, and excuses little more."""

import numpy as np
import pytest

from finnlike.layers import softmax
from finnlike.verification.softmax_error import softmax_bound
from tests.networks.net import Net
from tests.verification.test_ties import differences

ROUNDING = 2.0**-24


def exact(scores):
    terms = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return terms / terms.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("count", [2, 16, 197, 4096])
@pytest.mark.parametrize("contrast", [0.1, 3, 30])
def test_onnxruntime_is_within_the_bound_and_uses_a_fair_share_of_it(count, contrast):
    net = Net()
    x = net.Mul(net.input((64, count)), float(contrast))
    error = np.abs(net[net.Softmax(x)] - exact(net[x].astype(np.float64)))
    share = (error / (softmax_bound(net[x], np.zeros(()), (1,)) + 2.0**-140)).max()
    assert 1 / (16 + count / 2) < share <= 1


def test_the_errors_of_the_scores_pass_through():
    rng = np.random.default_rng(0)
    scores, error = rng.normal(size=(200, 8)).astype(np.float32), rng.random((200, 8)) * 1e-3
    moved = np.abs(exact(scores + rng.choice([-1, 1], error.shape) * error) - exact(1.0 * scores))
    assert 0.9 < (moved / softmax_bound(scores, error, (1,))).max() <= 1


def test_only_a_power_of_two_of_equal_scores_is_exact():
    counts = np.arange(1, 17)
    scores = np.where(np.arange(16) < counts[:, None], 0.3, -np.inf).astype(np.float32)
    with np.errstate(all="ignore"):
        bound = softmax_bound(scores, np.zeros(()), (1,))
    assert counts[bound[:, 0] == 0].tolist() == [1, 2, 4, 8, 16]


def attending(gain=1.0):
    net = Net()
    p = net.Softmax(net.Mul(net.input((1, 64, 16), "INT6"), 0.125 * gain))
    net.quant(p, 1 / 255, 8, signed=False)
    return net.model()


def test_hardware_that_is_a_little_too_coarse_is_a_fault(monkeypatch):
    """The terms of the sum lose their last 8 bits of 28."""
    assert all(difference.tie for difference in differences(attending(), attending()))
    table = softmax.LogSoftmax._table.func
    monkeypatch.setattr(softmax.LogSoftmax, "_table", property(lambda self: table(self) >> 8 << 8))
    assert not all(difference.tie for difference in differences(attending(), attending()))


def test_a_temperature_that_is_off_by_a_few_millionths_is_a_fault():
    assert not all(d.tie for d in differences(attending(), attending(1 + 2.0**-18)))
