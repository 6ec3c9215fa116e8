"""The small detectron2 export, against real Caffe2's answers and eager PyTorch's."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from support.cases import write_tensors
from support.command import ROOT, assert_same, read_tensors, tensor_files

MODELS = ROOT / "models" / "detectron2"
PAIR = MODELS / "caffe2"


@pytest.mark.parametrize("flags", [(), ("--no-optimize",)])
@pytest.mark.parametrize("index", range(3))
@pytest.mark.parametrize("model", ["caffe2", "twin"])
def test_it_gives_caffe2s_answers(each_device, model, index, flags):
    data_set = PAIR / f"test_data_set_{index}"
    arguments = (MODELS / model, *tensor_files(data_set, "input"), *flags)
    outputs = each_device.outputs(*arguments)
    expected = read_tensors(data_set, "output")
    assert_same(outputs[:1], expected[:1], rtol=0, atol=2e-3)
    assert_same(outputs[1:], expected[1:], rtol=0, atol=1e-4)
    assert not each_device.json("run", *arguments)["cpu_fallbacks"]


def test_the_other_commands_take_the_pair(each_device):
    inputs = tensor_files(PAIR / "test_data_set_0", "input")
    assert len(each_device.json("verify", PAIR)["cases"]) == 3
    assert each_device.json("diff", PAIR, MODELS / "twin", *inputs)["same"]
    assert "as a set" in each_device.succeeds("diff", MODELS / "twin", PAIR, *inputs)
    each_device.succeeds("record", PAIR / "model.pb", *inputs, "-o", "case")
    each_device.succeeds("verify", "case", "--check-memory")

    plan = each_device.json("plan", PAIR, "--shape=data=1x3x128x160", "--shape=im_info=1x3")
    peak = each_device.json("run", PAIR, *inputs)["memory"]["peak_bytes"]
    assert (plan["exact"], plan["unbounded_nodes"]) == (False, [])
    assert plan["least_bytes"] <= peak <= plan["total_bytes"]


@pytest.mark.parametrize(("index", "status"), [(0, 0), (1, 1)])
def test_pytorchs_answers_pass_in_another_order_but_not_with_other_padding(
    each_device, tmp_path, index, status
):
    data_set = tmp_path / "case" / "test_data_set_0"
    shutil.copytree(
        PAIR / f"test_data_set_{index}", data_set, ignore=shutil.ignore_patterns("output_*")
    )
    for half in PAIR.glob("*.pb"):
        shutil.copy(half, tmp_path / "case")
    eager = np.load(MODELS / f"pytorch_answers_{index}.npz")
    answers = {
        "bbox_nms": eager["boxes"],
        "score_nms": eager["scores"],
        "class_nms": np.float32(eager["classes"]),
    }
    write_tensors(data_set, "output", answers)

    verify = ("verify", "case", "--skip", "mask_fcn_probs", "--json")
    result = each_device(*verify)
    assert result.returncode == status, result.stdout
    assert json.loads(result.stdout)["cases"][0]["detections"]["labels"] == "class_nms"
    assert each_device(*verify, "--exact-order").returncode == 1
    assert "--skip it" in each_device("verify", "case").stdout


@pytest.mark.parametrize("model", ["caffe2", "twin"])
def test_a_picture_is_prepared_as_the_export_expects_and_its_masks_are_pasted(
    tare, tmp_path, model
):
    data, info = read_tensors(PAIR / "test_data_set_1", "input")
    height, width = map(int, info[0, :2])
    assert (height, width) != data.shape[2:]
    data = data.round()
    pixels = np.uint8(data[0, ::-1, :height, :width].transpose(1, 2, 0))
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    np.savez(tmp_path / "inputs.npz", data=data, im_info=info)
    expected = tare.outputs(MODELS / model, "inputs.npz")
    assert_same(tare.outputs(MODELS / model, "photo.png"), expected, rtol=0, atol=0)

    boxes, scores, classes, masks = expected
    best = scores.argmax()
    said = tare.succeeds(
        "run",
        MODELS / model,
        "photo.png",
        "--draw=out.png",
        "--min-score",
        f"{scores[best] - 1e-6:.8f}",
    )
    assert f"1 detection\n  {int(classes[best])} " in said
    changed = (np.asarray(Image.open(tmp_path / "out.png")) != pixels).any(2)
    left, top, right, bottom = boxes[best]
    y, x = np.mgrid[int(top) + 3 : int(bottom) - 2, int(left) + 3 : int(right) - 2]
    cells = (
        np.int64((y + 0.5 - top) / (bottom - top) * 28),
        np.int64((x + 0.5 - left) / (right - left) * 28),
    )
    assert y.size > 0
    assert (changed[y, x] == (masks[best, int(classes[best])][cells] > 0.5)).mean() > 0.99
