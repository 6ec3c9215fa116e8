"""The fixtures that every Python test shares."""

from pathlib import Path

import pytest

from support.command import Command


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=Path("build"), help="the build folder to test")


@pytest.fixture
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture
def tare(build, tmp_path):
    return Command(build / "bin" / "tare", tmp_path)
