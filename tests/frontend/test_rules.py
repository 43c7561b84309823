"""A rule is declared with `@rule`, and nothing else has to name its operator."""

import numpy as np
import pytest

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.rules import RULES
from finnlike.frontend.rules.pointwise import pointwise
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.registry import rule
from tests.networks.net import Built, Net, built


@pytest.fixture(autouse=True)
def built_in_rules_only():
    saved = {op_type: list(rules) for op_type, rules in RULES.items()}
    yield
    RULES.clear()
    RULES.update(saved)


def declining(scope, node):
    raise Refusal("it declines")


def doubled(scope, node):
    x, line = to_affine(scope.builder, scope.value(node.inputs[0]))
    return scope.builder.rescaled(x, 2, 0).scaled(line.scale / 2, line.offset)


def test_two_rules_for_one_operator_need_a_stated_order():
    with pytest.raises(ValueError, match=r"Relu has two rules.*declining.*before=pointwise"):
        rule("Relu")(declining)
    rule("Relu", before=pointwise)(declining)
    with pytest.raises(ValueError, match="before=declining"):  # each is before it, in what order?
        rule("Relu", before=pointwise)(doubled)


def test_the_later_rule_takes_a_node_that_the_earlier_declines():
    tried = []

    @rule("Relu", before=pointwise)
    def first(scope, node):
        tried.append(node.op_type)
        raise Refusal("it declines")

    net = Net()
    net.MatMul(net.Relu(net.input((1, 4), "INT4")), net.weights((4, 2)))
    result = Built(net.model())
    assert tried == ["Relu"] and "Relu" not in result.host
    result.check(net.frames(3))


@pytest.mark.parametrize("worth_transfer", [False, True])
def test_a_rule_says_whether_its_layers_are_worth_a_transfer(worth_transfer):
    rule("CumSum", worth_transfer=worth_transfer)(doubled)  # a sum over one element
    net = Net()
    y = net.LogSoftmax(net.MatMul(net.input((1, 4), "INT4"), net.weights((4, 3))))
    net.LogSoftmax(net.CumSum(net.quant(y, 0.125, 4), np.int64(0)))
    result = Built(net.model())
    assert len(result.design.partitions) == (2 if worth_transfer else 1)
    assert worth_transfer or "worth the transfer" in result.host["CumSum"]


def test_an_operator_that_depends_on_its_data_may_have_a_rule():
    net = Net(opset=16)
    image = net.input((1, 1, 2, 2), "INT4")
    net.GridSample(image, np.zeros((1, 2, 2, 2), np.float32))
    rule("GridSample")(doubled)
    assert "GridSample" not in Built(net.model()).host


@pytest.mark.parametrize(("size", "strides"), [((1, 5), [2, 1]), ((5, 1), [1, 3])])
def test_a_pointwise_convolution_may_stride_along_an_axis_of_one_pixel(size, strides):
    net = Net()
    x = net.Conv(net.input((1, 2, *size), "INT4"), net.weights((3, 2, 1, 1)), strides=strides)
    net.Conv(net.quant(x, 0.5), net.weights((2, 3, 1, 1)), strides=strides)
    assert "Window" not in built(net).kinds
