"""What models/quantize.py makes is as near its float model as in ONNX Runtime."""

import sys

import pytest

from support.command import ROOT, tensor_files

sys.path.insert(0, str(ROOT / "benchmarks"))

from noise import of_both
from quantized import VARIANTS

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", VARIANTS)]


def test_the_error_is_within_a_decibel_and_a_half_of_the_peers(tare, name):
    ours, theirs = of_both(VARIANTS[name].model, tare.program)
    assert ours > theirs - 1.5


def test_no_node_leaves_cuda(on_cuda, name):
    case = VARIANTS[name].model
    inputs = tensor_files(case / "test_data_set_0", "input")
    assert on_cuda.json("run", case, *inputs)["cpu_fallbacks"] == []
