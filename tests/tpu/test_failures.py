"""Plug-ins that are missing, wrong or failing. The command's fixture checks each run for leaks."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from support.command import Command, assert_same
from support.graphs import floats, single_node
from support.package import tare
from support.pjrt import NOTHING, PLUGIN

INTERNAL, RESOURCE_EXHAUSTED = 13, 8


@pytest.fixture
def files(on_tpu):
    return on_tpu.save(*single_node("MatMul", floats(2, 30), floats(30, 4)))


def with_environment(command, **variables):
    variables = {name: str(value) for name, value in variables.items()}
    return Command(command.program, command.folder, command.flags, command.environment | variables)


def test_with_no_plugin_it_says_what_to_do(on_all_chips, files, tmp_path):
    bare = with_environment(on_all_chips, TPU_LIBRARY_PATH="", PATH=tmp_path)
    error = bare.fails("run", *files, status=4)
    assert ("pip install libtpu" in error, "TPU_LIBRARY_PATH" in error) == (True, True)
    assert "tpu:0" not in bare.with_flags().succeeds("devices")


def copied_command(build, folder, *more):
    """As a wheel lays it out."""
    for name in ("bin/tare", "lib/libtare.so.1", *more):
        (folder / "tare" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / name, folder / "tare" / name)
    return Command(folder / "tare" / "bin" / "tare", folder)


def test_the_plugin_is_found_beside_the_wheel(files, build, tmp_path):
    (tmp_path / "libtpu").mkdir()
    (tmp_path / "libtpu" / "libtpu.so").symlink_to(PLUGIN)
    command = copied_command(build, tmp_path, "lib/libtare_tpu.so")
    assert "tpu:3" in with_environment(command, TPU_LIBRARY_PATH="", PATH="").succeeds("devices")


def test_without_the_library_it_says_how_to_build_it(files, build, tmp_path):
    alone = copied_command(build, tmp_path)
    alone.succeeds("run", *files)
    assert "setup pjrt" in alone.fails("run", *files, "--tpu", "local", status=4)


def test_the_plugin_is_found_in_pythons_package(on_tpu, files, tmp_path):
    package = tmp_path / "packages" / "libtpu"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("raise SystemExit('it must not be imported')")
    (package / "libtpu.so").symlink_to(PLUGIN)
    variables = {"PYTHONPATH": package.parent, "PATH": Path(sys.executable).parent}
    found = with_environment(on_tpu, TPU_LIBRARY_PATH="", **variables)
    assert_same(found.outputs(*files), [floats(2, 30) @ floats(30, 4)], atol=1e-5)


def test_the_cpu_opens_no_plugin(on_tpu, files):
    on_tpu.with_flags().succeeds("run", *files)
    assert on_tpu.logged("alive") == []


def test_a_remote_address_is_refused_before_the_plugin_is_opened(on_tpu, files):
    error = on_tpu.with_flags("--tpu", "grpc://pod:8470").fails("run", *files, status=4)
    assert ("'grpc://pod:8470'" in error, "'local'" in error) == (True, True)
    assert on_tpu.logged("alive") == []


def test_wrong_plugins(on_all_chips, files, build):
    for path, reason in {
        "absent.so": "No such file",
        "model.onnx": "ELF",
        build / "lib" / "libtare_tpu.so": "does not define GetPjrtApi",
    }.items():
        error = with_environment(on_all_chips, TPU_LIBRARY_PATH=path).fails("run", *files, status=4)
        assert (reason in error, "set TPU_LIBRARY_PATH" in error) == (True, True), error
    assert "version 7.81" in on_all_chips.mocked(major=7).fails("run", *files, status=4)
    assert "gives nothing" in on_all_chips.mocked(real="absent.so").fails("run", *files, status=4)


@pytest.mark.parametrize(
    ("call", "successes", "action"),
    [
        ("Client_Create", 0, "start it"),
        ("Client_AddressableDevices", 0, "list its devices"),
        ("Client_Compile", 0, "compile the program"),
        ("LoadedExecutable_GetExecutable", 0, "describe the program"),
        ("Executable_GetCompiledMemoryStats", 0, "describe the program"),
        ("Client_BufferFromHostBuffer", 0, "copy a tensor to the device"),
        ("Client_BufferFromHostBuffer", 1, "copy a tensor to the device"),
        ("Event_Await", 0, "copy a tensor to the device"),
        ("LoadedExecutable_Execute", 0, "run the program"),
        ("Event_Await", 2, "run the program"),
        ("Buffer_ToHostBuffer", 0, "copy a result to the host"),
        ("Event_Await", 3, "copy a result to the host"),
    ],
)
def test_each_failing_call_is_a_clear_error(on_tpu, files, call, successes, action):
    error = on_tpu.mocked(fail=f"{call} {successes} {INTERNAL}").fails("run", *files, status=4)
    assert f"the PJRT plug-in cannot {action}" in error
    assert "a planted failure" in error
    assert ("node 'under_test' (MatMul)" in error) == (not action.startswith(("start", "list")))
    assert on_tpu.logged("alive") == [NOTHING]


def test_the_real_compilers_complaint_is_passed_on(on_tpu, files):
    error = on_tpu.mocked(replace="dot_general no_such_thing").fails("run", *files, status=4)
    assert ("cannot compile" in error, "stablehlo.no_such_thing" in error) == (True, True)


def test_a_full_device_is_a_lack_of_memory(on_tpu, files):
    full = on_tpu.mocked(fail=f"LoadedExecutable_Execute 0 {RESOURCE_EXHAUSTED}")
    assert "cannot run the program" in full.fails("run", *files, status=3)


def test_a_failed_run_gives_its_memory_back(on_tpu, files, in_python):
    def script():
        session = tare.Session("model.onnx", device="tpu")
        inputs = {"x0": np.ones((2, 30), np.float32)}
        session.run(inputs)
        for _ in range(3):
            with pytest.raises(tare.DeviceError, match="a planted failure"):
                session.run(inputs)
        assert session.memory().used_bytes == 30 * 4 * 4

    in_python(on_tpu.mocked(fail=f"LoadedExecutable_Execute 1 {INTERNAL}"), script)
    assert on_tpu.logged("alive") == [NOTHING]
