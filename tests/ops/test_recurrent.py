"""RNN, GRU and LSTM, against ONNX Runtime."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import floats, peer_outputs, single_node
from support.sweeps import check, sweep

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, FEATURES, UNITS = 5, 3, 4, 19


def arrays_for(op, directions=1, lengths=None, steps=STEPS):
    rows = GATES[op] * UNITS
    arrays = [floats(steps, BATCH, FEATURES), floats(directions, rows, FEATURES) / 2]
    arrays += [floats(directions, rows, UNITS) / 4, floats(directions, 2 * rows), lengths]
    arrays.append(floats(directions, BATCH, UNITS))
    if op == "LSTM":
        arrays += [floats(directions, BATCH, UNITS, seed=1), floats(directions, 3 * UNITS)]
    return arrays


def options_for(op, **more):
    return {"hidden_size": UNITS, "outputs": 3 if op == "LSTM" else 2, **more}


@sweep(op=list(GATES), direction=["forward", "reverse", "bidirectional"], ragged=[False, True])
def test_directions_and_lengths(hold, case):
    op, directions = case["op"], 2 if case["direction"] == "bidirectional" else 1
    arrays = arrays_for(op, directions, np.int32([5, 1, 3]) if case["ragged"] else None)
    computed = 8 if case["ragged"] else 1
    hold(op, *arrays, **options_for(op, direction=case["direction"], computed=computed))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.5}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu"]}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Tanh", "Relu"],
                "activation_alpha": [0.3],
                "activation_beta": [0.4],
            },
        ),
    ],
)
def test_attributes(each_device, op, attributes):
    check(each_device, op, *arrays_for(op), **options_for(op, **attributes))


@pytest.mark.parametrize("op", GATES)
def test_batch_first_gives_the_same_answers_transposed(each_device, op):
    arrays, options = arrays_for(op, 2), options_for(op, direction="bidirectional")
    sequence, *states = peer_outputs(*single_node(op, *arrays, **options))
    for index in (0, 5, 6)[: len(states) + 1]:
        arrays[index] = arrays[index].swapaxes(0, 1).copy()
    expected = [sequence.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    outputs = each_device.compute(*single_node(op, *arrays, layout=1, **options))
    assert_same(outputs, expected, atol=1e-5)


def test_no_steps_leave_the_initial_state(each_device):
    arrays = arrays_for("LSTM", steps=0)
    outputs = each_device.compute(*single_node("LSTM", *arrays, **options_for("LSTM")))
    assert_same(outputs, [np.zeros((0, 1, BATCH, UNITS), np.float32), arrays[5], arrays[6]])


def test_the_plan_is_exact_and_nothing_leaves_the_device(each_device):
    arguments = each_device.save(*single_node("GRU", *arrays_for("GRU"), **options_for("GRU")))
    plan, report = each_device.json("plan", *arguments), each_device.json("run", *arguments)
    assert (plan["exact"], report["cpu_fallbacks"]) == (True, [])
    assert report["memory"]["peak_bytes"] <= plan["total_bytes"]


@pytest.mark.parametrize(
    ("message", "changes", "attributes"),
    [
        ("more than the input has", {4: np.int32([5, 6, 1])}, {}),
        ("length is negative", {4: np.int32([5, -1, 1])}, {}),
        ("sequence_lens", {4: np.int32([5, 1])}, {}),
        ("initial_h", {5: floats(1, 2, UNITS)}, {}),
        ("expected R", {2: floats(1, 4 * UNITS, 3)}, {}),
        ("expected 2 directions", {}, {"direction": "bidirectional"}),
        ("an activation is 'Affine'", {}, {"activations": ["Affine", "Tanh", "Tanh"]}),
        ("expected 3 activations", {}, {"activations": ["Tanh"]}),
    ],
)
def test_a_refusal_names_the_node_and_the_cause(each_device, message, changes, attributes):
    arrays = [changes.get(index, array) for index, array in enumerate(arrays_for("LSTM"))]
    model = single_node("LSTM", *arrays, **options_for("LSTM", **attributes))
    error = each_device.fails("run", *each_device.save(*model))
    assert "node 'under_test' (LSTM" in error
    assert message in error
