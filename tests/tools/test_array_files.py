"""Arrays as NumPy saves them, read back through a model that changes nothing."""

import io
import zipfile

import numpy as np
import onnx
import pytest

from support.command import SHAPES, assert_same
from support.files import echo, float_header, identity, npy
from support.graphs import f32, floats, i64, iota, parse, peer_outputs, single_node

CUBE = iota(2, 3, 4)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, lambda x: x.astype(">f4")])
def test_npy_in_any_order_and_version(tare, tmp_path, stored, version):
    with (tmp_path / "x.dat").open("wb") as file:
        np.lib.format.write_array(file, stored(CUBE), version)
    assert_same(echo(tare, "float[2,3,4]", "x.dat"), [CUBE])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_holds_every_type_in_the_other_orders(tare, tmp_path, save):
    types = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
    types = {name: name for name in [*types, "float16"]} | {"float": "f4", "double": "f8"}
    arrays = {f"x_{name}": CUBE.astype(dtype) for name, dtype in types.items()}
    ports = ", ".join(f"{name}[2,3,4] x_{name}" for name in types)
    tare.save(parse(f"g ({ports}) => ({ports}) {{}}"))
    stored = {name: x.astype(x.dtype.newbyteorder(">"), order="F") for name, x in arrays.items()}
    save(tmp_path / "x.npz", **stored)
    assert_same(tare.outputs("model.onnx", "x.npz"), list(arrays.values()))


@pytest.mark.parametrize(
    ("header", "shape"),
    [
        ('{"shape":(2,3),"fortran_order":False,"descr":"<f4"}', (2, 3)),
        (float_header("(2L, 3L)"), (2, 3)),
        (float_header("(2,\n 3,)").ljust(10_000), (2, 3)),
        (float_header("()"), ()),
        (float_header("(0, 3)").replace("False", "True"), (0, 3)),
    ],
    ids=["another writer", "Python 2", "padded", "scalar", "empty"],
)
def test_a_header_may_be_any_dictionary_that_numpy_reads(tare, tmp_path, header, shape):
    array = floats(1, *shape)[0, ...]
    (tmp_path / "x.npy").write_bytes(npy(header, array.tobytes()))
    assert_same(echo(tare, f"float{list(shape) or ''}", "x.npy"), [array])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(float_header("(2,)"), bytes(7)), "takes 8 bytes, but 7 are stored: the file is cut"),
        (npy(float_header("(2,)"), bytes(8)) * 2, "save one array to a file"),
        (npy(float_header("(1 2)"), bytes(8)), "(1 2)"),
        (npy(float_header("(,)"), bytes(4)), "(,)"),
        (npy(float_header("(-2,)"), bytes(8)), "(-2,)"),
        (npy(float_header("(2")), "header is damaged"),
        (npy("{'descr': '<f4', 'shape': (2,)}", bytes(8)), "no 'fortran_order'"),
        (npy("{'descr':"), "no 'descr'"),
        (npy(float_header("(2,)"), bytes(8)).replace(b"Y\2", b"Y\4"), "version 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_header_is_refused(tare, tmp_path, content, message):
    (tmp_path / "x.npy").write_bytes(content)
    assert message in tare.fails("run", identity(tare, "float[?]"), "x.npy")


def test_inputs_go_by_name_and_then_by_position(tare, tmp_path):
    tare.save(parse("g (float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }"))
    np.save(tmp_path / "one.npy", f32(1))
    onnx.save_tensor(onnx.numpy_helper.from_array(f32(5)), tmp_path / "five.pb")
    np.savez_compressed(tmp_path / "named.npz", b=f32(1), a=f32(5))
    np.savez(tmp_path / "unnamed.npz", f32(5), f32(1))
    for files in (["five.pb", "one.npy"], ["one.npy", "a=five.pb"], ["named.npz"], ["unnamed.npz"]):
        assert_same(tare.outputs("model.onnx", *files), [f32(4)])
    assert "'a' is given twice" in tare.fails("run", "model.onnx", "a=one.npy", "named.npz")


def test_a_named_input_takes_its_own_array_and_reads_no_other(tare, tmp_path):
    np.savez(tmp_path / "x.npz", notes=np.array([{}]), x=CUBE, labels=np.array(["cat"]))
    assert_same(echo(tare, "float[2,3,4]", "x=x.npz"), [CUBE])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_sizes_and_offsets_may_lie_in_zip64_fields(tare, tmp_path, monkeypatch, save):
    """That is where they are from 2 GiB on."""
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 64)
    save(tmp_path / "x.npz", first=-CUBE, x=CUBE)
    assert_same(echo(tare, "float[2,3,4]", "x=x.npz"), [CUBE])


def test_an_archive_that_is_damaged_or_not_numpys_is_refused(tare, tmp_path):
    model, path, array = identity(tare, "float[2,3,4]"), tmp_path / "x.npz", io.BytesIO()
    np.savez(path, x=CUBE)
    path.write_bytes(path.read_bytes().replace(CUBE.tobytes(), (-CUBE).tobytes()))
    assert "array 'x': the archive is damaged" in tare.fails("run", model, path)
    np.save(array, CUBE)
    for names, method, message in [
        (["x", "x.npy"], zipfile.ZIP_STORED, "two arrays named 'x'"),
        (["x.npy"], zipfile.ZIP_BZIP2, "not packed as NumPy packs"),
        (["x/data.pkl", "x/data/0"], zipfile.ZIP_STORED, "torch.save"),
    ]:
        with zipfile.ZipFile(path, "w", method) as archive:
            for name in names:
                archive.writestr(name, array.getvalue())
        assert message in tare.fails("run", model, path)


