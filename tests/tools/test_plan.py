"""`tare plan`, and the limit that it promises."""

import json
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from support.command import SHAPES, Command, assert_same
from support.graphs import floats, model_of, parse, peer_outputs

MEBIBYTE = 1 << 20


@pytest.fixture
def network(tare):
    """Saved as model.onnx: convolutions whose fastest engine enlarges their weights."""
    nodes = []
    for layer in range(3):
        nodes.append(make_node("Conv", [f"x{layer}", f"w{layer}"], [f"c{layer}"], pads=[1] * 4))
        nodes.append(make_node("Relu", [f"c{layer}"], [f"x{layer + 1}"]))
    weights = {f"w{layer}": floats(128, 128, 3, 3, seed=layer) / 30 for layer in range(3)}
    inputs = {"x0": floats(1, 128, 28, 28)}
    model = model_of(nodes, inputs, ["x3"], weights)
    tare.save(model, inputs)
    return model, inputs


def plan_of(tare, text, *flags):
    onnx.save(parse(text), tare.folder / "model.onnx")
    return tare.json("plan", "model.onnx", *flags)


def test_a_large_result_of_a_later_stage_is_not_held_beside_its_arena(tare):
    text = """g (float[2048] x) => (float[2048, 4096] y) {
        places = NonZero(x)
        row = Cast <to = 1> (places)
        column = Transpose(row)
        square = MatMul(column, row)
        sums = ReduceMax(square)
        sizes = Constant <value_ints = [2048, 4096]> ()
        y = Expand(sums, sizes) }"""
    report = tare.json("run", *tare.save(parse(text), {"x": np.ones(2048, np.float32)}))
    assert 32 << 20 < report["memory"]["peak_bytes"] < 33 << 20
    assert plan_of(tare, text)["total_bytes"] >= report["memory"]["peak_bytes"]


def test_a_plan_counts_what_is_alive_at_once(tare):
    text = """g (float[1024] x) => (float[1] y) {
        a = Exp(x)
        b = Neg(a)
        c = Abs(x)
        d = Concat <axis = 0> (b, c)
        y = ReduceSum(d) }"""
    plan = plan_of(tare, text)
    # Exp and Neg are a chain, and d is as large as b and c together.
    assert plan["arena_bytes"] == plan["lower_bound_bytes"] == 4 * 4096
    assert (plan["weights_bytes"], plan["inputs_bytes"], plan["exact"]) == (0, 4096, True)
    assert plan["total_bytes"] == 5 * 4096 + 4
    assert plan["peak"]["node"] == "d"
    assert [tensor["name"] for tensor in plan["peak"]["tensors"]] == ["d", "b", "c"]


@pytest.mark.usefixtures("network", "arenas")
def test_the_total_is_a_limit_that_works_and_the_peak_is_just_under_it(each_device):
    plan = each_device.json("plan", "model.onnx", "inputs.npz")
    report = each_device.json(
        "bench", "model.onnx", "inputs.npz", "--memory-limit", plan["total_bytes"], "--runs=2"
    )
    assert (report["lean_nodes"], report["system_allocations_per_run"]) == ([], 0)
    page = 2 * MEBIBYTE if each_device.flags else 1
    assert 0 <= plan["total_bytes"] - report["memory"]["peak_bytes"] < page


def test_a_tight_limit_takes_leaner_engines_and_a_tighter_one_names_the_size(each_device, network):
    model, inputs = network
    run = ("run", "model.onnx", "inputs.npz", "--memory-limit")
    message = each_device.fails(*run, "100", status=3)
    enough = message.split("try --memory-limit ")[1].split(",")[0].split(";")[0]
    report = each_device.json(*run, enough)
    assert report["lean_nodes"]
    assert report["memory"]["peak_bytes"] <= report["memory"]["limit_bytes"]
    assert_same(each_device.outputs(*run[1:], enough), peer_outputs(model, inputs), atol=1e-4)
    assert "leaner engines" in each_device.succeeds(*run, enough)

    result = each_device("plan", *run[1:], "1MiB", "--json")
    assert (result.returncode, json.loads(result.stdout)["exact"]) == (3, True)


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize("limit", ["12MiB", "21000000"])
def test_the_largest_batch_runs_and_one_more_does_not(each_device, limit):
    flags = ("model.onnx", "--memory-limit", limit)
    batch = each_device.json("plan", *flags, "--shape", "x0=1x128x28x28", "--max-batch")[
        "max_batch"
    ]
    assert batch > 1
    each_device.succeeds("bench", *flags, "--runs=1", "--shape", f"x0={batch}x128x28x28")
    each_device.fails("bench", *flags, "--shape", f"x0={batch + 1}x128x28x28", status=3)


