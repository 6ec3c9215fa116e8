"""The tree that `cmake --install` gives, moved elsewhere and used from outside the checkout."""

import re
import shutil
from pathlib import Path

import pytest

from support.command import ROOT, SHAPES
from support.programs import attempt, output_of, shell

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES {language})
find_package(tare 0.1 REQUIRED)
add_executable(consumer {source})
target_link_libraries(consumer PRIVATE tare::tare)
"""


@pytest.fixture(scope="module")
def tree(build, unsanitized, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", build, "--prefix", folder / "first")
    shutil.copytree(SHAPES, folder / "shapes")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(tree):
    [path] = tree.rglob("libtare.so.1")
    return path


def expect_it_runs(program, tree, library):
    assert Path(re.search(r"libtare.so.1 => (\S+)", output_of("ldd", program))[1]).samefile(library)
    assert "[0, 1, 224, 224]" in output_of(program, tree.parent / "shapes")


@pytest.mark.parametrize(("language", "source"), [("C", "run_model.c"), ("CXX", "run_model.cpp")])
def test_a_cmake_project_finds_it(tree, library, tmp_path, language, source):
    shutil.copy(ROOT / "examples" / source, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(language=language, source=source))
    shell(f"cmake -G Ninja -B out -DCMAKE_PREFIX_PATH={tree}; cmake --build out", cwd=tmp_path)
    expect_it_runs(tmp_path / "out" / "consumer", tree, library)


def test_pkg_config_finds_it(tree, library, tmp_path):
    shutil.copy(ROOT / "examples" / "run_model.c", tmp_path)
    shell(
        "cc -std=c99 run_model.c $(pkg-config --cflags --libs 'tare >= 0.1') "
        "-Wl,-rpath,$(pkg-config --variable=libdir tare)",
        cwd=tmp_path,
        env={"PKG_CONFIG_PATH": library.parent / "pkgconfig"},
    )
    expect_it_runs(tmp_path / "a.out", tree, library)


def test_the_command_runs(tree):
    assert "5 passed" in output_of(tree / "bin" / "tare", "verify", tree.parent / "shapes")


def test_it_holds_every_header_and_names_no_fixed_place(tree, build):
    headers = [sorted(path.name for path in root.glob("include/tare/*")) for root in (tree, ROOT)]
    assert headers[0] == headers[1]
    texts = [path.read_text() for path in [*tree.rglob("*.cmake"), *tree.rglob("*.pc")]]
    texts.append(output_of("readelf", "--dynamic", tree / "bin" / "tare", *tree.rglob("*.so")))
    for place in (ROOT, build, tree.with_name("first")):
        assert not any(str(place) in text for text in texts)


def test_the_library_exports_its_headers_and_one_private_namespace(tree, library):
    assert "soname: [libtare.so.1]" in output_of("readelf", "--dynamic", library)
    headers = "".join(path.read_text() for path in tree.glob("include/tare/*.h"))
    listing = output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
    public = set()
    for symbol, version in re.findall(
        r"^\w+ [^A] (?:[a-z ]+ for )?(.*?)(?:@@?(\w+))?$", listing, re.M
    ):
        if version.startswith("TARE_PRIVATE_"):
            assert "tare::internal::" in symbol
        else:
            assert version
            public.add(re.match(r"tare::(\w+)|(tare_\w+)|", symbol)[0].removeprefix("tare::"))
    assert {"Session", "tare_session_run"} <= public
    assert public <= set(re.findall(r"\w+", headers)) - {"internal"}

    c_functions = set(re.findall(r"^\w[\w *]* (tare_\w+)\(", headers, re.MULTILINE))
    assert {name for name in c_functions - public if not name.startswith("tare_plugin_")} == set()


def test_the_tpu_back_end_lies_beside_the_library(tree, build):
    if not (build / "lib" / "libtare_tpu.so").exists():
        pytest.skip("tare was built without PJRT's header")
    result = attempt(tree / "bin" / "tare", "devices", "--tpu", "elsewhere")
    assert (result.returncode, "only this machine's chips" in result.stdout) == (4, True)


def test_the_cuda_back_end_lies_beside_the_library(tree, library, build):
    if not (build / "lib" / "libtare_cuda.so").exists():
        pytest.skip("tare was built without the CUDA toolkit")
    linked = output_of("ldd", "--function-relocs", library.with_name("libtare_cuda.so"))
    assert f"=> {library}" in linked
    assert not re.search("not found|undefined symbol", linked)
    # Without a GPU it is the driver that is missing, and not the back end.
    result = attempt(tree / "bin" / "tare", "allocators", "--device", "cuda")
    assert result.returncode in (0, 4)
    assert "libtare_cuda.so" not in result.stdout
