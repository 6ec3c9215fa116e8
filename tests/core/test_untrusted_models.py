"""A model that is endless, or past a limit, is stopped or refused."""

import signal
import subprocess

import numpy as np
import pytest
from onnx import helper

from support.command import assert_same
from support.files import run_within_100_mib
from support.graphs import f32, model_of, parse, single_node
from support.netdef import field, net, op, write_pair

ENDLESS = """g (float[1] x) => (float[1] y) <bool on = {1}> {
    y = Loop("", on, x) <body = b (int64 i, bool go, float[1] a) => (bool go, float[1] b) {
        b = Neg(a)
    }>
}"""


@pytest.mark.parametrize("command", [("run",), ("bench",), ("record", "-o", "case")], ids=str)
def test_a_timeout_ends_an_endless_loop(each_device, command):
    arguments = each_device.save(parse(ENDLESS), {"x": f32(1)})
    error = each_device.fails(*command, *arguments, "--timeout", "0.05")
    assert "node 'y' (Loop)" in error
    assert "passed its timeout of 0.05 s" in error


def test_a_timeout_leaves_a_quick_run_alone_and_must_be_positive(tare):
    arguments = tare.save(*single_node("Neg", f32(1)))
    assert_same(tare.outputs(*arguments, "--timeout", "1e300"), [f32(-1)])
    for seconds in ("0", "-1", "nan"):
        assert "more than 0 seconds" in tare.fails("run", *arguments, f"--timeout={seconds}")


def test_ctrl_c_ends_an_endless_loop_and_leaves_no_file(tare, tmp_path):
    arguments = tare.save(parse(ENDLESS), {"x": np.float64([1])})
    command = [tare.program, "run", *arguments, "-o", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "converted" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert not (tmp_path / "out").exists()


def refusal_of(tare, graph):
    opset = field(8, field(2, 21))
    (tare.folder / "model.onnx").write_bytes(field(1, 10) + field(7, graph) + opset)
    return run_within_100_mib(tare, "run", "model.onnx")


def test_too_many_nodes_or_fields(tare):
    node = field(
        1, helper.make_node("Neg", ["x"], ["y"], "a name of some length").SerializeToString()
    )
    assert "at most 1000000 nodes" in refusal_of(tare, node * 1_000_001)
    assert "at most 16000000 names" in refusal_of(tare, field(11, b"") * 16_000_001)
    assert "at most 16000000 names" in refusal_of(tare, field(5, field(13, b"") * 16_000_001))


def test_too_many_caffe2_operators(tare, tmp_path):
    write_pair(tmp_path, [], {}, "y")
    (tmp_path / "net/predict_net.pb").write_bytes(net([op("Relu", "x", "x")] * 1_000_001, "x", "x"))
    assert "at most 1000000 nodes" in run_within_100_mib(tare, "run", "net")


def nested_branches(depth):
    """As bytes, since Protobuf itself goes no deeper than about 30."""
    output = field(12, field(1, "x"))
    graph = output
    for _ in range(depth):
        branches = (("then_branch", graph), ("else_branch", output))
        attributes = b"".join(
            field(5, field(1, name) + field(20, 5) + field(6, g)) for name, g in branches
        )
        graph = field(1, field(1, "on") + field(2, "y") + field(4, "If") + attributes) + field(
            12, field(1, "y")
        )
    return graph


def test_graphs_nested_up_to_the_limit_run_and_past_it_are_refused(tare, tmp_path):
    inputs = {"x": f32(3), "on": np.array(True)}
    model = model_of([], inputs, outputs=())
    model.graph.MergeFromString(nested_branches(29))
    assert_same(tare.compute(model, inputs), [f32(3)])
    assert "nested at most" in refusal_of(tare, nested_branches(3000))


def test_too_many_axes(tare):
    model, _ = single_node("Neg", np.zeros((1,) * 13, np.float32), computed=0)
    assert "12" in refusal_of(tare, model.graph.SerializeToString())
    model, inputs = single_node("Unsqueeze", f32(1), np.arange(12))
    assert "12" in tare.fails("run", *tare.save(model, inputs))


@pytest.mark.parametrize(
    "graph",
    [
        field(11, field(2, field(1, field(2, field(1, b"") * 5_000_000)))),
        field(5, field(1, 1) * 15_000_000),
        field(5, field(1, b"\1" * 15_000_000)),
    ],
    ids=["input", "weight", "packed"],
)
def test_millions_of_axes(tare, graph):
    assert "at most 12 axes" in refusal_of(tare, graph)


@pytest.mark.parametrize(
    ("op_type", "arrays"),
    [
        ("Gather", (f32(1, 2), [0, 2])),
        ("GatherElements", (f32(1, 2), [-3])),
        ("GatherND", (f32(1, 2), [[2**40]])),
        ("ScatterElements", (f32(1, 2), [2], f32(1))),
        ("ScatterND", (f32(1, 2), [[-3]], f32(1))),
        ("RoiAlign", (np.ones((1, 1, 2, 2), "f"), f32([0, 0, 1, 1]), [1])),
        ("SoftmaxCrossEntropyLoss", (f32([1, 2]), [2])),
    ],
)
def test_an_index_from_data_is_checked_on_every_device(each_device, op_type, arrays):
    error = each_device.fails("run", *each_device.save(*single_node(op_type, *arrays, computed=3)))
    assert "node 'under_test'" in error
    assert "index" in error


def test_a_long_chain_of_constants_keeps_only_its_end(tare):
    nodes = [helper.make_node("Neg", [f"v{n}"], [f"v{n + 1}"]) for n in range(100)]
    nodes.append(helper.make_node("Add", ["v100", "x"], ["y"]))
    start, inputs = np.arange(16000, dtype=np.float32), {"x": f32(1)}
    model = model_of(nodes, inputs, constants={"v0": start})
    assert_same(tare.compute(model, inputs, "--memory-limit", "1MiB"), [start + 1])