@pytest.mark.usefixtures("network")
def test_with_no_limit_the_batch_fills_the_free_memory(on_cuda):
    on_cuda.environment["TARE_SIM_DEVICES"] = "64MiB"
    plan = on_cuda.json("plan", "model.onnx", "inputs.npz", "--max-batch")
    on_cuda.succeeds(
        "bench", "model.onnx", "--runs=1", "--shape", f"x0={plan['max_batch']}x128x28x28"
    )
    on_cuda.fails(
        "bench", "model.onnx", "--shape", f"x0={plan['max_batch'] + 1}x128x28x28", status=3
    )


@pytest.mark.usefixtures("network")
def test_planning_needs_neither_a_gpu_nor_the_memory(tare, on_cuda, sanitized):
    if sanitized:
        pytest.skip("a build with sanitizers has only the simulated back end")
    huge = ("plan", "model.onnx", "--shape", "x0=100000x128x280x280", "--device", "cuda")
    without = Command(tare.program, tare.folder, (), {"CUDA_VISIBLE_DEVICES": ""}).json(*huge)
    assert without["inputs_bytes"] == 100000 * 128 * 280 * 280 * 4
    assert without == on_cuda.with_flags().json(*huge)


def test_where_data_decides_sizes_are_bounded_or_named_and_a_sample_is_measured(each_device):
    plan = each_device.json("plan", SHAPES, "--shape", "image=3x128x128")
    assert (plan["exact"], plan["measured_bytes"]) == (False, None)
    assert plan["bounded_nodes"] == ["/rpn/Slice_11", "/roi_heads/Slice_11"]
    assert plan["unbounded_nodes"] == []
    assert plan["weights_bytes"] < plan["least_bytes"] < plan["total_bytes"]

    plan = each_device.json("plan", SHAPES, SHAPES / "picture.png")
    report = each_device.json("run", SHAPES, SHAPES / "picture.png")
    assert plan["least_bytes"] <= plan["measured_bytes"] == report["memory"]["peak_bytes"]
    each_device.succeeds(
        "run", SHAPES, SHAPES / "picture.png", "--memory-limit", plan["total_bytes"]
    )
    assert "batch size is fixed" in each_device.fails(
        "plan", SHAPES, SHAPES / "picture.png", "--max-batch"
    )


BRANCHES = """{} y = If (c) <
    then_branch = t () => (float[] p) {{ p = Concat <axis = 0> (x, x, x) }},
    else_branch = e () => (float[] q) {{ q = Neg(x) }}> }}"""
LOOP = """g (float[1000] x) => (float[] last, float[] all) <int64 n = {7}> {
    last, all = Loop (n, , x) <body = b (int64 i, bool go, float[] v) =>
        (bool on, float[] w, float[] s) {
        on = Identity(go)  w = Tanh(v)  s = Neg(w) }> }"""


@pytest.mark.parametrize(
    ("text", "is_exact"),
    [
        (
            BRANCHES.format(
                "g (float[1000] x) => (float[] y) <int64 k = {9}> { n = Size(x) c = Greater(n, k)"
            ),
            True,
        ),
        (
            BRANCHES.format(
                "g (float[1000] x) => (float[] y) <float k = {0}> {"
                " n = ReduceMax <keepdims = 0> (x) c = Greater(n, k)"
            ),
            False,
        ),
        (LOOP, False),
        ("g (float[1000] x) => (int64[] y) { y = NonZero(x) }", False),
    ],
    ids=["branch on a shape", "branch on data", "loop", "NonZero"],
)
def test_branches_and_loops_are_followed_or_bounded(tare, text, is_exact):
    plan = plan_of(tare, text)
    np.save(tare.folder / "x.npy", np.ones(1000, np.float32))
    peak = tare.json("run", "model.onnx", "x.npy")["memory"]["peak_bytes"]
    assert (plan["exact"], plan["unbounded_nodes"]) == (is_exact, [])
    assert peak <= plan["total_bytes"] <= (peak if is_exact else peak * 1.3)


