"""Paths, sizes and shapes as people type them."""

import json

import numpy as np
import onnx
import pytest
from PIL import Image

from support.command import SHAPES, assert_same, read_tensors
from support.files import PIXELS, as_input, identity


@pytest.mark.parametrize("name", ["IMG 0001.PNG", "été à Köln.jpg", "lr=0.1, 猫.npy", "\udce9.pb"])
def test_a_file_may_have_any_name(tare, tmp_path, name):
    folder = tmp_path / "Mes modèles (1)"
    folder.mkdir()
    (tmp_path / identity(tare, "float[3,?,?]")).rename(folder / "Réseau 2.ONNX")
    Image.fromarray(PIXELS).save(folder / name, "PNG")
    for index, arguments in enumerate(
        [(folder, folder / name), (folder / "Réseau 2.ONNX", f"x={folder / name}")]
    ):
        tare.succeeds("run", *arguments, "-o", f"résultat {index}")
        expected = as_input(Image.fromarray(PIXELS))
        assert_same([np.load(tmp_path / f"résultat {index}" / "y.npy")], [expected])


@pytest.mark.parametrize(
    ("words", "amount"),
    [
        (["2gb"], 2 * 10**9),
        (["2 GiB"], 2 << 30),
        (["2", "GiB"], 2 << 30),
        (["2G"], 2 << 30),
        (["512Mi"], 512 << 20),
        ([" 1.5 MB "], 1_500_000),
    ],
    ids=str,
)
def test_a_size_in_any_usual_spelling(tare, tmp_path, words, amount):
    np.save(tmp_path / "x.npy", np.float32([1]))
    report = tare.json("run", identity(tare, "float[1]"), "--memory-limit", *words, "x.npy")
    assert report["memory"]["limit_bytes"] == amount


def test_a_file_that_is_named_like_a_unit_stays_a_file(tare, tmp_path):
    onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([1])), tmp_path / "k")
    report = tare.json("run", identity(tare, "float[1]"), "--memory-limit", "1000000", "k")
    assert report["memory"]["limit_bytes"] == 1_000_000


@pytest.mark.parametrize(
    "text", ["2x3x4", "2,3,4", "2X3X4", "2 x 3 x 4", "2\u00d73\u00d74", "(2, 3, 4)", "[2, 3, 4,]"]
)
def test_a_shape_in_any_usual_spelling(tare, tmp_path, text):
    tare.succeeds("record", identity(tare, "float[?,?,?]"), "--shape", f"x={text}", "-o", "case")
    assert read_tensors(tmp_path / "case/test_data_set_0", "input")[0].shape == (2, 3, 4)


@pytest.mark.parametrize(
    "text", ["2 3", "2x", "2,", "x2", "2,,3", "-1x3", "2.5x3", "(2, 3", "(2, 3]", "9" * 20 + "x1"]
)
def test_what_is_no_shape_is_refused(tare, text):
    error = tare.fails("plan", identity(tare, "float[?,?]"), "--shape", f"x={text}")
    assert f"expected sizes such as 3x224x224 or 3,224,224, but got '{text}'" in error


def test_resize_takes_one_size_or_two(tare):
    for text in ("[]", "0", "3x4x5"):
        assert "HEIGHTxWIDTH" in tare.fails("run", SHAPES, SHAPES / "picture.png", "--resize", text)


def test_names_from_a_model_cannot_drive_the_terminal(tare):
    model = onnx.load(tare.folder / identity(tare, "float[1]"))
    name = "\x1b[2Jy"
    model.producer_name = model.graph.output[0].name = model.graph.node[0].output[0] = name
    arguments = tare.save(model, {"x": np.float32([1])})
    for text in (tare.succeeds("run", *arguments), tare.succeeds("info", arguments[0])):
        assert "\x1b" not in text
        assert "\\x1b[2Jy: float32" in text
    assert json.loads(tare.succeeds("info", arguments[0], "--json"))["outputs"][0]["name"] == name
