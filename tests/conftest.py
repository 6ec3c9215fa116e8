"""The fixtures that every Python test shares."""

from pathlib import Path

import pytest

from support.command import Command


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=Path("build"), help="the build folder to test")
    parser.addoption("--real-gpu", action="store_true", help="use a GPU in the simulator's place")


@pytest.fixture
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture
def tare(build, tmp_path):
    return Command(build / "bin" / "tare", tmp_path)


@pytest.fixture
def on_cuda(tare, build, request):
    """The command on the simulated GPU, or with --real-gpu on the machine's own."""
    backend = (
        build / ("lib" if request.config.getoption("--real-gpu") else "sim") / "libtare_cuda.so"
    )
    if not backend.exists():
        pytest.skip("tare was built without the CUDA toolkit")
    return Command(tare.program, tare.folder, ("--device", "cuda"), {"TARE_CUDA_BACKEND": backend})


@pytest.fixture(params=["tare", "on_cuda"], ids=["cpu", "cuda"])
def each_device(request):
    return request.getfixturevalue(request.param)
