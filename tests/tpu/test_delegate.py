"""What becomes a program, how often it is compiled, and the memory that it is counted for."""

import json
import os

import numpy as np
import onnx
import pytest

from support.cases import write_case
from support.command import ROOT, assert_same
from support.graphs import floats, model_of, parse, peer_outputs
from support.package import tare
from support.pjrt import NOTHING
from support.programs import shell
from support.quantized import integers

WEIGHTS = {"filters": floats(8, 3, 3, 3), "matrix": floats(8, 500)}
WEIGHTS_BYTES = sum(array.nbytes for array in WEIGHTS.values())


def network():
    """With free sizes, and arithmetic on them."""
    model = parse("""g (float[n, 3, h, w] x) => (y) <int64[1] rest = {-1}> {
        features = Conv <pads = [1, 1, 1, 1]> (x, filters)
        bent = Tanh(features)
        pooled = GlobalAveragePool(bent)
        rows = Shape <end = 1> (pooled)
        sizes = Concat <axis = 0> (rows, rest)
        flat = Reshape(pooled, sizes)
        y = MatMul(flat, matrix)
    }""")
    for node in model.graph.node:
        node.name = node.output[0]
    model.graph.initializer.extend(model_of([], {}, (), WEIGHTS).graph.initializer)
    return model


def image(batch=2, side=32):
    return {"x": floats(batch, 3, side, side)}


def test_shape_arithmetic_and_views_do_not_end_a_program(on_tpu):
    outputs, fallbacks = on_tpu.computed(network(), image())
    assert_same(outputs, peer_outputs(network(), image()))
    assert (fallbacks, len(on_tpu.logged("compile")), len(on_tpu.logged("run"))) == ([], 1, 1)
    steps = on_tpu.json("plan", "model.onnx", "inputs.npz", "--steps")["steps"]
    assert ["y (program of 4 nodes, stablehlo)" in step for step in steps].count(True) == 1


def test_quantized_weights_reach_the_chip_as_floats_once(on_tpu):
    model = parse("""g (float[n, c, h, w] x) => (y) <float step = {0.01}> {
        filters = DequantizeLinear(stored_filters, step)
        matrix = DequantizeLinear(stored_matrix, step)
        features = Conv(x, filters)
        y = MatMul(features, matrix)
    }""")
    stored = {"stored_filters": integers(np.int8, 256, 256, 1, 1)}
    stored["stored_matrix"] = integers(np.int8, 16, 20)
    model.graph.initializer.extend(model_of([], {}, (), stored).graph.initializer)
    inputs = {"x": floats(1, 256, 1, 16) / 100}
    outputs, fallbacks = on_tpu.computed(model, inputs)
    assert_same(outputs, peer_outputs(model, inputs), atol=1e-5)
    assert (fallbacks, len(on_tpu.logged("run"))) == ([], 1)


@pytest.mark.parametrize("flags", [(), ("--no-optimize",)], ids=" ".join)
def test_a_program_ends_only_where_the_cpu_needs_its_results(on_tpu, flags):
    model = parse("""g (float[n] x) => (y, z) <int64 axis = {0}> {
        a = Relu(x)
        beside = Sinh(x)
        b = Add(a, beside)
        between = CumSum(b, axis)
        y = Mul(between, a)
        z = Neg(x)
    }""")
    for node in model.graph.node:
        node.name = node.output[0]
    inputs = {"x": floats(100)}
    outputs, fallbacks = on_tpu.computed(model, inputs, *flags)
    assert_same(outputs, peer_outputs(model, inputs), atol=1e-5)
    assert (fallbacks, len(on_tpu.logged("run"))) == (["beside", "between"], 2)


def test_the_cpu_does_not_overwrite_what_an_open_program_is_yet_to_read(on_tpu):
    model = parse("""g (float[n] x) => (y) {
        a = Sinh(x)
        b = Neg(a)
        c = Cosh(a)
        y = Add(b, c)
    }""")
    inputs = {"x": floats(1000) / 4}
    assert_same(on_tpu.computed(model, inputs)[0], peer_outputs(model, inputs))


def test_bodies_run_there_too_and_compile_once(on_tpu):
    model = parse("""g (float[n] x, int64 trips) => (y) <bool on = {1}> {
        y = Loop(trips, on, x) <body = b (int64 i, bool go, float[n] v) => (bool more, float[n] w) {
            more = Identity(go)
            bent = Sin(v)
            w = Add(bent, x)
        }>
    }""")
    inputs = {"x": floats(100), "trips": np.array(5)}
    outputs, fallbacks = on_tpu.computed(model, inputs)
    assert_same(outputs, peer_outputs(model, inputs))
    assert (fallbacks, len(on_tpu.logged("compile")), len(on_tpu.logged("run"))) == ([], 1, 5)


