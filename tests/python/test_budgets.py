"""Sessions that fit a budget at any shape, and that share their weights."""

import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.budgets import layers, upscaler
from support.command import assert_same
from support.graphs import floats, peer_outputs
from support.package import tare

MEBIBYTE = 1 << 20


def answers_as_the_peer(session, model, inputs):
    assert_same(list(session.run(inputs).values()), peer_outputs(model, inputs), 1e-4, 1e-4)


def test_a_session_that_expects_no_shape_fits_each_one_that_comes(saved):
    model, _ = upscaler()
    session = tare.Session(saved(model), memory_limit="8MiB", fit=True)
    assert session.plan({"x": (1, 3, 16, 16)}).banded_nodes == ()
    assert "conv3" in session.plan({"x": (1, 3, 128, 128)}).banded_nodes
    for shape in [(1, 3, 16, 16), (1, 3, 128, 128), (2, 3, 101, 90), (1, 3, 1, 1), (1, 3, 7, 2500)]:
        answers_as_the_peer(session, model, {"x": floats(*shape)})
    with pytest.raises(tare.OutOfMemoryError, match="does not fit in 8 MiB"):
        session.run({"x": floats(1, 3, 256, 256)})
    answers_as_the_peer(session, model, {"x": floats(1, 3, 120, 120)})
    assert session.memory().peak_bytes <= 8 * MEBIBYTE


def test_weights_make_way_for_larger_inputs_and_for_outputs_that_are_kept(saved):
    model, inputs = layers(width=512)
    session = tare.Session(saved(model), memory_limit="16MiB", fit=True)
    answers_as_the_peer(session, model, inputs)
    assert session.memory().used_bytes > 12 * MEBIBYTE
    large = {"x": floats(512, 512)}
    kept = [session.run(large)["y"] for _ in range(10)]
    assert_same(kept, peer_outputs(model, large) * 10, atol=1e-4)
    assert session.plan({"x": (512, 512)}).streamed_bytes >= 8 * MEBIBYTE


def test_that_holds_on_a_gpu_too(saved, with_gpus):
    saved(layers(width=512)[0])

    def script():
        session = tare.Session("model.onnx", device="cuda", memory_limit="18MiB", fit=True)
        reference = tare.Session("model.onnx")
        for rows in (8, 1536, 8):
            inputs = {"x": np.linspace(-1, 1, rows * 512, dtype=np.float32).reshape(rows, 512)}
            assert_same([session.run(inputs)["y"]], [reference.run(inputs)["y"]], atol=1e-4)
        assert session.plan({"x": (8, 512)}).streamed_bytes > 0

    with_gpus(script)


def test_threads_of_many_sizes_share_one_that_fits(saved):
    model, _ = layers()
    session = tare.Session(saved(model), memory_limit="4MiB", fit=True, threads=1)
    with ThreadPoolExecutor(16) as pool:
        sizes = [{"x": floats(1 + 37 * index % 500, 256)} for index in range(48)]
        list(pool.map(lambda inputs: answers_as_the_peer(session, model, inputs), sizes))


def test_a_run_that_waits_for_room_keeps_to_its_timeout(saved):
    text = """g (int64 trips, float[n] x) => (float y) {
        big = Neg(x)
        carried = Loop(trips, "", big) <body = b (int64 i, bool go, float[n] a)
                => (bool on, float[n] same) {
            on = Identity(go)
            same = Identity(a)
        }>
        y = ReduceSum<keepdims=0>(carried)
    }"""
    session = tare.Session(saved(text), memory_limit="3MiB", timeout=0.3)
    inputs = {"trips": np.array(1 << 62), "x": floats(1 << 18)}
    with ThreadPoolExecutor(3) as pool:
        errors = [pool.submit(session.run, inputs) for _ in range(3)]
    assert [type(error.exception()) for error in errors] == [tare.CancelledError] * 3


def resident_bytes(field="RssAnon"):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) << 10


def test_sessions_of_one_model_share_weights_that_each_budget_counts(saved):
    model, inputs = layers(count=32, width=512)
    path = saved(model)
    first = tare.Session(path, memory_limit="40MiB")
    before = resident_bytes()
    others = [tare.Session(path, memory_limit=limit) for limit in ("40MiB", None, None)]
    assert resident_bytes() - before < 16 * MEBIBYTE
    assert {session.memory().used_bytes for session in others} == {first.memory().used_bytes}
    del first
    gc.collect()
    for session in others:
        answers_as_the_peer(session, model, inputs)


def test_a_weight_that_differs_in_one_element_is_not_shared(saved):
    model, inputs = layers(count=1)
    first = tare.Session(saved(model))
    changed = onnx.ModelProto.FromString(model.SerializeToString())
    weight = changed.graph.initializer[0]
    weight.raw_data = np.float32(100).tobytes() + weight.raw_data[4:]
    answers_as_the_peer(tare.Session(saved(changed)), changed, inputs)
    answers_as_the_peer(first, model, inputs)


def test_sessions_on_a_gpu_share_too(saved, with_gpus):
    saved(layers(count=32, width=512)[0])

    def script():
        tare.configure_device("cuda", memory_limit="48MiB")
        sessions = [tare.Session("model.onnx", device="cuda") for _ in range(3)]
        del sessions[0]
        inputs = {"x": np.ones((2, 512), np.float32)}
        expected = tare.Session("model.onnx").run(inputs)["y"]
        assert_same([each.run(inputs)["y"] for each in sessions], [expected] * 2, atol=1e-4)

    with_gpus(script)


def test_mapped_weights_are_the_pages_of_the_cache(saved, tmp_path):
    model, inputs = layers(count=32, width=512, seed=7)
    path, before = saved(model), resident_bytes()
    session = tare.Session(path, weights_cache=tmp_path / "cache", map_weights=True)
    assert resident_bytes() - before < 16 * MEBIBYTE
    (cache,) = (tmp_path / "cache").iterdir()
    assert Path("/proc/self/maps").read_text().count(str(cache)) >= 1
    assert session.memory().used_bytes >= 32 * MEBIBYTE
    cache.unlink()
    answers_as_the_peer(session, model, inputs)
    with pytest.raises(tare.InvalidArgumentError, match="needs --weights-cache"):
        tare.Session(path, map_weights=True)
