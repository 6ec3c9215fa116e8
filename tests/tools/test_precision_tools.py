"""verify and diff say where precision was lost."""

import json
import math
import shutil
import tomllib

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.cases import write_case
from support.command import SHAPES
from support.conv_chain import conv_chain
from support.faults import change_constant, find
from support.graphs import parse, peer_outputs
from support.halves import PRECISIONS, halved

HALF = ("--precision", "float16")


def report_of(tare, *arguments, status=1):
    result = tare(*arguments, "--json")
    assert result.returncode == status, result.stderr or result.stdout
    return json.loads(result.stdout)


def recorded(tare, model, inputs, name="case"):
    return write_case(tare.folder / name, model, inputs, {"y": peer_outputs(model, inputs)[0]})


def overflowing(length=12, at=5):
    """Its activations pass 65,504 after one convolution, and the next brings them back."""
    return conv_chain(length, {at: 1e5, at + 1: 1e-5})


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_bundled_detector_passes_and_a_wrong_weight_fails(each_device, tmp_path, precision):
    assert len(each_device.json("verify", SHAPES, "--precision", precision)["cases"]) == 5
    shutil.copytree(SHAPES / "test_data_set_0", tmp_path / "case" / "test_data_set_0")
    model = onnx.load(SHAPES / "model.onnx")
    factor = 1.2 if precision == "float16" else 2
    change_constant(model, find(model, "Conv", "backbone", 3), 1, lambda w: w * np.float32(factor))
    onnx.save(model, tmp_path / "case" / "model.onnx")
    (result,) = report_of(each_device, "verify", "case", "--precision", precision)["cases"]
    assert "it fails in float32 too" in result["message"]


def test_a_tolerance_that_is_given_still_holds(each_device):
    case = recorded(each_device, *conv_chain(6))
    each_device.succeeds("verify", case, *HALF)
    (result,) = report_of(each_device, "verify", case, *HALF, "--rtol=1e-5")["cases"]
    assert result["first_divergence"]["cause"] == "rounding"
    assert "it passes in float32" in result["message"]


@pytest.mark.parametrize("flags", [(), ("--no-optimize",), ("--against", "cpu")], ids=" ".join)
def test_the_first_overflow_is_named_with_its_range(each_device, flags):
    model, inputs = overflowing()
    case = recorded(each_device, model, inputs)
    (result,) = report_of(each_device, "verify", case, *HALF, *flags)["cases"]
    found = result["first_divergence"]
    assert (found["node"], found["op"], found["cause"]) == ("conv5", "Conv", "overflow")
    model.graph.output[0].name = "relu5"
    assert f"to {peer_outputs(model, inputs)[0].max():.4g}" in found["output"]["message"]
    assert "float16 ends at 65504" in found["output"]["message"]
    each_device.succeeds("verify", case, "--precision=bfloat16", *flags)


def test_an_input_or_a_weight_that_overflows_is_named_too(each_device):
    model, inputs = conv_chain(3, {0: 1e-5})
    case = recorded(each_device, model, {"x": inputs["x"] * np.float32(1e5)})
    found = report_of(each_device, "verify", case, *HALF)["cases"][0]["first_divergence"]
    assert (found["node"], found["op"], found["cause"]) == ("conv0", "Conv", "overflow")

    case = recorded(each_device, *conv_chain(3, {0: 1e-3, 1: 1e6, 2: 1e-3}), name="heavy")
    found = report_of(each_device, "verify", case, *HALF)["cases"][0]["first_divergence"]
    assert (found["node"], found["cause"]) == ("conv1", "overflow")
    assert "its weight 'w1'" in found["output"]["message"]


def test_a_file_in_16_bits_has_its_overflow_placed(each_device):
    model, inputs = conv_chain(6, {2: 500, 3: 500, 4: 1 / 500, 5: 1 / 500})
    case = recorded(each_device, model, inputs)
    onnx.save(halved(model), case / "model.onnx")
    flags = () if each_device.flags else HALF
    found = report_of(each_device, "verify", case, *flags)["cases"][0]["first_divergence"]
    assert (found["node"], found["cause"]) == ("conv3", "overflow")