def test_float64_stays_on_the_cpu(on_tpu):
    model = parse("g (double[n] x) => (y) { y = Exp(x) }")
    model.graph.node[0].name = "wide"
    x = floats(5).astype(np.float64)
    outputs, fallbacks = on_tpu.computed(model, {"x": x})
    assert_same(outputs, [np.exp(x)], rtol=1e-14, atol=0)
    assert (fallbacks, on_tpu.logged("run")) == (["wide"], [])


def test_weights_go_up_once_and_each_shape_compiles_once(on_tpu, in_python):
    def script():
        session = tare.Session("model.onnx", device="tpu:1")
        for side in (8, 9, 8, 9, 8):
            session.run({"x": np.ones((1, 3, side, side), np.float32)})

    on_tpu.save(network())
    in_python(on_tpu, script)
    inputs = [3 * side * side for side in (8, 9, 8, 9, 8)]
    assert on_tpu.logged("upload") == [array.size for array in WEIGHTS.values()] + inputs
    assert (len(on_tpu.logged("compile")), on_tpu.logged("run")) == (2, [1] * 5)
    assert on_tpu.logged("alive") == [NOTHING]


def test_host_memory_is_the_registrys_and_holds_no_weight(on_tpu, in_python):
    def script():
        from support.python_allocator import Arrays  # noqa: PLC0415

        allocator = Arrays()
        tare.register_allocator(allocator, name="arrays", priority=1000)
        session = tare.Session("model.onnx", device="tpu")
        session.trim()
        assert max(request.bytes for request in allocator.requests) >= 4 * 2**20
        assert allocator.live == {}
        (y,) = session.run({"x": np.ones((1, 1024), np.float32)}).values()
        assert any(0 <= y.ctypes.data - at < entry[1].bytes for at, entry in allocator.live.items())

    nodes = [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])]
    on_tpu.save(model_of(nodes, {"x": floats(1, 1024)}, constants={"w": floats(1024, 1024)}))
    in_python(on_tpu, script)


def test_the_cache_keeps_the_latest_256_programs(on_tpu, in_python):
    def script():
        session = tare.Session("model.onnx", device="tpu")
        for size in [*range(1, 258), 2, 1]:
            session.run({"x": np.ones(size, np.float32)})

    on_tpu.save(parse("g (float[n] x) => (y) { y = Neg(x) }"))
    in_python(on_tpu, script)
    assert len(on_tpu.logged("compile")) == 258


def test_products_ask_for_the_highest_precision(on_tpu):
    on_tpu.computed(network(), image())
    products = [line for line in on_tpu.logged("compile")[0].split(";") if "precision" in line]
    assert [line.count("precision HIGHEST") for line in products] == [2, 2]


@pytest.mark.parametrize(("precision", "name"), [("bfloat16", "bf16"), ("float16", "f16")])
def test_a_lower_precision_rounds_as_on_the_cpu(on_tpu, precision, name):
    flags = "--precision", precision
    (ours,), fallbacks = on_tpu.computed(network(), image(), *flags)
    products = [line for line in on_tpu.logged("compile")[0].split(";") if "precision_c" in line]
    assert ([line.count(f"x{name}>") for line in products], fallbacks) == ([2, 2], [])
    (rounded,), (exact,) = (
        on_tpu.with_flags().compute(network(), image(), *flags),
        peer_outputs(network(), image()),
    )
    assert np.abs(ours - rounded).max() < np.abs(ours - exact).max() / 2


def test_the_plan_is_the_compilers_figure_and_the_limit_holds(on_tpu):
    files = on_tpu.save(network(), image(4, 64))
    plan = on_tpu.json("plan", *files)
    (figures,) = on_tpu.logged("figures")
    total = max(figures.values())
    assert (plan["weights_bytes"], plan["total_bytes"], plan["exact"]) == (
        WEIGHTS_BYTES,
        total,
        True,
    )
    assert total > WEIGHTS_BYTES + image(4, 64)["x"].nbytes
    assert on_tpu.json("run", *files, "--memory-limit", total)["memory"]["peak_bytes"] == total
    assert "does not fit" in on_tpu.fails("run", *files, "--memory-limit", total - 1, status=3)
    assert on_tpu.logged("upload") == []
    assert "does not fit" in on_tpu.mocked(bytes=total - 1).fails("run", *files, status=3)
    assert on_tpu.json("plan", *files, "--max-batch", "--memory-limit", total)["max_batch"] == 4
    assert "--fit" in on_tpu.fails("run", *files, "--fit")


def test_a_run_past_the_budget_is_refused_and_the_session_goes_on(on_tpu, in_python):
    def script():
        session = tare.Session("model.onnx", device="tpu", memory_limit="1MiB")
        with pytest.raises(tare.OutOfMemoryError, match=r"does not fit in 1.*MiB on tpu:0"):
            session.run({"x": np.ones((1, 3, 512, 512), np.float32)})
        session.run({"x": np.ones((1, 3, 8, 8), np.float32)})

    on_tpu.save(network())
    in_python(on_tpu, script)
    assert (on_tpu.logged("run"), on_tpu.logged("alive")) == ([0], [NOTHING])


