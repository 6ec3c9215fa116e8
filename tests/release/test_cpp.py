"""The release's C++ examples work when they are rebuilt with today's headers."""

import re

import numpy as np
import onnx
import pytest

from support.graphs import parse
from support.programs import output_of

pytestmark = pytest.mark.usefixtures("unsanitized")


@pytest.fixture
def picture_model(tmp_path):
    text = "g (float[3, h, w] x) => (float[3, h, w] y) <float[3, 1, 1] bias = {1, 2, 3}>"
    onnx.save(parse(text + " { y = Add(x, bias) }"), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_run_model(build, picture_model):
    assert "y: float32 [3, 224, 224]" in output_of(build / "bin/release_run_model", picture_model)


def test_arena_allocator(build, picture_model):
    lines = output_of(build / "bin/release_arena_allocator", picture_model).splitlines()
    assert lines == ["allocator: arena", "y [3, 128, 128] is in the buffer"]


def test_async_allocator(build, picture_model, simulator):
    text = output_of(build / "bin/release_async_allocator", picture_model, env=simulator)
    assert re.search(r"^[1-9]\d* blocks of weights, and [1-9]\d* of activations", text, re.M)


def test_gate_operator(build, tmp_path):
    model = parse(
        "g (float[1, 4] x) => (float[1, 2] y) { y = com.example.Gate<sharpness = 2.0>(x) }"
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.example", 1))
    onnx.save(model, tmp_path / "model.onnx")
    _, *values = output_of(build / "bin/release_gate_operator", tmp_path / "model.onnx").split()
    assert list(map(float, values)) == pytest.approx([1 / (1 + np.exp(-2))] * 2, rel=1e-5)
