"""Runs every example in the docs; docs/development.md gives the rules."""

import os
import re
import sys

import numpy as np
import pytest

from docs.stand_ins import furnish
from support.cases import write_case
from support.command import ROOT
from support.examples import Example, all_examples, examples_in, fragments_of, pages
from support.graphs import parse
from support.programs import make_in, output_of, shell

NEEDS_A_GPU = re.compile(r"cuda|num.gpus")


@pytest.mark.parametrize("name", [name for name, page in pages().items() if examples_in(page)])
def test_the_page_runs(name, build, sanitized, tmp_path):
    furnish(tmp_path, build)
    environment = {"PATH": f"{build / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": build / "package"}
    backend = build / "sim" / "libtare_cuda.so"
    environment |= {"TARE_CUDA_BACKEND": backend, "TARE_SIM_DEVICES": ",".join(["16GiB"] * 4)}
    here = {"cwd": tmp_path, "env": environment}
    script, lacking = "", set()

    for example in examples_in(pages()[name]):
        if example.file:
            (tmp_path / example.file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / example.file).write_text(example.text)
        elif not example.is_inline("sh", "python"):
            known = example.run_by or example.language in ("c", "cpp", "text")
            assert known, f"nothing runs this:\n{example.text}"
        elif NEEDS_A_GPU.search(example.text) and not backend.exists():
            lacking.add("the CUDA toolkit")
        elif "--install" in example.text and sanitized:
            pytest.skip("the page's own programs cannot load a library that has sanitizers")
        elif example.language == "sh":
            shell(example.text, **here)
        elif not (build / "package").exists():
            lacking.add("the Python package")
        else:
            script += example.text
    if script:
        output_of(sys.executable, "-c", script, **here)

    if fragments := fragments_of(name):
        program = (ROOT / "tests" / "docs" / "programs" / f"{name}.cpp").read_text()
        assert [path for path in fragments if f'#include "{path}"' not in program] == []
        if "SKIPPED" in output_of(build / "bin" / f"docs_{name}", **here):
            lacking.add("the CUDA toolkit")
    if lacking:
        pytest.skip(f"the rest ran, but tare was built without {' and '.join(lacking)}")


@pytest.mark.parametrize("name", sorted({e.run_by for e in all_examples() if e.run_by}))
def test_a_test_that_is_named_takes_its_example(name):
    path, function = name.split("::")
    assert re.search(rf"^def {function}\([^)]*\bexample\b", (ROOT / path).read_text(), re.MULTILINE)


def test_blocks_are_found_however_they_are_fenced(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- file a.c -->\n```c\nx\n```\n\n- item\n  ~~~\n  y\n\n  z\n  ~~~\n")
    assert examples_in(page) == [
        Example("c", "x\n", "a.c", None),
        Example("", "y\n\nz\n", None, None),
    ]


def test_the_first_commands(example, build):
    demo, tests = (line.partition("#")[0] for line in example.splitlines())
    (build / "demo.png").unlink(missing_ok=True)
    assert "circle" in shell(make_in(build) + demo)
    assert (build / "demo.png").exists()
    # The second is what is running now.
    assert "pytest" in shell(make_in(build) + tests + " --dry-run")


def test_the_settings_apply(example, tare, tmp_path):
    graph = """g (float[1, 4] b, float[1] s, float[1, 1, 2, 2] m)
        => (float[1, 4] det_boxes, float[1] scores, float[1, 1, 2, 2] masks) {
        det_boxes = Identity(b)
        scores = Identity(s)
        masks = Identity(m)
    }"""
    boxes, scores, masks = np.float32([[0, 0, 2, 2]]), np.float32([1]), np.ones((1, 1, 2, 2), "f")
    answers = {"det_boxes": boxes, "scores": scores, "masks": masks - 0.008}
    write_case(tmp_path / "case", parse(graph), {"b": boxes, "s": scores, "m": masks}, answers)
    assert tare("verify", "case").returncode == 1
    (tmp_path / "case" / "tare.toml").write_text(example)
    tare.succeeds("verify", "case")
