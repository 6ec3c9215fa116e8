"""The wheel, installed into a new environment and used from outside the checkout."""

import re
import shutil
import sys
import zipfile

import numpy as np
import pytest

from support.command import ROOT, SHAPES, read_tensors
from support.programs import attempt, make_in, output_of, shell

# What every manylinux system has, and CUDA.
FROM_OUTSIDE = re.compile(r"lib(c|m|z|dl|rt|pthread|gcc_s|stdc\+\+|cudart|cublasLt)\.so|ld-linux")
FIND_SHAPES = """
import numpy as np, tare
outputs = tare.Session("shapes").run({"image": np.load("image.npy")})
np.testing.assert_allclose(outputs["boxes"], np.load("boxes.npy"), atol=1e-4)
print(tare.__file__)
"""


def new_environment(folder):
    output_of(sys.executable, "-m", "venv", folder / "venv")
    return folder / "venv"


def expect_it_works(venv, folder):
    shutil.copytree(SHAPES, folder / "shapes")
    np.save(folder / "image.npy", read_tensors(SHAPES / "test_data_set_0", "input")[0])
    np.save(folder / "boxes.npy", read_tensors(SHAPES / "test_data_set_0", "output")[0])
    assert str(venv) in output_of(venv / "bin" / "python", "-I", "-c", FIND_SHAPES, cwd=folder)
    assert "5 passed" in output_of(venv / "bin" / "tare", "verify", "shapes", cwd=folder)
    assert attempt(venv / "bin" / "python", "-I", "-m", "tare", "info", "absent").returncode == 2


@pytest.mark.usefixtures("unsanitized")
def test_the_wheel_carries_all_that_it_needs(example, build, tmp_path):
    (tmp_path / "build").symlink_to(build)
    venv = new_environment(tmp_path)
    shell(f"{make_in(build)} source {venv}/bin/activate\n{example}")
    expect_it_works(venv, tmp_path)

    [wheel] = (build / "wheels").iterdir()
    assert re.match(r"tare_runtime-.*-manylinux", wheel.name)
    names = zipfile.ZipFile(wheel).namelist()
    assert {"tare/py.typed", "tare/_native.pyi"} <= set(names)
    assert [name for name in names if "libtare." in name] == ["tare/lib/libtare.so.1"]
    assert not any(re.search("libcuda|libcublas", name) for name in names)
    for backend in ("libtare_cuda.so", "libtare_tpu.so"):
        assert (f"tare/lib/{backend}" in names) == (build / "lib" / backend).exists()
    assert not any("pjrt" in name for name in names)

    [packages] = venv.glob("lib/*/site-packages")
    for name in ["tare/bin/tare", *(name for name in names if re.search(r"\.so[.\d]*$", name))]:
        if name.startswith("tare/"):
            for library, place in re.findall(r"(\S+) => (\S+)", output_of("ldd", packages / name)):
                assert place.startswith(str(venv)) or FROM_OUTSIDE.match(library), (name, library)

    # The optional packages are not there, and are not needed until they are used.
    code = "import tare.testing; print('imported'); tare.testing.check_export(None, None)"
    message = attempt(venv / "bin" / "python", "-I", "-c", code).stdout
    assert "imported" in message
    assert "pip install 'tare-runtime[torch]'" in message


def test_pip_names_every_missing_system_package(tmp_path):
    hidden = [f"-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("hwy", "PNG")]
    command = [sys.executable, "-m", "pip", "wheel", ROOT, "--no-deps", "--no-build-isolation"]
    result = attempt(*command, *hidden, cwd=tmp_path)
    assert result.returncode != 0
    assert "apt-get install libhwy-dev libpng-dev\n" in result.stdout


@pytest.mark.slow
def test_pip_builds_it_from_a_repository(example, tmp_path):
    venv = new_environment(tmp_path)
    shell(f"source {venv}/bin/activate\n{example}", cwd=ROOT, timeout=3600)
    expect_it_works(venv, tmp_path)
