"""The layering check must catch each kind of include and name that it forbids."""

import subprocess
import sys

import pytest

from support.command import ROOT


def passes(root, source, text):
    (root / source).parent.mkdir(parents=True)
    (root / source).write_text(text + "\n")
    script = ROOT / "tools" / "scripts" / "check_layers.py"
    result = subprocess.run([sys.executable, script, root], capture_output=True, check=False)
    assert (source.encode() in result.stderr) == (result.returncode != 0)
    return result.returncode == 0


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
    assert passes(tmp_path, source, f'#include "{header}"') == allowed


@pytest.mark.parametrize(
    ("source", "text", "allowed"),
    [
        ("core/plan/a.cpp", "if (device.kind == DeviceKind::cuda) {", False),
        ("core/plan/a.cpp", "if (device.kind == gpu_kind) {", False),
        ("core/device/a.cpp", 'std::getenv("TARE_CUDA_BACKEND");', False),
        ("core/tensor/a.h", "/// What cuBLAS expects.", False),
        ("core/op/a.h", "bool allows_tf32 = false;", False),
        ("core/run/a.cpp", "rounds = options.allow_tf32;", True),
        ("core/device/a.cpp", "backend_for(gpu_kind);", True),
        ("core/base/device_kinds.h", "DeviceKind::cuda", True),
        ("backends/a.cpp", "DeviceKind::cuda", True),
    ],
)
def test_the_core_names_no_back_end(tmp_path, source, text, allowed):
    assert passes(tmp_path, source, text) == allowed
