"""The examples of an operator in C++, and of operators in a plug-in."""

import numpy as np
import pytest
from onnx import helper

from support.cases import write_case
from support.command import Command, assert_same
from support.graphs import floats, model_of, peer_outputs


def with_example_node(op, inputs, **attributes):
    nodes = [
        helper.make_node("Neg", ["x"], ["negative"]),
        helper.make_node(op, ["negative"], ["made"], "ours", domain="com.example", **attributes),
        helper.make_node("Neg", ["made"], ["y"]),
    ]
    model = model_of(nodes, inputs)
    model.opset_import.append(helper.make_opsetid("com.example", 1))
    return model, inputs


@pytest.fixture
def plugin(build):
    return "--plugin", build / "lib" / "operators_plugin.so"


def test_the_example_in_cpp_runs_its_operator(tare, build, tmp_path):
    tare.save(*with_example_node("Gate", {"x": floats(1, 4)}, sharpness=2.0))
    words = Command(build / "bin" / "gate_operator", tmp_path).succeeds("model.onnx").split()
    assert words[0] == "y:"
    assert list(map(float, words[1:])) == pytest.approx([1 / (1 + np.exp(2))] * 2, rel=1e-5)


def test_a_plug_in_adds_an_operator_that_is_planned_like_any_other(each_device, plugin):
    inputs = {"x": floats(30, 50)}
    arguments = each_device.save(*with_example_node("Repeat", inputs, times=3))
    assert "lacks: com.example.Repeat" in each_device.fails("run", *arguments)
    assert_same(each_device.outputs(*arguments, *plugin), [inputs["x"].repeat(3, axis=1)])
    assert each_device.json("plan", *arguments, *plugin)["exact"]
    lacking = each_device.json("info", "model.onnx", *plugin)["unsupported"]
    assert len(lacking) == (1 if each_device.flags else 0)


@pytest.mark.parametrize(
    ("message", "x", "attributes"),
    [
        ("from 1 to 1000", floats(2), {"times": 0}),
        ("example (takes only float32)", np.int64([1]), {"times": 2}),
        ("neither numbers nor text", floats(2), {"times": helper.make_tensor("", 1, [], [1])}),
    ],
)
def test_a_plug_ins_refusal_names_the_node(tare, plugin, message, x, attributes):
    error = tare.fails(
        "run", *tare.save(*with_example_node("Repeat", {"x": x}, **attributes)), *plugin
    )
    assert "node 'ours'" in error
    assert message in error


def test_a_plug_in_overrides_a_kernel_that_would_have_been_fused(tare, plugin):
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("Relu", ["c"], ["y"])]
    inputs = {"x": floats(1, 4, 5, 5)}
    model = model_of(nodes, inputs, constants={"w": floats(8, 4, 1, 1)})
    (expected,) = peer_outputs(model, inputs)
    arguments = *tare.save(model, inputs), *plugin
    assert f"Relu: {(expected == 0).sum()} of 200" in tare("run", *arguments).stderr
    assert_same(tare.outputs(*arguments), [expected])
    assert "Relu:" not in tare("run", *arguments, "--engine", "plain").stderr


def test_verify_says_which_operators_have_no_reference_but_the_plug_in(tare, plugin):
    write_case(tare.folder / "case", *with_example_node("Repeat", {"x": floats(3)}, times=2), {})
    said = tare.succeeds("verify", "case", "--against", "cpu", *plugin)
    assert "for lack of a plain one: com.example.Repeat\n" in said