def test_the_worked_example_is_what_is_printed(tare, example):
    graph, listing = example.split("}\n", 1)
    model = parse(graph + "}")
    for name, shape in {"w": (16, 32), "b": (32,), "threshold": ()}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, "f"), name))
    onnx.save(model, tare.folder / "model.onnx")
    flags = ("plan", "model.onnx", "--shape", "x=4x2x8")
    assert tare.succeeds(*flags, "--steps") == f"{listing}\n{tare.succeeds(*flags)}"
    assert tare.json(*flags, "--steps")["steps"] == listing.splitlines()


def test_the_steps_of_a_gpu_show_its_copies_and_those_of_a_body_are_indented(on_cuda):
    text = BRANCHES.format(
        "g (float[2000] x) => (float[] y) <float k = {0}> {"
        " n = ReduceMax <keepdims = 0> (x) c = Greater(n, k)"
    )
    steps = plan_of(on_cuda, text, "--steps")["steps"]
    call = next(index for index, line in enumerate(steps) if line.startswith("  call     y (If"))
    assert [line.split()[0] for line in steps[:call]].count("download") == 1
    nested = [line.split()[1] for line in steps if line.startswith("    launch")]
    assert nested == ["p", "q"]


def test_shapes_that_the_model_cannot_take_are_an_error_at_their_node(tare):
    onnx.save(
        parse("g (float[n] a, float[m] b) => (float[] y) { y = Add(a, b) }"), tare.folder / "m"
    )
    assert "node 'y' (Add)" in tare.fails("plan", "m", "--shape", "a=3", "--shape", "b=4")


def test_the_picture_has_a_rectangle_for_each_tensor_and_names_stay_text(tare):
    names = ["x", "<script>&", "b", "c"]
    nodes = [make_node("Concat", [x, x], [y], axis=0) for x, y in pairwise(names)]
    inputs = {"x": floats(64)}
    tare.succeeds("plan", *tare.save(model_of(nodes, inputs, ["c"]), inputs), "--svg", "plan.svg")
    picture = ElementTree.parse(tare.folder / "plan.svg").getroot()
    rectangles = picture.findall("{*}rect")
    assert [rectangle[0].text.split(":")[0] for rectangle in rectangles] == names[1:]
    heights = [float(rectangle.get("height")) for rectangle in rectangles]
    assert heights == pytest.approx([heights[0] * factor for factor in (1, 2, 4)], rel=1e-3)
    assert "peak at c" in [text.text for text in picture.findall("{*}text")]


@pytest.mark.usefixtures("arenas")
def test_with_a_sample_the_picture_has_what_a_run_held(each_device):
    nodes = [make_node("Concat", [x, x], [y], y, axis=0) for x, y in pairwise("xabc")]
    inputs = {"x": floats(1 << 16)}
    model, sample = each_device.save(model_of(nodes, inputs, ["c"]), inputs)
    each_device.succeeds("plan", model, "--shape", "x=65536", "--svg", "plan.svg")
    assert "measured" not in (each_device.folder / "plan.svg").read_text()
    each_device.succeeds("plan", model, sample, "--svg", "plan.svg")
    picture = ElementTree.parse(each_device.folder / "plan.svg").getroot()
    assert "━ measured, at most 3.5 MiB" in [text.text for text in picture.findall("{*}text")]
    top = min(float(rectangle.get("y")) for rectangle in picture.findall("{*}rect"))
    assert f"V{top:.1f}H" in picture.find("{*}path[@id='measured']").get("d")