@pytest.mark.parametrize(
    ("array", "port", "dtype"),
    [
        (np.float64([0.1, -1e-60, 3e38, np.inf, np.nan, 2**24 + 1]), "float", "float32"),
        (np.int32([-(2**31), 2**31 - 1]), "int64", "int64"),
        (i64(-(2**31), 2**31 - 1), "int32", "int32"),
        (np.int32([-3, 2**24, 2**30]), "float", "float32"),
        (np.float64([-(2.0**63), -0.0, 7]), "int64", "int64"),
        (f32(0.1, 65504), "float16", "float16"),
        (np.float16([0.1]), "double", "float64"),
        (np.uint64([2**63 - 1]), "int64", "int64"),
        (np.array([True, False]), "int64", "int64"),
        (i64(1, 0), "bool", "bool"),
    ],
    ids=lambda value: str(getattr(value, "dtype", value)),
)
def test_another_type_is_converted_with_a_note(tare, tmp_path, array, port, dtype):
    np.save(tmp_path / "x.npy", array)
    result = tare("run", identity(tare, f"{port}[?]"), "x.npy", "-o", ".")
    assert result.stderr == f"tare: x.npy: converted {array.dtype} to {dtype} for the input 'x'\n"
    assert_same([np.load(tmp_path / "y.npy")], [array.astype(dtype)], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("array", "port", "value"),
    [
        (i64(0, 2**31), "int32", "2147483648"),
        (i64(0, -1), "uint64", "-1"),
        (np.uint64([0, 2**63]), "int64", "9223372036854775808"),
        (np.int32([0, 2**24 + 1]), "float", "16777217"),
        (i64(0, 2**53 + 1), "double", "9007199254740993"),
        (i64(0, 2**63 - 1), "float", "9223372036854775807"),
        (np.float64([0, 2.0**63]), "int64", "9.223372036854776e+18"),
        (np.float64([0, 1.5]), "int64", "1.5"),
        (f32(0, np.nan), "int32", "nan"),
        (i64(0, 2), "bool", "2"),
        (np.float64([0, 1e39]), "float", "1e+39"),
        (f32(0, 70000), "float16", "70000"),
    ],
    ids=lambda value: str(getattr(value, "dtype", value)),
)
def test_a_conversion_that_changes_a_value_is_refused(tare, tmp_path, array, port, value):
    np.save(tmp_path / "x.npy", array)
    error = tare.fails("run", identity(tare, f"{port}[?]"), "x.npy")
    assert f"would change its value {value} at flat index 1" in error


def test_every_command_converts_and_notes_it_once(tare, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((3, 32, 32)))
    for command in (["bench", "--runs=1"], ["plan"], ["record", "-o", "case"], ["diff", SHAPES]):
        result = tare(*command, SHAPES, "x.npy")
        assert (result.returncode, result.stderr.count("float64 to float32")) == (0, 1), command
    assert tare("verify", "case").stderr == ""


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 4, 4), np.uint8), "[3, height, width], but got uint8 [3, 4, 4]; scale it"),
        (iota(1, 3, 4, 4), "expected float32 [3, height, width], but got float32 [1, 3, 4, 4]\n"),
        (np.zeros((4, 4, 4)), "but got float64 [4, 4, 4]\n"),
        (np.array([{}]), "pickled Python objects"),
        (np.zeros(2, "f4,i4"), "records"),
        (np.array(["cat"]), "its type is '<U3'"),
        (np.complex64([1]), "its type is '<c8'"),
    ],
    ids=["pixels", "rank", "size", "pickle", "records", "text", "complex"],
)
def test_a_wrong_array_gets_what_was_expected_and_what_came(tare, tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    assert message in tare.fails("run", SHAPES, "x.npy")


@pytest.mark.parametrize(
    ("port", "shape", "cause", "mend"),
    [
        ("[n,3,5,6]", (2, 5, 6, 3), "looks channels-last", "array.transpose(0, 3, 1, 2)"),
        ("[3,h,w]", (5, 6, 3), "looks channels-last", "array.transpose(2, 0, 1)"),
        ("[1,3,h,w]", (5, 6, 3), "looks channels-last", "array[None].transpose(0, 3, 1, 2)"),
        ("[n,80,t]", (2, 7, 80), "looks channels-last", "array.transpose(0, 2, 1)"),
        ("[n,h,w,3]", (2, 3, 5, 6), "looks channels-first", "array.transpose(0, 2, 3, 1)"),
        ("[n,3,h,w]", (3, 5, 6), "lacks the batch axis", "array[None]"),
    ],
)
def test_axes_out_of_place_get_a_mend_that_works(tare, tmp_path, port, shape, cause, mend):
    np.save(tmp_path / "x.npy", iota(*shape))
    error = tare.fails("run", identity(tare, f"float{port}"), "x.npy")
    assert cause in error
    assert error.endswith(f"save {mend}\n")
    np.save(tmp_path / "x.npy", eval(mend, {"array": iota(*shape)}))
    tare.succeeds("run", "model.onnx", "x.npy")


def test_a_convolution_tells_the_channels_of_an_input_with_free_sizes(tare):
    model, inputs = single_node("Conv", floats(1, 4, 5, 6), floats(2, 2, 1, 1), group=2)
    assert_same(tare.compute(model, inputs), peer_outputs(model, inputs))
    error = tare.fails("run", *tare.save(model, {"x0": floats(1, 5, 6, 4)}))
    assert "expected float32 [?, 4, ?, ?], but got float32 [1, 5, 6, 4]" in error
    assert "looks channels-last" in error
