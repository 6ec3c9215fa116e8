"""ONNX's own node tests. Each gives the right answer, or is refused for a reason listed here."""

import json
import re
from pathlib import Path

import onnx
import pytest

from support.command import assert_same, read_tensors, tensor_files

CASES = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())

REFUSALS = re.compile(
    "operators that tare lacks"
    "|element type \\d+ is not supported"
    "|tensors of strings"
    "|sequences, maps, optionals"
    "|it is in training mode"
    "|outputs, and tare gives 1"
)

# So that an operator cannot drop out unnoticed, among the refusals.
LEAST_THAT_RUN = 1400


def run_case(tare, case):
    """Whether the case ran."""
    data_set = case / "test_data_set_0"
    result = tare(
        "run", case / "model.onnx", *tensor_files(data_set, "input"), "-o", "out", "--json"
    )
    if result.returncode == 2 and REFUSALS.search(result.stderr):
        return False
    assert result.returncode == 0, result.stderr
    # NumPy has no bfloat16, so tare writes it as float32.
    expected = [
        array.astype("float32") if array.dtype.name == "bfloat16" else array
        for array in read_tensors(data_set, "output")
    ]
    assert_same(tare.written(json.loads(result.stdout)), expected, rtol=1e-3, atol=1e-7)
    return True


def test_node_cases_are_right_or_refused(each_device, sanitized):
    if sanitized:
        pytest.skip("a process for each case takes too long; the next test runs them in one")
    ran, wrong = 0, []
    for case in CASES:
        try:
            ran += run_case(each_device, case)
        except AssertionError as error:
            wrong.append(f"{case.name}: {str(error)[:400]}")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)
    assert ran >= LEAST_THAT_RUN


def test_verify_passes_them_too_in_one_process(each_device):
    result = each_device("verify", CASES[0].parent, "--json")
    assert result.returncode == 2, result.stderr
    cases = json.loads(result.stdout)["cases"]
    assert [c for c in cases if not c["passed"] and not REFUSALS.search(c["message"])] == []
    assert sum(case["passed"] for case in cases) >= LEAST_THAT_RUN
