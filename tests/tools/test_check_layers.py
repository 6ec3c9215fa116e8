"""The layering check must catch each kind of include that it forbids."""

import subprocess
import sys

import pytest

from support.command import ROOT


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("core/passes/a.cpp", "core/graph/node.h", True),
        ("core/import/onnx/a.cpp", "onnx.pb.h", True),
        ("core/graph/a.h", "core/op/kernel.h", False),
        ("core/run/a.cpp", "ops/cpu/image.h", False),
        ("core/memory/a.cpp", "cuda_runtime_api.h", False),
        ("tools/a.cpp", "google/protobuf/message.h", False),
        ("include/tare/a.h", "core/base/check.h", False),
    ],
)
def test_includes_point_one_way(tmp_path, source, header, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')
    script = ROOT / "tools" / "scripts" / "check_layers.py"
    result = subprocess.run([sys.executable, script, tmp_path], capture_output=True, check=False)
    assert (result.returncode == 0) == allowed
    assert (source.encode() in result.stderr) != allowed
