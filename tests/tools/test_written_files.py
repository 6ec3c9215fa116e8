"""Files go where the user said, whole or not at all."""

import os
import resource
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

from support.cases import write_case
from support.command import ROOT, SHAPES, assert_same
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


@pytest.fixture
def case(tmp_path):
    model = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    write_case(tmp_path / "source", model, {"x": f32(1)}, {"y": f32(-1)})
    return write_case(tmp_path / "case", model, {"x": f32(2)}, {"y": f32(-2)})


RECORD = "record", "source", "--shape", "x=1", "-o", "case", "--force"
REDUCE = "verify", "source", "--reduce", "case", "--force"
each_writer = pytest.mark.parametrize("arguments", [RECORD, REDUCE], ids=["record", "reduce"])


@each_writer
def test_force_names_the_files_that_are_not_the_cases_and_deletes_nothing(tare, case, arguments):
    (case / "photos").mkdir()
    names = [".notes", "README.md", "older.onnx", "photos", "test_data_set_0/intermediate_0.pb"]
    for name in names:
        (case / name.replace("photos", "photos/cat.jpg")).write_text("kept")
    before = contents(tare.folder)
    assert f"does not write: {', '.join(names)};" in tare.fails(*arguments)
    assert contents(tare.folder) == before


@each_writer
@pytest.mark.parametrize("name", ["model.onnx", "test_data_set_0", "test_data_set_0/input_0.pb"])
def test_force_replaces_no_link(tare, case, arguments, name):
    (case / name).symlink_to((case / name).rename(tare.folder / "elsewhere"))
    assert f"{name} (a link)" in tare.fails(*arguments)
    assert (case / name).readlink().exists()


def test_reduce_replaces_no_recorded_case_and_none_that_it_checks(tare, case):
    assert "being checked" in tare.fails("verify", ".", "--reduce", "case/", "--force")
    tare.succeeds(*REDUCE)
    tare.succeeds(*RECORD)
    shutil.copytree(case / "test_data_set_0", case / "test_data_set_1")
    assert "write: tare.toml, test_data_set_1;" in tare.fails(*REDUCE)


def test_record_replaces_the_older_models_weights_and_all_data_sets(tare, case):
    model = model_of([helper.make_node("Neg", ["w"], ["y"])], {}, constants={"w": iota(1000)})
    (case / "weights").mkdir()
    onnx.save(model, case / "model.onnx", save_as_external_data=True, location="weights/w")
    shutil.copytree(case / "test_data_set_0", case / "test_data_set_7")
    (case / "weights" / "notes").write_text("kept")
    assert "write: weights/notes;" in tare.fails(*RECORD)
    (case / "weights" / "notes").unlink()
    tare.succeeds(*RECORD)
    assert {path.name for path in case.iterdir()} == {"model.onnx", "tare.toml", "test_data_set_0"}
    assert {path.name for path in tare.folder.iterdir()} == {"case", "source"}


def test_record_replaces_a_caffe2_pair(tare, case):
    (case / "model.onnx").unlink()
    for half in ("model.pb", "model_init.pb"):
        shutil.copy(ROOT / "models" / "detectron2" / "caffe2" / half, case)
    tare.succeeds(*RECORD)
    assert not list(case.glob("*.pb"))
