"""Each planted fault is caught, and placed at its node. Honest differences pass."""

import json
import shutil

import numpy as np
import onnx
import pytest

from support.cases import write_case, write_tensors
from support.command import SHAPES, Command, assert_same, read_tensors
from support.faults import FAULTS, find, rename_everything, scaled_weight
from support.graphs import floats, model_of, peer_outputs

PICTURE = SHAPES / "test_data_set_0" / "input_0.pb"


def failing_json(tare, *arguments):
    result = tare(*arguments, "--json")
    assert result.returncode == 1, result.stderr or result.stdout
    return json.loads(result.stdout)


@pytest.fixture
def case(tmp_path):
    shutil.copytree(SHAPES / "test_data_set_0", tmp_path / "case" / "test_data_set_0")
    shutil.copy(SHAPES / "model.onnx", tmp_path / "case")
    return tmp_path / "case"


@pytest.fixture
def model():
    return onnx.load(SHAPES / "model.onnx")


def with_wrong_kernel(tare, build, description):
    flags = (*tare.flags, "--plugin", build / "lib" / "wrong_kernel.so")
    return Command(
        tare.program, tare.folder, flags, tare.environment | {"WRONG_KERNEL": description}
    )


def test_honest_rounding_passes(each_device):
    assert len(each_device.json("verify", SHAPES)["cases"]) == 5
    assert each_device.json("verify", SHAPES, "--against", "cpu")["passed"]


@pytest.mark.slow_if_sanitized
@pytest.mark.parametrize("renames", [False, True], ids=["by name", "by structure"])
@pytest.mark.parametrize("plant", FAULTS)
def test_verify_catches_a_fault_and_diff_places_it(tare, case, model, plant, renames):
    culprit = plant(model)
    if renames:
        rename_everything(model)
    onnx.save(model, case / "model.onnx")
    assert not failing_json(tare, "verify", case)["cases"][0]["passed"]

    report = failing_json(tare, "diff", SHAPES, case, PICTURE)
    assert not report["same"]
    found = report["first_divergence"]
    assert (found["node"], found["op"]) == (culprit.name, culprit.op_type)
    assert culprit.name in [change["node"] for change in report["changes"]]
    assert len(report["changes"]) <= 2


def test_diff_finds_a_renamed_model_the_same(each_device, case, model):
    rename_everything(model)
    onnx.save(model, case / "model.onnx")
    report = each_device.json("diff", SHAPES, case, PICTURE)
    assert (report["same"], report["first_divergence"], report["changes"]) == (True, None, [])


def test_intermediate_tensors_place_a_fault_of_the_export(each_device, case, model):
    watched = [node for node in model.graph.node if node.op_type == "Conv"][:6]
    source = onnx.load(SHAPES / "model.onnx")
    del source.graph.output[:]
    source.graph.output.extend(
        onnx.helper.make_empty_tensor_value_info(n.output[0]) for n in watched
    )
    (image,) = read_tensors(case / "test_data_set_0", "input")
    # By value, by node and by scope.
    names = [node.output[0] for node in watched[:3]] + [watched[3].name.removesuffix("Conv")]
    names += [node.name for node in watched[4:]]
    recorded = dict(zip(names, peer_outputs(source, {"image": image}), strict=True))
    write_tensors(case / "test_data_set_0", "intermediate", recorded)
    assert "6 intermediate tensors agree" in each_device.succeeds("verify", case)

    culprit = scaled_weight(model)
    onnx.save(model, case / "model.onnx")
    (result,) = failing_json(each_device, "verify", case)["cases"]
    found = result["first_divergence"]
    assert (found["node"], found["cause"]) == (culprit.name, "recorded")
    assert f"agrees is that of node '{watched[2].name}'" in result["message"]

    write_tensors(case / "test_data_set_0", "intermediate", {"misspelt": image})
    result = each_device("verify", case)
    assert (result.returncode, "'misspelt'" in result.stderr) == (2, True)


@pytest.mark.parametrize("against", [(), ("--against", "cpu")], ids=["recorded", "against"])
@pytest.mark.parametrize("op", ["Resize", "Softmax", "ConvTranspose"])
def test_a_wrong_cuda_kernel_is_named_and_reduced(on_cuda, tare, build, case, model, op, against):
    faulty = with_wrong_kernel(on_cuda, build, f"{op},cuda,1.01")
    (result,) = failing_json(faulty, "verify", case, *against, "--reduce", "small")["cases"]
    found = result["first_divergence"]
    assert (found["node"], found["op"]) == (find(model, op).name, op)
    assert (found["cause"], found["engine"]) == ("kernel", "planted")
    assert "mean" in found["inputs"][0]
    assert "stays without optimisation" in result["message"]

    small = onnx.load(tare.folder / "small" / "model.onnx")
    onnx.checker.check_model(small, full_check=True)
    assert [node.op_type for node in small.graph.node if node.op_type != "Identity"] == [op]
    data_set = tare.folder / "small" / "test_data_set_0"
    names = [port.name for port in small.graph.input]
    inputs = dict(zip(names, read_tensors(data_set, "input"), strict=True))
    assert_same(read_tensors(data_set, "output"), peer_outputs(small, inputs), atol=1e-5)
    on_cuda.succeeds("verify", "small")
    failing_json(faulty, "verify", "small")


