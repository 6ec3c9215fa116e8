"""The way from a PyTorch model to a green or red job, as docs/verify.md gives it."""

import json
import re
import subprocess
import sys

import onnx
import pytest

from support.command import ROOT
from support.faults import change_constant, find


@pytest.mark.slow
def test_the_recipe_passes_and_places_a_fault(each_device, tmp_path):
    script = re.search("```python\n(.*?)```", (ROOT / "docs/verify.md").read_text(), re.DOTALL)[1]
    subprocess.check_call([sys.executable, "-W", "ignore", "-c", script], cwd=tmp_path)
    assert "4 intermediate tensors agree" in each_device.succeeds("verify", "cases/")

    model = onnx.load(tmp_path / "cases/resnet18/model.onnx")
    change_constant(model, find(model, "Conv", "/layer3/"), 1, lambda weights: weights * 1.01)
    onnx.save(model, tmp_path / "cases/resnet18/model.onnx")
    result = each_device("verify", "cases/", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["cases"][0]["first_divergence"]["node"].startswith("/layer3/")
