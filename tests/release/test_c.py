"""C programs and plug-ins that were compiled against the release's headers need no rebuild."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from release.surface import RELEASE
from support.command import ROOT, assert_same
from support.graphs import f32, parse
from support.programs import output_of

HEADERS = "".join(path.read_text() for path in sorted(RELEASE.glob("include/tare/*.h")))
DECLARATIONS = re.sub(r"/\*.*?\*/", "", HEADERS, flags=re.DOTALL)
CALLER = Path(__file__).with_name("caller.c")
NEGATION = "g (float[n, 2] x) => (float[n, 2] y) { y = Neg(x) }"
# These are passed in arrays.
NEVER_GROW = ("tare_named_tensor", "tare_named_shape", "tare_operand", "tare_attribute")


def test_a_program_runs_with_structs_of_the_size_that_it_knows(build, tmp_path):
    onnx.save(parse(NEGATION), tmp_path / "model.onnx")
    (tmp_path / "allocator_plugin.so").symlink_to(build / "lib" / "release_allocator_plugin.so")
    output_of(build / "bin" / "release_caller", cwd=tmp_path)


def test_that_program_calls_every_function():
    declared = set(re.findall(r"\b(tare_(?!plugin_)\w+)\(", DECLARATIONS))
    assert declared == set(re.findall(r"\b(tare_\w+)\(", CALLER.read_text()))


def test_an_allocator_plugin_serves_a_run(tare, build):
    x = f32(1, 2, 3, 4).reshape(2, 2)
    arguments = *tare.save(parse(NEGATION), {"x": x}), "--threads=1"
    arguments += "--plugin", build / "lib" / "release_allocator_plugin.so"
    assert_same(tare.outputs(*arguments), [-x])
    counts = re.findall(r"(\d+) taken, (\d+) given back, (\d+)", tare("run", *arguments).stderr)
    taken, given_back, trims = np.int64(counts).reshape(-1, 3).sum(axis=0)
    assert taken == given_back > 0
    assert trims > 0


def head_of(kind):
    model = parse(
        f"g ({kind}[n] x, int64 count) => (double[m] y) "
        "{ y = com.example.Head<scale = 0.5>(x, count) }"
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.example", 2))
    return model


def test_an_operator_plugin_computes_and_refuses(tare, build):
    tare = tare.with_flags("--plugin", build / "lib" / "release_operator_plugin.so")
    inputs = {"x": f32(2, 4, 6), "count": np.int64(2)}
    assert_same(tare.compute(head_of("float"), inputs), [np.float64([1, 2])])
    too_many = tare.save(head_of("float"), inputs | {"count": np.int64(4)})
    assert "x is too short" in tare.fails("run", *too_many)
    integers = tare.save(head_of("int64"), inputs | {"x": np.int64([2, 4, 6])})
    assert "takes only float32" in tare.fails("run", *integers)


@pytest.mark.usefixtures("unsanitized")
def test_fields_and_constants_stay_as_they_were(tmp_path):
    facts = ["TARE_ABI_VERSION", *re.findall(r"\b(TARE_\w+) =", DECLARATIONS)]
    facts += [f"sizeof({struct})" for struct in NEVER_GROW]
    for struct, body in re.findall(r"typedef struct (\w+) {(.*?)}", DECLARATIONS, re.DOTALL):
        for declaration in body.split(";")[:-1]:
            field = re.search(r"(\w+)(\)\(|\[|$)", declaration)[1]
            facts += [f"offsetof({struct}, {field})", f"sizeof((({struct}*)0)->{field})"]
    lines = "".join(f'printf("{fact} %ld\\n", (long){fact});\n' for fact in facts)
    source = tmp_path / "facts.c"
    source.write_text(f"#include <stdio.h>\n#include <tare/c_op.h>\nint main(void) {{{lines}}}\n")

    def values(root):
        output_of("cc", "-I", root / "include", source, "-o", tmp_path / "facts")
        return output_of(tmp_path / "facts").splitlines()

    assert values(ROOT) == values(RELEASE)


@pytest.mark.usefixtures("unsanitized")
def test_the_same_sources_compile_against_the_headers_of_today():
    sources = sorted(CALLER.parent.glob("*.c"))
    output_of("cc", "-fsyntax-only", "-Wall", "-Werror", "-I", ROOT / "include", *sources)
