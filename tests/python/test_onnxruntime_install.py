"""`tare.onnxruntime.install()`, with the real package there and without it."""

# ruff: noqa: PLC0415

import sys
from pathlib import Path

import numpy as np
import pytest

from support.package import tare
from support.programs import output_of

PROGRAM = """
import importlib.util, sys
assert importlib.util.find_spec("onnxruntime") is None
import tare.onnxruntime
tare.onnxruntime.install()
tare.onnxruntime.install()

import onnxruntime
import onnxruntime.capi._pybind_state as C
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

assert onnxruntime is tare.onnxruntime and importlib.util.find_spec("onnxruntime")
assert C.InvalidArgument is InvalidArgument is onnxruntime.capi._pybind_state.InvalidArgument
session = InferenceSession(sys.argv[1], providers=onnxruntime.get_available_providers()[-1:])
try:
    session.run(None, {"x": [1]})
except InvalidArgument:
    print(session.run(None, {"x": [[1, 2]]})[0])
"""


def test_a_program_runs_where_only_numpy_is_installed(negation, tmp_path):
    (tmp_path / "site").mkdir()
    for folder in (Path(tare.__file__).parent, *Path(np.__file__).parents[1].glob("numpy*")):
        (tmp_path / "site" / folder.name).symlink_to(folder)
    paths = {"PYTHONPATH": tmp_path / "site"}
    assert output_of(sys.executable, "-S", "-c", PROGRAM, negation, env=paths) == "[[-1. -2.]]\n"


def test_the_real_packages_tools_are_found_without_its_library(apart):
    @apart
    def _():
        import tare.onnxruntime

        tare.onnxruntime.install()
        from pathlib import Path

        from onnxruntime import InferenceSession, datasets

        assert InferenceSession(datasets.get_example("sigmoid.onnx")).get_inputs()[0].name == "x"
        assert "onnxruntime_pybind11" not in Path("/proc/self/maps").read_text()


@pytest.mark.usefixtures("negation")
def test_installing_late_is_a_warning_and_both_then_work(apart):
    @apart
    def _():
        import onnxruntime as real

        import tare.onnxruntime

        with pytest.warns(RuntimeWarning, match="imported already"):
            tare.onnxruntime.install()
        import onnxruntime

        assert onnxruntime is tare.onnxruntime
        for ort in (real, onnxruntime):
            assert ort.InferenceSession("model.onnx").run(None, {"x": [[1]]}) == [-1]
        with pytest.raises(TypeError, match="tare's SessionOptions"):
            onnxruntime.InferenceSession("model.onnx", real.SessionOptions())
