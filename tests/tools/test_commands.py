"""What run, info and bench print, write and return."""

import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from support.command import SHAPES
from support.graphs import iota, parse, single_node

PICTURE = SHAPES / "picture.png"


def test_run_reports_outputs_in_the_models_order(tare):
    report = tare.json("run", SHAPES, PICTURE, "--memory-limit", "64MiB")
    assert [(o["name"], o["dtype"], o["shape"], o["file"]) for o in report["outputs"]] == [
        ("boxes", "float32", [6, 4], None),
        ("labels", "int64", [6], None),
        ("scores", "float32", [6], None),
        ("masks", "float32", [6, 1, 320, 480], None),
    ]
    assert 6 * 320 * 480 * 4 < report["memory"]["peak_bytes"] <= 64 << 20
    assert report["memory"]["limit_bytes"] == 64 << 20
    assert report["host_allocator"] in ("system", "numa")
    assert report["cpu_fallbacks"] == []


def test_run_lists_detections_by_class_name(tare):
    text = tare.succeeds("run", SHAPES, PICTURE)
    assert [text.count(name) for name in ("circle", "square", "triangle")] == [3, 2, 1]
    assert "0 detections" in tare.succeeds("run", SHAPES, PICTURE, "--min-score", "1.5")


def test_draw_paints_the_masks_and_nothing_far_from_a_box(tare, tmp_path):
    boxes, _, _, masks = tare.outputs(SHAPES, PICTURE, "--draw", "drawn.png")
    before = np.asarray(Image.open(PICTURE).convert("RGB"))
    changed = (np.asarray(Image.open(tmp_path / "drawn.png")) != before).any(axis=2)
    assert changed[(masks[:, 0] > 0.5).any(axis=0)].all()
    for left, top, right, bottom in boxes.astype(int):
        assert changed[top, left:right].all()
        changed[max(top - 9, 0) : bottom + 9, max(left - 9, 0) : right + 9] = False
    assert not changed.any()


def test_draw_needs_a_picture_and_boxes(tare, tmp_path):
    model, inputs = single_node("Relu", iota(3, 2, 2))
    assert "needs a PNG or JPEG" in tare.fails("run", *tare.save(model, inputs), "--draw", "o.png")
    assert "needs an output of boxes" in tare.fails("run", "model.onnx", PICTURE, "--draw", "o.png")
    assert not (tmp_path / "o.png").exists()


def test_info_lists_every_missing_operator_even_in_a_branch(tare):
    model = parse("""g (bool c, float[n, 2] x) => (float[n, 2] y) {
        a = Whistle(x) b = Whistle(a) d = Relu(b)
        y = If(c) <then_branch = t () => (float[n, 2] p) { p = vendor.Hum(d) },
                   else_branch = e () => (float[n, 2] q) { q = Relu(d) }> }""")
    report = tare.json("info", *tare.save(model))
    assert [(item["op"], item["count"]) for item in report["unsupported"]] == [
        ("Whistle", 2),
        ("vendor.Hum", 1),
    ]
    assert report["operators"] == {"If": 1, "Relu": 2, "Whistle": 2, "vendor.Hum": 1}
    assert report["inputs"][1]["shape"] == ["n", 2]
    assert report["opset"] == 21
    for text in (tare.succeeds("info", "model.onnx"), tare.fails("run", "model.onnx")):
        assert "Whistle at opset 21" in text
        assert "vendor.Hum" in text


def test_bench_measures_profiles_and_traces(tare, tmp_path):
    arguments = "bench", SHAPES, "--shape", "image=3x64x80", "--runs", "3", "--profile"
    report = tare.json(*arguments, "--trace", "trace.json")
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert report["load_ms"] > 0
    assert report["runs"] == 3
    assert report["memory"]["peak_bytes"] > 0
    assert report["system_allocations_per_run"] >= 0
    entries = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    events, counters = ([entry for entry in entries if entry["ph"] == kind] for kind in "XC")
    plan = tare.json("plan", SHAPES, "--shape", "image=3x64x80")
    first = counters[0]["args"]
    assert (first["weights"], first["inputs"]) == (plan["weights_bytes"], 3 * 64 * 80 * 4)
    assert first["arena"] > first["output"] == 0
    assert max(sum(each["args"].values()) for each in counters) <= report["memory"]["peak_bytes"]
    assert len(events) == sum(row["calls"] for row in report["profile"])
    assert any("Relu" in name for event in events for name in event["args"]["absorbed"])
    assert "tare.SuppressBoxes" in tare.succeeds(*arguments)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "tare --help"),
        (("walk",), 2, "no command 'walk'"),
        (("run",), 2, "MODEL is required"),
        (("run", "absent.onnx"), 2, "absent.onnx"),
        (("run", SHAPES), 2, "'image' is missing; expected float32 [3, height, width]"),
        (("run", SHAPES, "absent.png"), 2, "absent.png"),
        (("run", SHAPES, f"photo={PICTURE}"), 2, "no input named 'photo'; it takes: image"),
        (("run", SHAPES, PICTURE, PICTURE), 2, "more files than inputs"),
        (("run", SHAPES, PICTURE, "--threads", "0"), 2, "--threads"),
        (("run", SHAPES, PICTURE, "--device", "gpu"), 2, "gpu"),
        (("run", SHAPES, PICTURE, "--allocator", "other"), 2, "there are: "),
        (("run", SHAPES, PICTURE, "--engine", "other"), 2, "no engine is named 'other'"),
        (("run", SHAPES, PICTURE, "--memory-limit", "lots"), 2, "lots"),
        (("run", SHAPES, PICTURE, "--memory-limit", "4MiB"), 3, "4 MiB"),
        (("bench", SHAPES), 2, "--shape image="),
        (("bench", SHAPES, "--shape", "image=3x4"), 2, "but got float32 [3, 4]"),
        (("bench", SHAPES, "--shape", "image=3xx4"), 2, "3xx4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gets_its_status_and_one_message(tare, arguments, status, message):
    assert message in tare.fails(*arguments, status=status)


def test_the_example_runs_the_bundled_model(build):
    text = subprocess.check_output([build / "bin" / "run_model", SHAPES], text=True)
    assert "masks: float32 [0, 1, 224, 224]" in text
