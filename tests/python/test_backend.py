"""tare.backend, driven by ONNX's own test runner and by hand."""

import importlib
import re
import unittest
import warnings

import numpy as np
import pytest
from onnx import helper

from support.graphs import f32, parse
from support.package import tare

backend = importlib.import_module("tare.backend")

SUM = "g (float[2] x, float[2] b = {1, 2}) => (float[2] y, float[2] z) { y = Add(x, b) z = Neg(x) }"


def test_onnxs_runner_passes_its_cases():
    with warnings.catch_warnings(action="ignore"):  # Its cases divide by zero as they are made.
        runner = importlib.import_module("onnx.backend.test").BackendTest(backend, __name__)
    # Its other classes download models.
    cases = runner.test_cases["OnnxBackendNodeModelTest"]
    chosen = re.compile(
        r"test_(add|clip|concat_2d|if_|matmul_|top_k|where|sequence_|optional_|identity_|cast_INT4)"
        r"(?!.*(cuda|expanded))"
    )
    suite = unittest.TestSuite(cases(name) for name in dir(cases) if chosen.match(name))
    result = suite.run(unittest.TestResult())
    assert result.errors + result.failures + result.skipped == []
    assert result.testsRun > 30


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (f32(3, 4), [4, 6]),
        ([f32(3, 4)], [4, 6]),
        ((f32(3, 4), f32(10, 20)), [13, 24]),
        ({"b": f32(10, 20), "x": f32(3, 4)}, [13, 24]),
    ],
)
def test_inputs_go_by_position_or_by_name(inputs, expected):
    outputs = backend.run_model(parse(SUM), inputs)
    np.testing.assert_array_equal(outputs, [expected, [-3, -4]])
    assert outputs["z"] is outputs[1]


def test_options_reach_the_session(saved):
    prepared = backend.prepare(saved(SUM), "CPU", memory_limit="1MiB")
    assert prepared.session.memory().limit_bytes == 1 << 20
    with pytest.raises(tare.InvalidArgumentError, match="got 3 inputs"):
        prepared.run([f32(1, 2)] * 3)


def test_one_node_runs_at_the_opset_asked_for():
    clip = helper.make_node("Clip", ["x", "", "most"], ["y"])
    np.testing.assert_array_equal(backend.run_node(clip, [f32(1, 5), np.float32(3)])[0], [1, 3])
    squeeze = helper.make_node("Squeeze", ["x"], ["y"], axes=[0])
    assert backend.run_node(squeeze, [f32(1)], opset_version=11)[0].shape == ()


def test_it_says_what_it_supports():
    assert backend.is_compatible(parse(SUM))
    assert not backend.is_compatible(parse("g (float x) => (float y) { y = Unheard(x) }"))
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:99")
    assert not backend.supports_device("ABACUS")


@pytest.mark.usefixtures("negation")
def test_it_runs_on_cuda(with_gpus):
    @with_gpus
    def _():
        from tare import backend  # noqa: PLC0415

        assert backend.supports_device("CUDA:1")
        prepared = backend.prepare("model.onnx", "CUDA:1")
        assert prepared.session.host_allocator == "pinned"
        assert prepared.run(np.ones((1, 1), np.float32))["y"] == -1