def test_the_chips_are_listed(on_all_chips):
    for command in (on_all_chips, on_all_chips.with_flags()):
        devices = command.mocked(bytes=2**34).json("devices")["devices"]
        chips = [device for device in devices if device["name"].startswith("tpu")]
        assert [chip["name"] for chip in chips] == [f"tpu:{index}" for index in range(4)]
        assert {(c["total_bytes"], c["limit_bytes"], c["simulated"]) for c in chips} == {
            (2**34, 2**34, True)
        }


def test_a_batch_is_split_among_the_chips(on_all_chips):
    outputs, _ = on_all_chips.computed(network(), image(8), "--batch-axis", "0")
    assert_same(outputs, peer_outputs(network(), image(8)))
    assert (sorted(on_all_chips.logged("run")), len(on_all_chips.logged("compile"))) == (
        [0, 1, 2, 3],
        1,
    )


def test_the_strategy_in_python(on_tpu, in_python):
    def script():
        assert tare.list_devices() == ["cpu"]
        strategy = tare.create_strategy(tpu_address="local", num_gpus=2)
        assert (strategy.kind, strategy.devices) == ("tpu", ("tpu:0", "tpu:1", "tpu:2", "tpu:3"))
        assert tare.list_devices() == ["cpu", *strategy.devices]
        with pytest.raises(tare.DeviceError, match="'local'"):
            tare.create_strategy(tpu_address="elsewhere")
        requests = [{"x": np.full((1, 3, 8, 8), index / 9, np.float32)} for index in range(9)]
        results = tare.MirroredSession("model.onnx", strategy).run_each(requests)
        on_the_cpu = tare.Session("model.onnx")
        assert_same([r["y"] for r in results], [on_the_cpu.run(r)["y"] for r in requests])

    on_tpu.save(network())
    in_python(on_tpu, script)
    assert (set(on_tpu.logged("run")), on_tpu.logged("alive")) == ({0, 1, 2, 3}, [NOTHING])


def test_a_plugin_that_is_no_tpu_gives_no_times(on_tpu):
    figures = on_tpu.json("bench", *on_tpu.save(network(), image()), "--runs", "2", "--profile")
    assert (figures["simulated"], figures["median_ms"]) == (True, None)
    assert [(row["engine"], row["calls"]) for row in figures["profile"]] == [("stablehlo", 1)]


def test_verify_places_a_divergence_at_its_node(on_all_chips, tmp_path):
    (answer,) = peer_outputs(network(), image())
    write_case(tmp_path / "case", network(), image(), {"y": answer})
    on_all_chips.succeeds("verify", "case")
    wrong = on_all_chips.mocked(replace="stablehlo.tanh stablehlo.sine")
    result = wrong("verify", "case", "--json", "--reduce", "reduced")
    assert result.returncode == 1, result.stderr
    divergence = json.loads(result.stdout)["cases"][0]["first_divergence"]
    assert (divergence["node"], divergence["cause"]) == ("bent", "kernel")
    assert (
        wrong("verify", "reduced").returncode,
        on_all_chips("verify", "reduced").returncode,
    ) == (1, 0)


def test_the_documented_commands(on_tpu, example, build, tmp_path):
    on_tpu.save(network())
    np.save(tmp_path / "batch.npy", image(4)["x"])
    (tmp_path / "build").symlink_to(ROOT / "build")
    printed = shell(example, env={"PATH": f"{build / 'bin'}:{os.environ['PATH']}"})
    assert ("tpu:3" in printed, "program of 4 nodes" in printed) == (True, True)


def test_weights_that_are_stored_in_8_bits_are_widened_once_and_multiplied_there(on_tpu):
    model = parse("""g (float[2, 256] x) => (y) <float scale = {0.01}> {
        w = DequantizeLinear(stored, scale)
        y = MatMul(x, w)
    }""")
    stored = (floats(256, 512) * 30).astype(np.int8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(stored, "stored"))
    x = floats(2, 256)
    outputs, fallbacks = on_tpu.computed(model, {"x": x})
    assert_same(outputs, [x @ (stored * np.float32(0.01))], atol=1e-4)
    assert (fallbacks, on_tpu.logged("upload")) == ([], [stored.size, x.size])


def test_a_product_is_rounded_before_a_separate_bias(on_tpu):
    model = parse("""g (float[1, 2] x) => (y)
        <float[2, 1] w = {1, 1}, float[1] bias = {1}, float[1, 1] one = {1}> {
        product = MatMul(x, w)
        biased = Add(product, bias)
        y = MatMul(biased, one)
    }""")
    inputs, flags = {"x": np.float32([[256, 1]])}, ("--precision", "bfloat16")
    # bfloat16 has 256 and 258, and a tie goes to the first.
    assert_same(on_tpu.computed(model, inputs, *flags)[0], [np.float32([[256]])])
    on_the_cpu = on_tpu.with_flags("--no-optimize").compute(model, inputs, *flags)
    assert_same(on_the_cpu, [np.float32([[256]])])
