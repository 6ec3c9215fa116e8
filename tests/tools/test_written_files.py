"""Files go where the user said, whole or not at all."""

import os
import resource
import subprocess

import numpy as np
import pytest
from onnx import helper

from support.cases import write_case
from support.command import SHAPES, assert_same
from support.files import identity
from support.graphs import f32, iota, model_of, parse

PICTURE = SHAPES / "picture.png"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_room_for(tare, size):
    """A write past this size fails, as one to a full disk does."""
    return tare.with_limit(resource.RLIMIT_FSIZE, size)


def test_output_names_stay_inside_the_folder_and_apart(tare, tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "a/b", "a_b", "a_b_3", "a\\b", "a\0b", "a\nb"]
    names += ["..", ".", ".hidden", "é", "ü", "long" * 100, "long" * 101]
    nodes = [helper.make_node("Add", ["x", f"c{i}"], [name]) for i, name in enumerate(names)]
    constants = {f"c{index}": f32(index) for index in range(len(names))}
    arguments = tare.save(model_of(nodes, {"x": f32(0)}, names, constants), {"x": f32(0)})
    before = contents(tmp_path)
    assert_same(tare.outputs(*arguments), list(constants.values()))
    made = contents(tmp_path).keys() - before.keys()
    assert len(made) == len(names)
    assert {(path.parent.name, path.name[0] == ".") for path in made} == {("outputs", False)}


@pytest.mark.parametrize("plant", [lambda path: path.symlink_to("../precious"), os.mkfifo])
def test_an_output_name_cannot_pick_a_link_or_a_pipe_to_write_through(tare, tmp_path, plant):
    (tmp_path / "outputs").mkdir()
    (tmp_path / "precious").write_text("kept")
    plant(tmp_path / "outputs" / "y.npy")
    np.save(tmp_path / "x.npy", f32(1))
    assert_same(tare.outputs(identity(tare, "float[1]"), "x.npy"), [f32(1)])
    assert (tmp_path / "precious").read_bytes() == b"kept"


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", SHAPES, PICTURE, "--draw"),
        ("bench", "case", "--runs=1", "--trace"),
        ("plan", "case", "--svg"),
        ("verify", "case", "--junit"),
        ("verify", "case", "--html"),
        ("diff", "case", "case", "--html"),
    ],
    ids=lambda arguments: arguments[0] + arguments[-1],
)
def test_a_full_disk_leaves_the_old_file_or_none(tare, tmp_path, arguments):
    model = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    write_case(tmp_path / "case", model, {"x": f32(1)}, {"y": f32(-1)})
    (tmp_path / "old").write_text("yesterday's")
    before = contents(tmp_path)
    for name in ("old", "new"):
        result = with_room_for(tare, 50)(*arguments, name)
        assert (result.returncode, f"cannot write {name}: " in result.stderr) == (2, True)
        assert contents(tmp_path) == before


def test_a_full_disk_never_leaves_new_outputs_among_old_ones(tare, tmp_path):
    tare.save(parse("g (float[n] x) => (float[1] a, float[n] b) { a = ReduceSum(x) b = Neg(x) }"))
    np.save(tmp_path / "small.npy", f32(1))
    np.save(tmp_path / "medium.npy", f32(1, 2))
    np.save(tmp_path / "large.npy", iota(1000))
    tare.succeeds("run", "model.onnx", "small.npy", "small.npy", "--each", "-o", "out")
    before = contents(tmp_path)
    arguments = "run", "model.onnx", "medium.npy", "large.npy", "--each", "-o", "out"
    assert "cannot write out/1/b.npy" in with_room_for(tare, 1000).fails(*arguments)
    assert contents(tmp_path) == before


def test_a_file_that_cannot_be_written_is_an_error_that_stores_no_other(tare, tmp_path):
    for path in ("missing/o.png", "out"):
        error = tare.fails("run", SHAPES, PICTURE, "-o", "out", "--draw", path)
        assert f"cannot write {path}" in error
        assert contents(tmp_path) == {}


def test_a_replaced_file_keeps_its_mode_and_its_links(tare, tmp_path):
    plan = "plan", identity(tare, "float[1]"), "--svg", "link.svg"
    (tmp_path / "link.svg").symlink_to("real.svg")
    tare.succeeds(*plan)
    drawn = (tmp_path / "real.svg").read_text()
    for mode in (0o600, 0o666):
        (tmp_path / "real.svg").write_text("old")
        (tmp_path / "real.svg").chmod(mode)
        tare.succeeds(*plan)
        assert (tmp_path / "real.svg").read_text() == drawn
        assert (tmp_path / "real.svg").stat().st_mode & 0o777 == mode


def test_standard_output_is_written_in_place_even_if_it_is_a_log(tare, tmp_path):
    plan = "plan", identity(tare, "float[1]"), "--svg", "/dev/stdout"
    piped = tare.succeeds(*plan)
    assert "</svg>" in piped
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([tare.program, *plan], cwd=tmp_path, stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "earlier\n" + piped


def test_a_report_that_cannot_be_printed_is_an_error(tare, tmp_path):
    with (tmp_path / "log").open("w") as log:
        result = subprocess.run(
            [tare.program, "verify", SHAPES / "test_data_set_2"],
            preexec_fn=with_room_for(tare, 10).set_limits,
            stdout=log,
            stderr=subprocess.PIPE,
            check=False,
        )
    assert (result.returncode, b"standard output" in result.stderr) == (2, True)