@pytest.mark.parametrize("length", [12, 96])
def test_a_short_list_is_found_in_few_trials_and_mends_it(each_device, length):
    case = recorded(each_device, *overflowing(length))
    report = each_device.json("verify", case, *HALF, "--find-float32")
    assert report["keep_float32"] == ["conv6"]  # Then conv5 need not round what it gives.
    assert report["trials"] <= 3 + math.ceil(math.log2(length))
    each_device.succeeds("verify", case, *HALF, "--keep-float32", "conv6")

    settings = 'version = 1\nprecision = "float16"\n'
    (case / "tare.toml").write_text(settings)
    report_of(each_device, "verify", case)
    each_device.succeeds("verify", case, "--precision=float32")
    (case / "tare.toml").write_text(settings + 'keep_float32 = ["conv6"]\n')
    each_device.succeeds("verify", case)


def test_the_search_covers_each_case_and_says_when_nothing_helps(tare):
    recorded(tare, *overflowing(6, at=1), name="cases/a")
    recorded(tare, *overflowing(12, at=9), name="cases/b")
    arguments = "verify", "cases", *HALF, "--find-float32"
    kept = "conv2,conv10"
    assert f"--keep-float32 {kept}" in tare.succeeds(*arguments)
    tare.succeeds("verify", "cases", *HALF, "--keep-float32", kept)
    assert "conv99" in tare("verify", "cases", *HALF, "--keep-float32", kept + ",conv99").stderr

    onnx.save(conv_chain(6, {0: 2})[0], tare.folder / "cases" / "a" / "model.onnx")
    assert report_of(tare, *arguments)["keep_float32"] is None


def test_a_fault_that_is_spread_out_gets_a_stretch_of_nodes(tare):
    case = recorded(tare, *conv_chain(40, {5: 1e6, 30: 1e-6}))
    report = tare.json("verify", case, *HALF, "--find-float32")
    assert report["keep_float32"] == [f"conv{index}" for index in range(5, 31)]
    assert report["trials"] < 64


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('precision = "half"', "no precision 'half'"),
        ('keep_float32 = "conv0"', "a list of strings"),
        ('keep_float32 = ["conv7"]', "no node 'conv7'"),
    ],
)
def test_bad_settings_are_refused(tare, line, message):
    case = recorded(tare, *conv_chain(2))
    (case / "tare.toml").write_text(f"version = 1\n{line}\n")
    result = tare("verify", case)
    assert (result.returncode, message in result.stderr) == (2, True)


def test_a_recorded_case_keeps_its_precision(tare):
    record = "record", *tare.save(*conv_chain(4)), "-o", "case", "--force"
    settings = tare.folder / "case" / "tare.toml"
    for flags, precision, kept in [
        ((*HALF, "--keep-float32=conv1"), "float16", ["conv1"]),
        ((), "float16", ["conv1"]),
        (("--precision=bfloat16", "--keep-float32=conv0,conv3"), "bfloat16", ["conv0", "conv3"]),
    ]:
        tare.succeeds(*record, *flags)
        stored = tomllib.loads(settings.read_text())
        assert (stored["precision"], stored["keep_float32"]) == (precision, kept)
        tare.succeeds("verify", "case", "--rtol=0", "--atol=0", "--check-memory")
        report_of(tare, "verify", "case", "--rtol=0", "--atol=0", "--precision=float32")


