"""Runs each test of the C99 program in a process of its own."""

import re
from pathlib import Path

import onnx
import pytest

from support.command import SHAPES
from support.graphs import parse
from support.programs import output_of

SOURCE = Path(__file__).with_name("c_api_test.c").read_text()
MODELS = {
    "model": """g (float[n, 2] x, float[2] bias = {10, 20}) => (float[n, 2] y, float[n, 2] z) {
        y = Add(x, bias)
        z = Neg(x)
    }""",
    "invalid": "g (float[1] x) => (float[1] y) { y = Neg(nowhere) }",
    "unsupported": "g (float[1] x) => (float[1] y) { y = Unheard(x) }",
}


@pytest.mark.parametrize("name", re.findall(r"^static void (\w+)\(void\)", SOURCE, re.MULTILINE))
def test_from_c(name, build, tmp_path, request):
    for stem, text in MODELS.items():
        model = parse(text)
        model.producer_name, model.model_version = "by hand", 3
        onnx.helper.set_model_props(model, {"labels": "cat,dog", "author": ""})
        onnx.save(model, tmp_path / f"{stem}.onnx")
    (tmp_path / "plugin.so").symlink_to(build / "lib" / "guard_page_plugin.so")
    environment = request.getfixturevalue("simulator") if name.startswith("cuda") else {}
    output_of(build / "bin" / "tare_c_tests", name, cwd=tmp_path, env=environment)


def test_the_example_runs_mask_rcnn(build):
    assert "masks: [0, 1, 224, 224]" in output_of(build / "bin" / "run_model_c", SHAPES)