def test_a_wrong_kernel_of_an_idiom_is_named_and_reduced_to_its_nodes(on_cuda, build, case, model):
    faulty = with_wrong_kernel(on_cuda, build, "tare.PyramidRoiAlign,cuda,1.01")
    (result,) = failing_json(faulty, "verify", case, "--reduce", "small")["cases"]
    found = result["first_divergence"]
    assert (found["op"], found["cause"]) == ("tare.PyramidRoiAlign", "kernel")
    assert find(model, "RoiAlign").name in found["merged"]
    assert "goes away without optimisation" in result["message"]
    on_cuda.succeeds("verify", "small")
    failing_json(faulty, "verify", "small")


@pytest.mark.parametrize("flags", [(), ("--no-optimize",)], ids=["optimised", "as it is"])
def test_a_plug_ins_kernel_is_not_its_own_reference(tare, build, flags):
    nodes = [onnx.helper.make_node("Tanh", ["x"], ["y"], "culprit")]
    inputs = {"x": floats(30)}
    write_case(tare.folder / "case", model_of(nodes, inputs), inputs, {})
    arguments = "verify", "case", "--against", "cpu", *flags
    with_wrong_kernel(tare, build, "Tanh,cpu,1").succeeds(*arguments)
    (result,) = failing_json(with_wrong_kernel(tare, build, "Tanh,cpu,1.01"), *arguments)["cases"]
    found = result["first_divergence"]
    assert (found["node"], found["cause"], found["engine"]) == ("culprit", "kernel", "planted")


def test_a_fault_that_only_a_fusion_shows_is_seen_as_the_graph_really_runs(
    each_device, build, case, model
):
    device = "cuda" if each_device.flags else "cpu"
    faulty = with_wrong_kernel(each_device, build, f"Gemm,{device},unfused")
    (result,) = failing_json(faulty, "verify", case, "--reduce", "small")["cases"]
    found = result["first_divergence"]
    assert (found["node"], found["cause"]) == (find(model, "Gemm").name, "kernel")
    assert found["merged"] == [find(model, "Relu", "box_head").name]
    assert "goes away without optimisation" in result["message"]
    failing_json(faulty, "verify", "small")
    faulty.succeeds("verify", "small", "--no-optimize")


def test_small_errors_that_add_up_are_not_blamed_on_a_kernel(on_cuda, build, tmp_path):
    nodes = [onnx.helper.make_node("Neg", [f"x{step}"], [f"x{step + 1}"]) for step in range(20)]
    inputs = {"x0": floats(3000)}
    write_case(tmp_path / "chain", model_of(nodes, inputs, ["x20"]), inputs, {"x20": inputs["x0"]})
    faulty = with_wrong_kernel(on_cuda, build, "Neg,cuda,1.0003")
    (result,) = failing_json(faulty, "verify", "chain", "--against", "cpu")["cases"]
    found = result["first_divergence"]
    assert (found["node"], found["cause"]) == ("x4", "rounding")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("op", ["Attention", "Softmax"])
def test_a_fault_in_a_part_of_a_node_is_reduced_to_that_node(on_cuda, build, op, dtype):
    # The fused kernel does not give the scores, so such an Attention is expanded.
    ports = (["t"] * 3, ["a", "", "", "scores"]) if op == "Attention" else (["t"], ["a"])
    nodes = [
        onnx.helper.make_node("Tanh", ["x"], ["t"]),
        onnx.helper.make_node(op, *ports, "culprit"),
        onnx.helper.make_node("Neg", ["a"], ["y"]),
    ]
    inputs = {"x": floats(1, 2, 40, 32).astype(dtype)}
    write_case(
        on_cuda.folder / "case", model_of(nodes, inputs, opset=23), inputs, {"y": inputs["x"]}
    )
    faulty = with_wrong_kernel(on_cuda, build, "Softmax,cuda,1.5")
    (result,) = failing_json(faulty, "verify", "case", "--against", "cpu", "--reduce", "small")[
        "cases"
    ]
    assert result["first_divergence"]["node"] == "culprit"
    small = onnx.load(on_cuda.folder / "small" / "model.onnx")
    assert [node.op_type for node in small.graph.node] == [op]
    on_cuda.succeeds("verify", "small")
    failing_json(faulty, "verify", "small")


def test_a_node_that_one_device_takes_whole_does_not_confuse_the_parts_after_it(on_cuda, build):
    # The first gives zeros, which the wrong factor leaves as they are.
    nodes = [
        onnx.helper.make_node("InstanceNormalization", ["x", "zeros", "zeros"], ["normal"]),
        onnx.helper.make_node("LpNormalization", ["normal"], ["unit"]),
        onnx.helper.make_node("InstanceNormalization", ["unit", "zeros", "bias"], ["y"]),
    ]
    inputs = {"x": floats(1, 4, 600), "zeros": np.zeros(4, np.float32), "bias": floats(4)}
    write_case(on_cuda.folder / "case", model_of(nodes, inputs), inputs, {"y": inputs["x"]})
    faulty = with_wrong_kernel(on_cuda, build, "InstanceNormalization,cuda,1.5")
    (result,) = failing_json(faulty, "verify", "case", "--against", "cpu")["cases"]
    found = result["first_divergence"]
    assert (found["node"], found["engine"]) == ("y", "planted")
