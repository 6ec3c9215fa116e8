"""The fixtures that every Python test shares."""

import os
import signal
import sys
from pathlib import Path

import pytest

from support.command import ROOT, SANITIZER_STATUS, Command, has_sanitizers
from support.examples import all_examples


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=Path("build"), help="the build folder to test")
    parser.addoption("--real-gpu", action="store_true", help="use a GPU in the simulator's place")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and the runs that the tests interrupt would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.insert(0, str(config.getoption("--build").resolve() / "package"))
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        os.environ[name] = f"{os.environ.get(name, '')}:exitcode={SANITIZER_STATUS}"


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture(scope="session")
def sanitized(build):
    return has_sanitizers(build)


@pytest.fixture(scope="session")
def unsanitized(sanitized):
    """For tests in which programs that the build did not make load the library."""
    if sanitized:
        pytest.skip("only a program that is built with the same sanitizers can load this library")


@pytest.fixture
def arenas(request, sanitized):
    """For tests of bands, and of other things that need an arena."""
    names = [name for name in ("each_device", "on_cuda") if name in request.fixturenames]
    if sanitized and not any(request.getfixturevalue(name).flags for name in names):
        pytest.skip("under AddressSanitizer the CPU has neither a pool nor arenas")


@pytest.fixture
def simulator(build):
    """The environment for simulated GPUs of 6 GiB and 1 GiB."""
    backend = build / "sim" / "libtare_cuda.so"
    if not backend.exists():
        pytest.skip("tare was built without the CUDA toolkit")
    return {"TARE_CUDA_BACKEND": str(backend), "TARE_SIM_DEVICES": "6GiB,1GiB"}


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


@pytest.fixture
def example(request, tmp_path, monkeypatch):
    """The text of the example in the docs that names this test. The test works in `tmp_path`."""
    name = f"{request.path.relative_to(ROOT)}::{request.node.originalname}"
    texts = [example.text for example in all_examples() if example.run_by == name]
    assert texts, f"no example in the docs is run by {name}"
    monkeypatch.chdir(tmp_path)
    return "".join(texts)
