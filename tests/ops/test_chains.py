"""Chains of elementwise nodes, beside ONNX Runtime and as the command shows them."""

import random

import numpy as np
import pytest
from onnx import helper

from support.budgets import filters, with_weights
from support.command import assert_same
from support.graphs import floats, model_of, parse, peer_outputs
from support.idioms import operators_run

GATED = """
gated (float[4, 100] x) => (float[4, 100] y) {
  gate = Sigmoid(x)
  y = Mul(x, gate)
}
"""


def elementwise_graph(seed):
    """Its operators are continuous and keep their results small, so rounding does not grow."""
    choose = random.Random(seed).choice
    shape = (2, 5, choose([4, 5]), choose([7, 8]))
    inputs, constants, nodes, values = {"x": floats(*shape, seed=seed)}, {}, [], ["x"]

    def add(op, *operands):
        nodes.append(helper.make_node(op, operands, [f"{op}{len(nodes)}"]))
        return nodes[-1].output[0]

    def fresh():
        name = f"v{len(inputs) + len(constants)}"
        sizes = [choose([1, size]) for size in shape[choose(range(5)) :]]
        choose([inputs, constants])[name] = floats(*sizes, seed=len(nodes))
        return name

    def operands():
        pair = [values[-1], choose(values) if choose([True, False]) else fresh()]
        return pair[:: choose([1, -1])]

    for _ in range(30):
        op = choose(["Tanh", "Sigmoid", "Softsign", "Erf", "Add", "Sub", "Mul", "Min", "Where"])
        if op == "Where":
            values.append(add(op, add("Less", "x", fresh()), *operands()))
        elif op in ("Add", "Sub", "Mul", "Min"):
            values.append(add("Sin", add(op, *operands())))
        else:
            values.append(add(op, values[-1]))
    outputs = sorted({values[-1], choose(values[1:]), choose(values[1:])})
    return model_of(nodes, inputs, outputs, constants), inputs


@pytest.mark.parametrize("seed", range(10))
def test_random_chains_agree_with_onnx_runtime(each_device, seed):
    model, inputs = elementwise_graph(seed)
    arguments = each_device.save(model, inputs)
    assert_same(each_device.outputs(*arguments), peer_outputs(model, inputs), atol=1e-5)
    profile = each_device.json("bench", *arguments, "--runs", "1", "--profile")["profile"]
    assert sum(row["calls"] for row in profile) < len(model.graph.node) / 3


def test_a_plan_and_a_profile_show_a_chain(each_device):
    model = parse(GATED)
    for node in model.graph.node:
        node.name = node.output[0]
    arguments = each_device.save(model, {"x": np.zeros((4, 100), np.float32)})
    assert "y (chain of Sigmoid, Mul)" in each_device.succeeds("plan", "model.onnx", "--steps")
    assert "chain" not in each_device.succeeds("plan", "model.onnx", "--steps", "--no-optimize")

    profile = each_device.json("bench", *arguments, "--runs", "1", "--profile")["profile"]
    assert [(row["op"], row["engine"], row["calls"]) for row in profile] == [("Mul", "chain", 1)]


AFTER_A_PRODUCT = {
    "SiLU": ("s = Sigmoid(p) y = Mul(p, s)", ["MatMul"]),
    "one node": ("y = PRelu(p, row)", ["MatMul"]),
    "a gate from outside": ("h = HardSwish(p) y = Mul(h, x)", ["MatMul"]),
    "a product that is read again": ("t = Tanh(p) y = MatMul(p, t)", ["MatMul", "Tanh", "MatMul"]),
    "a result that is larger": ("y = Mul(p, stack)", ["MatMul", "Mul"]),
    "a result of another type": ("y = Less(p, row)", ["MatMul", "Less"]),
    "its own transpose": ("t = Transpose(p) y = Sub(p, t)", ["MatMul", "Transpose", "Sub"]),
}


@pytest.mark.parametrize("name", AFTER_A_PRODUCT)
def test_on_the_cpu_a_chain_joins_the_product_that_it_can_overwrite(tare, name):
    body, launched = AFTER_A_PRODUCT[name]
    text = f"g (float[70, 70] x) => () {{ p = MatMul(x, w) {body} }}"
    model = with_weights(text, w=filters(70, 70), row=floats(70), stack=floats(2, 1, 1))
    model.graph.output.add(name="y")
    inputs = {"x": floats(70, 70)}
    files = tare.save(model, inputs)
    assert operators_run(tare, *files) == launched
    joined = tare.outputs(*files)
    assert_same(joined, peer_outputs(model, inputs), atol=2e-5)
    assert_same(joined, tare.outputs(*files, "--no-optimize"), rtol=0, atol=0)