def quantised(model, coarse):
    """With a QuantizeLinear and a DequantizeLinear after each Relu, and weights in 8 bits."""
    graph, nodes = model.graph, []
    weights = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
    del graph.initializer[:]

    def constant(name, array):
        graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    for node in graph.node:
        name = node.input[1] if node.op_type == "Conv" else node.output[0]
        if node.op_type == "Conv":
            step = np.abs(weights[name]).max() / np.float32(7 if node.name == coarse else 127)
            stored = constant(f"{name}_q", np.round(weights[name] / step).astype(np.int8))
            back = helper.make_node(
                "DequantizeLinear", [stored, constant(f"{name}_s", step)], [name]
            )
            nodes += [back, node]
        else:
            node.output[0], step = f"{name}_f", constant(f"{name}_s", np.float32(0.03))
            nodes += [
                node,
                helper.make_node("QuantizeLinear", [f"{name}_f", step], [f"{name}_q"]),
                helper.make_node("DequantizeLinear", [f"{name}_q", step], [name]),
            ]
    rebuilt = helper.make_graph(nodes, "q", graph.input, graph.output, graph.initializer)
    return helper.make_model(rebuilt, opset_imports=model.opset_import, ir_version=10)


def decibels(actual, expected):
    return 10 * np.log10(
        np.sum(np.float64(expected) ** 2) / np.sum((np.float64(actual) - expected) ** 2)
    )


def test_drift_ranks_a_quantised_models_nodes_by_their_own_error(each_device):
    model, inputs = conv_chain(8)
    files = each_device.save(model, inputs)
    newer = quantised(conv_chain(8)[0], coarse="conv3")
    onnx.save(newer, each_device.folder / "newer.onnx")
    report = report_of(each_device, "diff", files[0], "newer.onnx", files[1], "--html=page.html")
    first, second, *_ = drift = report["drift"]
    assert (first["node"], first["op"]) == ("conv3", "Conv")
    assert first["own_db"] < second["own_db"] - 10
    assert [row["own_db"] for row in drift] == sorted(row["own_db"] for row in drift)
    (ours,), (theirs,) = peer_outputs(newer, inputs), peer_outputs(model, inputs)
    last = next(row for row in drift if row["node"] == "relu7")
    assert last["total_db"] == pytest.approx(decibels(ours, theirs), abs=0.5)
    assert last["own_db"] > last["total_db"] + 10
    assert {change["op"] for change in report["changes"]} == {"Conv"}
    assert report["first_divergence"]["op"] == "Conv"
    assert report["outputs"][0]["worst_error"] == pytest.approx(
        np.abs(ours - theirs).max(), abs=0.04
    )
    page = (each_device.folder / "page.html").read_text()
    assert f"conv3 (Conv): {first['own_db']:.1f} dB" in page
    assert page.count("<rect") == 2 * len(drift)


@pytest.mark.parametrize("form", ["between Casts", "throughout", "by the flag"])
def test_drift_sees_through_the_casts_of_a_halved_model(each_device, form):
    # The weights of conv3 are so small that float16 has few digits left for them.
    model, inputs = conv_chain(6, {2: 1e3, 3: 2e-6, 4: 5e2})
    files = each_device.save(model, inputs)
    newer = model if form == "by the flag" else halved(model, form == "between Casts")
    onnx.save(newer, each_device.folder / "newer.onnx")
    flags = (*HALF, "--rtol=1e-3") if form == "by the flag" else ()
    report = report_of(each_device, "diff", files[0], "newer.onnx", files[1], *flags)
    assert report["drift"][0]["node"] == "conv3"
    assert all(55 < row["own_db"] < 85 for row in report["drift"][1:])
    assert "Cast" not in [row["op"] for row in [*report["changes"], report["first_divergence"]]]


def test_the_worst_error_of_a_diff_is_the_largest(tare):
    inputs = {"x": np.float32([1e-3, 1, 1000])}
    for name, terms in (("old", [0, 0, 0]), ("new", [0.05, 0, 0.5])):
        model = parse("g (float[3] x) => (float[3] y) { y = Add(x, t) }")
        model.graph.initializer.append(numpy_helper.from_array(np.float32(terms), "t"))
        onnx.save(model, tare.folder / f"{name}.onnx")
    np.savez(tare.folder / "inputs.npz", **inputs)
    (output,) = report_of(tare, "diff", "old.onnx", "new.onnx", "inputs.npz", "--atol=0.01")[
        "outputs"
    ]
    assert (output["worst_error"], output["worst_index"], output["failed"]) == (0.5, [2], 1)
