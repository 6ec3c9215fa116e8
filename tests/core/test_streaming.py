"""--fit streams weights, as far as the budget needs."""

import re

import numpy as np
import pytest

from support.budgets import filters, fitting, layers, run_in_the_least, run_within, with_weights
from support.command import assert_same
from support.graphs import floats, i64, peer_outputs

MEBIBYTE = 1 << 20


def test_it_streams_only_what_it_must_and_gives_the_same_bits(each_device):
    files = each_device.save(*layers(count=12, width=512))
    whole, expected = each_device.json("plan", *files), each_device.outputs(*files)
    for limit in (12 * MEBIBYTE, 8 * MEBIBYTE):
        plan, outputs = run_within(each_device, files, limit)
        assert_same(outputs, expected, rtol=0, atol=0)
        assert plan["weights_bytes"] + plan["streamed_bytes"] == whole["weights_bytes"]
        assert limit - 6 * MEBIBYTE < plan["weights_bytes"] < limit
        assert plan["banded_nodes"] == []


def test_it_changes_nothing_for_a_model_that_fits(each_device):
    files = each_device.save(*layers())
    whole = each_device.json("plan", *files, "--steps")
    fitted = each_device.json("plan", *files, "--steps", *fitting(whole["total_bytes"]))
    assert fitted | {"limit_bytes": None} == whole
    assert (whole["streamed_bytes"], whole["banded_nodes"]) == (0, [])


def test_a_refusal_names_the_budget_that_it_can_reach(each_device):
    files = each_device.save(*layers(width=512))
    for command in ("run", "bench"):
        message = each_device.fails(command, *files, "--memory-limit=6MiB", status=3)
        limit = re.search(r"with --fit, .* needs (\w+)", message)[1]
    each_device.succeeds("run", *files, *fitting(limit))
    least = each_device.json("plan", *files)["least_fit_bytes"]
    message = each_device.fails("run", *files, *fitting(least // 2 + 1), status=3)
    assert "does not fit" in message or "2 MiB" in message
    assert "with --fit" not in message


def large(node, x, **weights):
    text = f"g (float{list(x.shape)} x) => (float{['?'] * x.ndim} y) {{ {node} }}".replace("'", "")
    return with_weights(text, **weights), {"x": x}


ROWS = floats(3, 1024)
LARGE = {
    "MatMul": lambda: large("y = MatMul(x, w)", ROWS, w=filters(4001, 1024).T.copy()),
    "Gemm": lambda: large(
        "y = Gemm<transB=1, alpha=0.5>(x, w, b)", ROWS, w=filters(4001, 1024), b=floats(4001)
    ),
    "Conv": lambda: large(
        "c = Conv<pads=[1,1,1,1]>(x, w, b) y = Relu(c)",
        floats(1, 128, 4, 4),
        w=filters(3501, 128, 3, 3),
        b=floats(3501),
    ),
}


@pytest.mark.parametrize("op", LARGE)
@pytest.mark.usefixtures("arenas")
def test_a_weight_that_is_larger_than_the_budget_is_read_by_panels(each_device, op):
    model, inputs = LARGE[op]()
    _, outputs = run_within(each_device, each_device.save(model, inputs), 8 * MEBIBYTE)
    assert_same(outputs, peer_outputs(model, inputs), atol=2e-5)


def test_a_table_is_read_by_rows_and_its_indices_are_checked(each_device):
    text = "g (int64[n] ids) => (float[n, 8] y) { rows = Gather(table, ids) y = MatMul(rows, w) }"
    model = with_weights(text, table=floats(20000, 256), w=filters(8, 256).T.copy())
    inputs = {"ids": i64(0, 19999, -1, 7, 7, -20000)}
    plan, outputs = run_in_the_least(each_device, each_device.save(model, inputs))
    assert_same(outputs, peer_outputs(model, inputs), atol=1e-5)
    assert plan["total_bytes"] <= 2 * MEBIBYTE
    files = each_device.save(model, {"ids": i64(20000)})
    assert "node 'rows'" in each_device.fails("run", *files, *fitting("4MiB"))


def test_weights_that_are_shared_viewed_returned_or_in_a_loop_stay_right(each_device):
    text = """g (float[64, 512] x) => (float[64, 512] y, float[64, 512] offset) {
        first = MatMul(x, w)
        added = Add(first, offset)
        chained = Mul(added, factors)
        shape = Shape(x)
        viewed = Reshape(flat, shape)
        whole = Expand(factors, shape)
        start = Sum(chained, viewed, whole)
        y = Loop(trips, , start) <body = b (int64 i, bool c, float[64, 512] v)
                => (bool d, float[64, 512] u) {
            d = Identity(c)
            p = MatMul(v, w)
            q = MatMul(p, wide)
            u = MatMul(q, narrow)
        }>
    }"""
    weights = {
        "w": filters(512, 512),
        "wide": filters(2048, 512, seed=1).T.copy(),
        "narrow": filters(512, 2048, seed=2).T.copy(),
        "offset": floats(64, 512),
        "factors": floats(64, 512, seed=1),
        "flat": floats(32768),
        "trips": np.array(3),
    }
    model, inputs = with_weights(text, **weights), {"x": floats(64, 512)}
    files = each_device.save(model, inputs)
    plan, outputs = run_in_the_least(each_device, files)
    assert_same(outputs, peer_outputs(model, inputs), atol=1e-4)
    assert plan["streamed_bytes"] >= 2 * MEBIBYTE


def test_on_a_gpu_a_weight_crosses_beside_the_launch_before_its_own(on_cuda):
    files = on_cuda.save(*layers(width=512))
    steps = on_cuda.json("plan", *files, "--steps", *fitting("8MiB"))["steps"]
    verbs = " ".join(line.split()[0] for line in steps)
    assert verbs.count("load launch join") >= 6
    report = on_cuda.json("bench", *files, "--runs=3", *fitting("8MiB"))
    assert (report["waits_per_run"], report["graph_failure"]) == (1, None)


def test_the_temporary_file_leaves_no_trace_and_its_lack_is_an_error(tare, tmp_path):
    files = tare.save(*layers())
    (tmp_path / "temporary").mkdir()
    tare.environment = {"TMPDIR": str(tmp_path / "temporary")}
    tare.succeeds("run", *files, *fitting("2MiB"))
    (tmp_path / "temporary").rmdir()
    assert "TMPDIR" in tare.fails("run", *files, *fitting("2MiB"))
    tare.succeeds("run", *files, *fitting("2MiB"), "--weights-cache=cache")
