"""CMake's presets on a machine with no CUDA toolkit, and no header of PJRT."""

import json
import re

from support.command import ROOT
from support.programs import attempt


def configure(folder, environment, *flags):
    flags += "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON", "-DTARE_BUILD_TESTS=OFF"
    flags += (f"-Dpjrt_headers={folder}",)
    return attempt("cmake", "--preset=release", "-B", folder, *flags, cwd=ROOT, env=environment)


def test_someone_elses_ci_builds_for_the_cpu_and_lets_warnings_pass(tmp_path):
    result = configure(tmp_path, {"CI": "true", "TARE_STRICT": ""})
    assert (result.returncode, "for the CPU only" in result.stdout) == (0, True), result.stdout
    assert "without the TPU back end" in result.stdout
    units = json.loads((tmp_path / "compile_commands.json").read_text())
    assert {"-Werror" in unit["command"] for unit in units} == {False}


def test_our_own_ci_insists_on_both_and_makes_warnings_errors(tmp_path):
    exported = re.search(r"^export (.*)", (ROOT / ".ci" / "run").read_text(), re.MULTILINE)[1]
    strict = dict(word.split("=") for word in exported.split())
    result = configure(tmp_path, strict, "-DTARE_REQUIRE_CUDA=OFF")
    assert (result.returncode, "PJRT's header was not found" in result.stdout) == (1, True)
    result = configure(tmp_path, strict)
    assert (result.returncode, "this build requires it" in result.stdout) == (1, True)
    assert "TARE_WARNINGS_AS_ERRORS:BOOL=ON" in (tmp_path / "CMakeCache.txt").read_text()
