"""The fixtures of the TPU back end's tests, which run on XLA's CPU plug-in."""

import sys

import pytest

from support.command import ROOT
from support.pjrt import PLUGIN, OnPlugin
from support.programs import body_of, output_of


@pytest.fixture
def on_tpu(tare, build):
    """On one device. `--tpu local` would load the model on all four."""
    if not (build / "lib" / "libtare_tpu.so").exists() or not PLUGIN.exists():
        pytest.skip("tare was built without the TPU back end; see `tools/scripts/setup pjrt`")
    environment = {
        "TPU_LIBRARY_PATH": str(build / "lib" / "mock_pjrt.so"),
        "MOCK_PJRT_REAL": str(PLUGIN),
        "MOCK_PJRT_LOG": str(tare.folder / "pjrt.log"),
    }
    return OnPlugin(tare.program, tare.folder, ("--device", "tpu"), environment)


@pytest.fixture
def on_all_chips(on_tpu):
    return on_tpu.with_flags("--tpu", "local")


@pytest.fixture
def in_python(build):
    """Runs a function's body in a new interpreter, with a command's folder and environment."""

    def run(command, function):
        prelude = "import numpy as np, pytest, tare\nfrom support.command import assert_same\n"
        paths = {"PYTHONPATH": f"{build / 'package'}:{ROOT / 'tests'}"}
        script = prelude + body_of(function)
        output_of(sys.executable, "-c", script, cwd=command.folder, env=paths | command.environment)

    return run
