"""Published packages, unchanged, give the same answers after `tare.onnxruntime.install()`."""

import json
import sys

import pytest

from support.command import ROOT
from support.programs import output_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unsanitized")]


@pytest.mark.parametrize(("program", "words"), [("rapidocr", "184.50"), ("magika", "python")])
def test_the_package_gives_onnx_runtimes_answers(build, program, words):
    if not (ROOT / "build" / "programs").exists():
        pytest.skip("`tools/scripts/setup programs` installs the packages")
    command = (sys.executable, ROOT / "benchmarks" / "programs.py", program, "--runs=0", "--on")
    peer, ours = (
        json.loads(output_of(*command, name, env={"PYTHONPATH": build / "package"}).split("\n")[-2])
        for name in ("onnxruntime", "tare")
    )
    assert (peer["maps_onnxruntime"], ours["maps_onnxruntime"]) == (True, False)
    (found, scores), (expected, expected_scores) = (
        zip(*result["answers"], strict=True) for result in (ours, peer)
    )
    assert any(words in text for text in found)
    assert found == expected
    assert scores == pytest.approx(expected_scores, abs=1e-3)
