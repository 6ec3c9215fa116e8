"""Chains of elementwise nodes on CUDA, beside ONNX Runtime and as the command shows them."""

import random

import numpy as np
import pytest
from onnx import helper

from support.command import assert_same
from support.graphs import floats, model_of, parse, peer_outputs

GATED = """
gated (float[4, 100] x) => (float[4, 100] y) {
  gate = Sigmoid(x)
  y = Mul(x, gate)
}
"""


def elementwise_graph(seed):
    """Its operators are continuous and keep their results small, so rounding does not grow."""
    choose = random.Random(seed).choice
    shape = (2, 3, choose([4, 5]), choose([7, 8]))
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
def test_random_chains_agree_with_onnx_runtime(on_cuda, seed):
    model, inputs = elementwise_graph(seed)
    arguments = on_cuda.save(model, inputs)
    assert_same(on_cuda.outputs(*arguments), peer_outputs(model, inputs), atol=1e-5)
    profile = on_cuda.json("bench", *arguments, "--runs", "1", "--profile")["profile"]
    assert sum(row["calls"] for row in profile) < len(model.graph.node) / 3


def test_a_plan_and_a_profile_show_a_chain(on_cuda):
    model = parse(GATED)
    for node in model.graph.node:
        node.name = node.output[0]
    arguments = on_cuda.save(model, {"x": np.zeros((4, 100), np.float32)})
    assert "y (chain of Sigmoid, Mul)" in on_cuda.succeeds("plan", "model.onnx", "--steps")
    assert "chain" not in on_cuda.succeeds("plan", "model.onnx", "--steps", "--no-optimize")

    profile = on_cuda.json("bench", *arguments, "--runs", "1", "--profile")["profile"]
    assert [(row["op"], row["engine"], row["calls"]) for row in profile] == [("Mul", "chain", 1)]
