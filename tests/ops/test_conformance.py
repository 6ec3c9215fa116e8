"""ONNX's own node tests. Each gives the right answer, or is listed with the reason why not."""

import ctypes
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from support.command import ROOT, assert_same, tensor_files
from support.node_tests import (
    CASES,
    FOLDER,
    LIST,
    NOISY,
    RANDOM,
    list_text,
    read_list,
    read_values,
    reason_in,
)
from support.sequences import as_arrays

LISTED = read_list()
TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}
NEWEST_OPSET_OF_THE_PEER = 26


def is_from_ml_dtypes(value):
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "ml_dtypes"


def in_a_numpy_type(array):
    """As `tare run` writes it."""
    if not is_from_ml_dtypes(array):
        return array
    name = array.dtype.name
    return array.astype("float32" if "float" in name else f"{name[:-1]}8")


def answers_in_float64(case):
    """From ONNX's reference, rounded to float32 only at the end."""
    inputs = {
        name: array.astype(np.float64) if array.dtype == np.float32 else array
        for name, array in read_values(case, "input").items()
    }
    answers = ReferenceEvaluator(str(case / "model.onnx")).run(None, inputs)
    return [answer.astype(np.float32) for answer in answers]


def run_case(tare, case):
    """None if the case passes, and else the reason to list it under. A wrong answer is raised."""
    inputs = tensor_files(case / "test_data_set_0", "input")
    result = tare("run", case / "model.onnx", *inputs, "-o", "out", "--json")
    if result.returncode == 2:
        return reason_in(result.stderr.partition("error: ")[2])
    assert result.returncode == 0, result.stderr
    actual = tare.written(json.loads(result.stdout))
    expected = [in_a_numpy_type(x) for x in as_arrays(read_values(case, "output").values())]
    if LISTED.get(case.name) == RANDOM:
        assert_same([*map(np.zeros_like, actual)], [*map(np.zeros_like, expected)])
        return RANDOM
    if LISTED.get(case.name) == NOISY:
        exact = answers_in_float64(case)
        with pytest.raises(AssertionError):
            assert_same(exact, expected, **TOLERANCE)
        assert_same(actual, exact, **TOLERANCE)
        return NOISY
    assert_same(actual, expected, **TOLERANCE)
    return None


def assert_listed(reasons, folder):
    fresh = folder / LIST.name
    fresh.write_text(list_text(reasons))
    changes = [
        f"{name}: listed as {LISTED.get(name)!r}, and now {reasons.get(name, 'passes')!r}"
        for name in sorted(reasons | LISTED)
        if reasons.get(name) != LISTED.get(name)
    ]
    if changes:
        pytest.fail("\n".join([*changes, f"If that is meant: cp {fresh} {LIST}"]), pytrace=False)


def test_node_cases_are_right_or_listed(each_device, sanitized):
    if sanitized:
        pytest.skip("a process for each case takes too long; the next test runs them in one")
    reasons, wrong = {}, []
    for case in CASES:
        try:
            if reason := run_case(each_device, case):
                reasons[case.name] = reason
        except AssertionError as error:
            wrong.append(f"{case.name}: {str(error)[:400]}")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)
    assert_listed(reasons, each_device.folder)


def test_verify_passes_them_too_in_one_process(each_device):
    result = each_device("verify", FOLDER, "--json")
    assert result.returncode in (1, 2), result.stderr
    cases = {Path(case["name"]).parent.name: case for case in json.loads(result.stdout)["cases"]}
    assert len(cases) == len(CASES)
    reasons = {}
    for name, case in cases.items():
        if not case["checked"]:
            reasons[name] = reason_in(case["message"])
        elif LISTED.get(name) in (RANDOM, NOISY):
            reasons[name] = LISTED[name]
        else:
            assert case["passed"], f"{name}: {case['message']}"
    assert_listed(reasons, each_device.folder)


def to_peer(array):
    stored = numpy_helper.from_array(array)
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(array.shape), stored.data_type)
    ctypes.memmove(value.data_ptr(), stored.raw_data, len(stored.raw_data))
    return value


def from_peer(value):
    stored = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=stored)
    return numpy_helper.to_array(tensor)


def peer_answers(case, expected):
    model, inputs = onnx.load(case / "model.onnx"), read_values(case, "input")
    for opset in model.opset_import:
        opset.version = min(opset.version, NEWEST_OPSET_OF_THE_PEER)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    if not any(map(is_from_ml_dtypes, [*inputs.values(), *expected])):
        return session.run(None, inputs)
    values = {name: to_peer(array) for name, array in inputs.items()}
    return [from_peer(value) for value in session.run_with_ort_values(None, values)]


def peer_passes(case):
    """With every benefit of the doubt.

    It gets the types that NumPy lacks as bytes, a newer opset under the newest number that it
    knows, a wider tolerance, and credit where a locale is missing.
    """
    expected = list(read_values(case, "output").values())
    try:
        pair = [
            [*map(in_a_numpy_type, as_arrays(x))] for x in (peer_answers(case, expected), expected)
        ]
        assert_same(*pair, rtol=1e-3, atol=1e-3)
    except Exception as error:  # Its errors have no other base.
        return "locale" in str(error).lower()
    return True


def test_more_pass_than_in_onnx_runtime():
    ours, theirs = len(CASES) - len(LISTED), sum(map(peer_passes, CASES))
    assert ours > theirs > 0.9 * len(CASES)  # Fewer would be this test's own fault.
    page = " ".join((ROOT / "docs" / "operators.md").read_text().split())
    assert f"Of the {len(CASES):,} node tests of ONNX 1.22, {ours:,} give the right answer" in page
