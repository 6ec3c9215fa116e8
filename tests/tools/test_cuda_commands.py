"""The command with allocators, plug-ins and simulated GPUs."""

import os
import re
import subprocess

import numpy as np
import pytest

from support.command import SHAPES, assert_same, read_tensors, tensor_files
from support.graphs import floats, parse, single_node

PICTURE = SHAPES / "picture.png"
GIB = 1 << 30


def winners(report):
    return {item["kind"]: item["name"] for item in report["allocators"] if item["selected"]}


def test_allocators_says_who_won_and_why_the_others_lost(on_cuda, build):
    plugin = "--plugin", build / "lib" / "guard_page_plugin.so"
    report = on_cuda.json("allocators", *plugin)
    assert winners(report) == {"host": "pinned", "device": "growth"}
    reasons = {item["name"]: item["reason"] for item in report["allocators"]}
    assert reasons["guard_page"] == "pinned has a higher priority"
    assert winners(on_cuda.json("allocators", "--allocator", "blocks"))["device"] == "blocks"

    report = on_cuda.with_flags().json("allocators", *plugin)
    assert winners(report) == {"host": "guard_page"}
    assert report["allocators"][0]["reason"] == "CUDA is not enabled"


def test_devices_lists_total_free_and_allowed_memory(on_cuda):
    on_cuda.environment["TARE_SIM_DEVICES"] = "80GiB,2GiB"
    cpu, large, small = on_cuda.json("devices", "--memory-limit", "4GiB")["devices"]
    assert (cpu["name"], cpu["simulated"]) == ("cpu", False)
    assert (large["name"], large["simulated"]) == ("cuda:0", True)
    assert (large["total_bytes"], large["free_bytes"], large["limit_bytes"]) == (
        80 * GIB,
        80 * GIB,
        4 * GIB,
    )
    assert GIB < small["limit_bytes"] < 2 * GIB
    assert "simulated" in on_cuda.succeeds("devices")


def test_without_a_driver_cuda_is_status_4_and_names_it(tare):
    if len(tare.json("devices")["devices"]) > 1:
        pytest.skip("this machine has a GPU")
    assert "driver" in tare.fails("run", SHAPES, PICTURE, "--device", "cuda", status=4)


def test_run_reports_pinned_memory_and_its_limit(on_cuda):
    report = on_cuda.json("run", SHAPES, PICTURE, "--memory-limit", "64MiB", "--no-allow-growth")
    assert (report["host_allocator"], report["cpu_fallbacks"]) == ("pinned", [])
    assert 0 < report["memory"]["peak_bytes"] <= report["memory"]["limit_bytes"] == 64 << 20
    assert "4 MiB" in on_cuda.fails("run", SHAPES, PICTURE, "--memory-limit", "4MiB", status=3)


def test_bench_counts_device_work_and_gives_no_simulated_time(on_cuda):
    report = on_cuda.json("bench", SHAPES, PICTURE, "--runs", "1", "--profile")
    assert (report["simulated"], report["min_ms"], report["profile"][0]["ms"]) == (True, None, None)
    assert 0 < report["device"]["waits"] < 60 < report["device"]["launches"]
    assert report["device"]["uploaded_bytes"] >= 3 * 320 * 480 * 4
    assert report["device"]["downloaded_bytes"] >= 6 * 320 * 480 * 4


@pytest.mark.parametrize("picture", [1, 2], ids=["four detections", "none"])
def test_a_warm_detector_takes_few_submissions_and_waits(on_cuda, picture):
    inputs = tensor_files(SHAPES / f"test_data_set_{picture}", "input")
    report = on_cuda.json("bench", SHAPES, *inputs, "--runs=1")
    assert report["submissions_per_run"] <= 30
    assert report["waits_per_run"] <= 3


def test_bench_and_plan_show_what_graphs_save(on_cuda):
    text = """
        three (float[4, 300] x) => (float[4, 300] y) {
            a = Softmax(x)
            b = LogSoftmax(a)
            y = Softmax(b)
        }"""
    (on_cuda.folder / "model.onnx").write_bytes(parse(text).SerializeToString())
    for flags, submissions, graphs in (((), 3, 1), (("--no-graphs",), 5, 0)):
        report = on_cuda.json("bench", "model.onnx", "--runs", "2", *flags)
        assert (report["submissions_per_run"], report["waits_per_run"]) == (submissions, 1)
        assert report["graph_failure"] is None
        steps = on_cuda.json("plan", "model.onnx", "--steps", *flags)["steps"]
        assert [line.split()[0] for line in steps].count("graph") == graphs


def test_info_lists_what_has_no_cuda_kernel(on_cuda):
    assert on_cuda.json("info", SHAPES)["unsupported"] == []
    model, _ = single_node("BitShift", *np.uint8([[1], [2]]), direction="LEFT")
    assert [item["op"] for item in on_cuda.json("info", *on_cuda.save(model))["unsupported"]] == [
        "BitShift"
    ]


def test_num_gpus_splits_a_batch(on_cuda):
    on_cuda.environment["TARE_SIM_DEVICES"] = "1GiB,1GiB"
    tare = on_cuda.with_flags()
    a, b = floats(5, 4), floats(4, 3)
    model, inputs = single_node("MatMul", a, b)
    assert_same(tare.compute(model, inputs, "--num-gpus", "2", "--batch-axis", "0"), [a @ b])
    assert "has 2" in tare.fails("run", "model.onnx", "--num-gpus", "3", status=4)
    assert "the last is cuda:1" in tare.fails("run", "model.onnx", "--device", "cuda:2", status=4)
    assert "-1" in tare.fails("run", "model.onnx", "--num-gpus", "-1")
    assert "'tpu'" in tare.fails("run", "model.onnx", "--tpu", "pod", status=4)


def test_each_shares_out_requests_and_keeps_their_order(on_cuda, tmp_path):
    on_cuda.environment["TARE_SIM_DEVICES"] = "1GiB,1GiB"
    files = [SHAPES / f"test_data_set_{picture}" / "input_0.pb" for picture in range(5)]
    report = on_cuda.with_flags("--num-gpus", "2").json("run", SHAPES, *files, "--each", "-o", "o")
    labels = [np.load(tmp_path / request["outputs"][1]["file"]) for request in report["requests"]]
    assert_same(labels, [read_tensors(file.parent, "output")[1] for file in files])


def test_the_arena_example_keeps_its_outputs_in_its_buffer(build):
    text = subprocess.check_output([build / "bin" / "arena_allocator", SHAPES], text=True)
    assert "allocator: arena" in text
    assert text.count("is in the buffer") == 4


def test_the_guard_page_example_serves_a_whole_run(tare, build):
    plugin = "--plugin", build / "lib" / "guard_page_plugin.so"
    assert tare.json("run", SHAPES, PICTURE, *plugin)["host_allocator"] == "guard_page"
    assert "ABI version 2" in tare.fails("allocators", "--plugin", build / "lib" / "future_abi.so")


def test_the_async_example_serves_weights_and_activations(on_cuda, build):
    command = [build / "bin" / "async_allocator_simulated", SHAPES]
    text = subprocess.check_output(command, env=os.environ | on_cuda.environment, text=True)
    weights, others = map(int, re.findall(r"\d+", text))
    assert weights > 30
    assert others > 3
