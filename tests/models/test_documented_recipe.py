"""The way from a PyTorch model to a green or red job, as docs/verify.md gives it."""

import json
import subprocess
import sys

import onnx
import pytest

from support.faults import change_constant, find


@pytest.mark.slow
def test_the_recipe_passes_and_places_a_fault(each_device, example, tmp_path):
    subprocess.check_call([sys.executable, "-W", "ignore", "-c", example], cwd=tmp_path)
    assert "4 intermediate tensors agree" in each_device.succeeds("verify", "cases/")

    model = onnx.load(tmp_path / "cases/resnet18/model.onnx")
    change_constant(model, find(model, "Conv", "/layer3/"), 1, lambda weights: weights * 1.01)
    onnx.save(model, tmp_path / "cases/resnet18/model.onnx")
    result = each_device("verify", "cases/", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["cases"][0]["first_divergence"]["node"].startswith("/layer3/")
