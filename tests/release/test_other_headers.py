"""A back end, plug-in or C++ program from other headers is refused before it can do harm.

Each is linked against a stand-in for libtare with the symbol versions that those headers give, and
then meets the real one.
"""

import re
import shutil

import pytest

from release.surface import pinned
from support.command import ROOT, Command
from support.programs import attempt, output_of

pytestmark = pytest.mark.usefixtures("unsanitized")

PUBLIC = "namespace tare { void trim() BODY }\n"
PRIVATE = "namespace tare::internal { void disable_backends() BODY }\n"
PROGRAM = PUBLIC + "int main() { tare::trim(); }"
# Like the real one, it calls into libtare from a static initialiser.
BACKEND = (
    PRIVATE
    + """extern "C" int puts(const char*);
    static const int ran = (tare::internal::disable_backends(), puts("initialised"));
    extern "C" const char* tare_register_backend(const char* version) { return version; }"""
)
# The form of release 0.1.0's script, which had no fingerprints.
RELEASE_EXPORTS = (
    "TARE_1 { global: _ZN4tare4trimEv; }; TARE_PRIVATE { global: _ZN4tare8internal*; };"
)
ONE_MORE_FIELD = "{\n", "{\n  int added;\n"
ONE_MORE_COMMENT = "{\n", "{  // A remark.\n\n"


@pytest.fixture
def exports_after(tmp_path):
    """The version script for a copy of the headers in which one has been edited."""

    def write(header, old, new):
        root = tmp_path / "source"
        for folder in ("include", "core", "allocators", "ops"):
            ignored = shutil.ignore_patterns("*.cpp", "*.cu")
            shutil.copytree(ROOT / folder, root / folder, ignore=ignored)
        start, struct, rest = re.split(r"(?m)^(struct )", (root / header).read_text(), maxsplit=1)
        (root / header).write_text(start + struct + rest.replace(old, new, 1))
        script = ROOT / "cmake" / "write_exports.cmake"
        output = tmp_path / "written.map"
        output_of("cmake", f"-DROOT={root}", f"-DOUTPUT={output}", "-P", script)
        return output.read_text()

    return write


@pytest.fixture
def link(build, tmp_path):
    def link(source, exports, *flags):
        (tmp_path / "exports.map").write_text(exports)
        (tmp_path / "stand_in.cpp").write_text((PUBLIC + PRIVATE).replace("BODY", "{}"))
        (tmp_path / "user.cpp").write_text(source.replace("BODY", ";"))
        script = "-Wl,--version-script=exports.map,-soname=libtare.so.1"
        output_of(
            "cc", "-shared", "-fPIC", "stand_in.cpp", script, "-o", "stand_in.so", cwd=tmp_path
        )
        search = f"-Wl,-rpath,{build / 'lib'}"
        output_of(
            "cc", "-fPIC", *flags, "user.cpp", "stand_in.so", search, "-o", "user", cwd=tmp_path
        )
        return tmp_path / "user"

    return link


@pytest.mark.parametrize(
    ("header", "edit", "loads"),
    [
        ("include/tare/session.h", ONE_MORE_FIELD, False),
        ("include/tare/session.h", ONE_MORE_COMMENT, True),
        ("core/device/backend.h", ONE_MORE_FIELD, True),
    ],
)
def test_a_program_needs_the_same_public_headers(exports_after, link, header, edit, loads):
    result = attempt(link(PROGRAM, exports_after(header, *edit)))
    assert (result.returncode == 0) == loads, result.stdout
    assert ("REBUILD_IF_NOT_FOUND' not found" in result.stdout) != loads


def test_a_program_from_the_release_is_told_to_rebuild(link):
    result = attempt(link(PROGRAM, RELEASE_EXPORTS))
    assert result.returncode == 127
    assert "built from the headers of tare 0.1.0" in result.stdout


def test_every_symbol_of_the_release_still_resolves(build):
    """Or such a program would get the loader's "undefined symbol", and a C program too."""
    listing = output_of("nm", "--dynamic", "--defined-only", build / "lib" / "libtare.so")
    assert set(pinned("symbols.txt")) <= set(re.findall(r"(\w+)@+TARE_1$", listing, re.MULTILINE))


def with_backend(tare, library):
    return Command(tare.program, tare.folder, ("--device=cuda",), {"TARE_CUDA_BACKEND": library})


@pytest.mark.parametrize("header", ["include/tare/session.h", "core/op/engine.h", None])
def test_a_back_end_from_other_headers_never_runs(tare, exports_after, link, header):
    exports = exports_after(header, *ONE_MORE_FIELD) if header else RELEASE_EXPORTS
    library = link(BACKEND, exports, "-shared")
    message = "built from other headers than this libtare; rebuild it"
    assert message in with_backend(tare, library).fails("allocators", status=4)
    assert message in tare.fails("allocators", "--plugin", library)


def test_a_back_end_from_the_same_headers_runs(tare, exports_after, link):
    library = link(BACKEND, exports_after("core/op/engine.h", *ONE_MORE_COMMENT), "-shared")
    assert "initialised" in with_backend(tare, library)("allocators").stdout
