"""Models in float16 and bfloat16, and quantized ones."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

from support.cases import write_case, write_tensors
from support.command import assert_same
from support.graphs import f32, floats, model_of, peer_outputs, single_node
from support.sweeps import sweep

node = helper.make_node


def network(dtype, rounded_to):
    """With weights and an input that both 16-bit types hold exactly."""
    nodes = [
        node(
            "Conv", ["x", "filters"], ["features"], name="conv", kernel_shape=[3, 3], pads=[1] * 4
        ),
        node("Relu", ["features"], ["active"], name="relu"),
        node("GlobalAveragePool", ["active"], ["pooled"]),
        node("Flatten", ["pooled"], ["rows"]),
        node("Gemm", ["rows", "matrix"], ["scores"], name="gemm"),
        node("Softmax", ["scores"], ["y"]),
    ]
    arrays = {
        "x": floats(2, 8, 6, 6),
        "filters": floats(16, 8, 3, 3) / 8,
        "matrix": floats(16, 5) / 4,
    }
    arrays = {name: array.astype(rounded_to).astype(dtype) for name, array in arrays.items()}
    inputs = {"x": arrays.pop("x")}
    return model_of(nodes, inputs, constants=arrays), inputs


@pytest.mark.parametrize("flags", [(), ("--no-optimize",)], ids=["optimised", "node by node"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_network_in_16_bits_gives_float32s_answers_rounded(each_device, tmp_path, dtype, flags):
    model, inputs = network(dtype, dtype)
    write_tensors(tmp_path, "input", inputs)
    report = each_device.json("run", *each_device.save(model), "input_0.pb", "-o", "out", *flags)
    assert (report["outputs"][0]["dtype"], report["cpu_fallbacks"]) == (np.dtype(dtype).name, [])
    outputs = [array.astype(np.float32) for array in each_device.written(report)]
    # The pooled features and the answer are each rounded once.
    rtol = 2 * float(ml_dtypes.finfo(dtype).eps)
    assert_same(outputs, peer_outputs(*network(np.float32, dtype)), rtol=rtol)


def test_a_cast_that_the_model_asks_for_does_round(each_device):
    nodes = [
        node("Cast", ["x"], ["half"], to=onnx.TensorProto.FLOAT16),
        node("Neg", ["half"], ["negative"]),
        node("Cast", ["negative"], ["y"], to=onnx.TensorProto.FLOAT),
    ]
    inputs = {"x": f32(2049, 1e5)}
    assert_same(each_device.compute(model_of(nodes, inputs), inputs), [f32(-2048, -np.inf)])


def test_a_result_equals_its_own_stored_copy(each_device):
    nodes = [
        node("Sqrt", ["x"], ["root"]),
        node("Transpose", ["root"], ["stored"]),
        node("Equal", ["root", "stored"], ["y"]),
    ]
    inputs = {"x": np.float16([2, 3, 5])}
    assert_same(each_device.compute(model_of(nodes, inputs), inputs), [np.ones(3, bool)])


def test_operators_that_move_some_values_and_compute_others(each_device):
    halves = np.float16([1, 2, 4])
    model = single_node("ScatterElements", halves, np.int64([0, 0]), halves[1:], reduction="add")
    assert_same(each_device.compute(*model), [np.float16([7, 2, 4])])
    model = single_node("Resize", halves[:2], None, f32(2), mode="linear")
    assert_same(each_device.compute(*model), [np.float16([1, 1.25, 1.75, 2])])
    statistics = f32(2), f32(1), f32(1), f32(4)
    model = single_node("BatchNormalization", halves[:, None], *statistics, epsilon=0.0)
    assert_same(each_device.compute(*model), [halves[:, None]])


@sweep(dtype=[np.int8, np.uint8, np.int16, np.uint16], scales=[(), (3,), (2, 3, 2, 5)])
def test_quantizing_and_back(hold, case):
    shape = case["scales"]
    scales = np.asarray(np.abs(floats(*shape)) / 50 + 0.001, np.float32)
    zeros = np.asarray(np.abs(floats(*shape, seed=1)) * 20).astype(case["dtype"])
    options = {"axis": 2, "block_size": 3} if len(shape) == 4 else {}
    hold("QuantizeLinear", floats(2, 3, 4, 5) * 3, scales, zeros, **options)
    steps = (np.abs(floats(2, 3, 4, 5)) * 30).astype(case["dtype"])
    hold("DequantizeLinear", steps, scales, zeros, **options)


def test_quantizing_rounds_ties_to_even_and_saturates(each_device):
    values = f32(0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -np.inf)
    model = single_node("QuantizeLinear", values, np.float32(1), np.int8(1))
    assert_same(each_device.compute(*model), [np.int8([1, 3, 3, 1, -1, 127, -128])])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_verify_forgives_one_step_of_a_16_bit_type_and_not_three(tare, tmp_path, dtype):
    model, inputs = single_node("Abs", np.ones(4, dtype))
    for steps, status in ((1, 0), (3, 1)):
        answer = np.full(4, 1 + steps * float(ml_dtypes.finfo(dtype).eps)).astype(dtype)
        assert (
            tare("verify", write_case(tmp_path, model, inputs, {"y0": answer})).returncode == status
        )
