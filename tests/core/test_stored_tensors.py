"""A model's weights: their sizes, and the external files that may hold them."""

import resource
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support.command import assert_same
from support.files import LFS_POINTER, WEB_PAGE
from support.graphs import f32, model_of

WEIGHTS = f32(1, 2, 3)


def save_model(path, **fields):
    """Its one output is its one tensor."""
    model = model_of([helper.make_node("Identity", ["w"], ["y"])], {})
    model.graph.initializer.add(name="w", **{"data_type": TensorProto.FLOAT, "dims": [3]} | fields)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def save_external(path, location="weights.bin", **entries):
    pairs = [{"key": k, "value": str(v)} for k, v in ({"location": location} | entries).items()]
    return save_model(path, data_location=TensorProto.EXTERNAL, external_data=pairs)


def save_pair(folder, location="weights.bin"):
    model = save_external(folder / "model.onnx", location)
    (folder / location).parent.mkdir(exist_ok=True)
    (folder / location).write_bytes(WEIGHTS.tobytes())
    return model


@pytest.mark.parametrize("field", [{"raw_data": b"\xff\0\2"}, {"int32_data": [256, 0, -1]}])
def test_a_stored_bool_is_true_unless_it_is_zero(tare, field):
    model = model_of([helper.make_node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)], {})
    model.graph.initializer.add(name="w", data_type=TensorProto.BOOL, dims=[3], **field)
    assert_same(tare.compute(model, {}), [f32(1, 0, 1)])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"raw_data": bytes(11)}, "float32 [3] takes 12 bytes, but 11 are stored"),
        ({"raw_data": bytes(13)}, "takes 12 bytes, but 13 are stored"),
        ({"float_data": [1, 2]}, "has 3 elements, but 2 are stored"),
        ({"float_data": [1, 2, 3, 4]}, "has 3 elements, but 4 are stored"),
        ({"int64_data": [1, 2, 3]}, "has 3 elements, but 0 are stored"),
        ({"dims": [2**40], "float_data": [1]}, "more elements than are stored"),
        ({"dims": [2**40], "raw_data": bytes(4)}, "but 4 are stored"),
        ({"dims": [2**32, 2**32], "raw_data": b""}, "too many elements"),
        ({"dims": [2**62 + 1], "raw_data": bytes(4)}, "too many elements"),
        ({"dims": [0, 2**40, 2**40], "raw_data": b""}, "too many elements"),
        ({"dims": [-1, -3], "raw_data": bytes(12)}, "negative size"),
        ({"dims": [1] * 13, "raw_data": bytes(4)}, "at most 12 axes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sizes_that_overflow_or_disagree_with_the_data(tare, tmp_path, fields, message):
    error = tare.fails("run", save_model(tmp_path / "model.onnx", **fields))
    assert "tensor '" in error
    assert message in error


def test_an_element_of_the_wrong_wire_type_is_not_taken_for_a_float(tare, tmp_path):
    path = save_model(tmp_path / "model.onnx", dims=[1], float_data=[1])
    # Of the same length: the field as a varint, of which a float would take the first four bytes.
    packed, varint = b"\x22\x04" + f32(1).tobytes(), b"\x20\x81\x81\x81\x81\x01"
    path.write_bytes(path.read_bytes().replace(packed, varint))
    assert "do not fit" in tare.fails("run", path)


@pytest.mark.parametrize("location", ["weights.bin", "./poids à part", "data/0", "..weights"])
def test_external_data_is_found_beside_the_model_and_not_where_tare_runs(tare, tmp_path, location):
    model = save_pair(tmp_path / "else where", location)
    (tmp_path / "weights.bin").write_bytes(bytes(12))
    (tmp_path / "shortcut").symlink_to(model.parent)
    for path in (model, "else where/model.onnx", "else where/", "shortcut/model.onnx"):
        assert_same(tare.outputs(path), [WEIGHTS])


def test_an_external_length_of_zero_stands_for_what_the_shape_needs(tare, tmp_path):
    (tmp_path / "weights.bin").write_bytes(bytes(4) + WEIGHTS.tobytes() + bytes(4))
    assert_same(tare.outputs(save_external(tmp_path / "model.onnx", offset=4, length=0)), [WEIGHTS])


def test_a_case_keeps_the_external_data_of_a_tensor_that_tare_cannot_read(tare, tmp_path):
    model = onnx.load(save_pair(tmp_path), load_external_data=False)
    unread = model.graph.initializer.add(name="unread", data_type=TensorProto.INT4, dims=[2])
    unread.data_location = TensorProto.EXTERNAL
    unread.external_data.add(key="location", value="nibbles.bin")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "nibbles.bin").write_bytes(b"\x21")
    tare.succeeds("record", "model.onnx", "-o", "case")
    assert onnx.load(tmp_path / "case/model.onnx").graph.initializer[1].raw_data == b"\x21"


def test_a_link_to_a_model_finds_the_data_beside_the_real_file(tare, tmp_path):
    save_pair(tmp_path / "v2")
    (tmp_path / "current.onnx").symlink_to("v2/model.onnx")
    assert_same(tare.outputs("current.onnx"), [WEIGHTS])


def test_hugging_faces_cache_of_links(tare, tmp_path):
    blobs, snapshot = tmp_path / "hub/blobs", tmp_path / "hub/snapshots/9f4b/onnx"
    save_external(blobs / "c6ed", "model.onnx_data")
    (blobs / "b879").write_bytes(WEIGHTS.tobytes())
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/c6ed")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/b879")
    (tmp_path / "current.onnx").symlink_to(snapshot / "model.onnx")
    for path in (snapshot, snapshot / "model.onnx", "current.onnx"):
        assert_same(tare.outputs(path), [WEIGHTS])
    tare.succeeds("record", "current.onnx", "-o", "case")
    shutil.rmtree(tmp_path / "hub")
    assert_same(tare.outputs("case"), [WEIGHTS])


def test_a_file_for_each_weight_needs_no_descriptor_for_each(tare, tmp_path):
    weights = {f"w{index}": f32(index) for index in range(200)}
    model = model_of([helper.make_node("Concat", weights, ["y"], axis=0)], {}, constants=weights)
    options = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, **options)
    outputs = tare.with_limit(resource.RLIMIT_NOFILE, 100).outputs("model.onnx")
    assert_same(outputs, [np.arange(200, dtype=np.float32)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "weights.bin is missing; copy that file along with the model"),
        (bytes(11), "weights.bin, which has 11: that file is cut off"),
        (b"", "weights.bin, which has 0: that file is cut off"),
        (LFS_POINTER, "weights.bin: this is a Git LFS pointer"),
        (WEB_PAGE, "weights.bin: this is an HTML web page"),
    ],
    ids=["missing", "short", "empty", "pointer", "page"],
)
def test_external_data_that_did_not_come_along_is_named(tare, tmp_path, content, message):
    if content is not None:
        (tmp_path / "weights.bin").write_bytes(content)
    assert message in tare.fails("run", save_external(tmp_path / "model.onnx"))


@pytest.mark.parametrize("start", [b"<", b'{"', b"\x80\2", b"PK\3\4"])
def test_weights_may_start_as_another_kind_of_file_does(tare, tmp_path, start):
    content = start.ljust(12, b"A")
    (tmp_path / "weights.bin").write_bytes(content)
    outputs = tare.outputs(save_external(tmp_path / "model.onnx"))
    assert_same(outputs, [np.frombuffer(content, np.float32)])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 5}, "12 bytes at offset 5 pass the end"),
        ({"offset": 2**64 - 4}, "pass the end"),
        ({"offset": 2**64}, "not a number"),
        ({"offset": -4}, "not a number"),
        ({"offset": 5, "length": 0}, "12 bytes at offset 5 pass the end"),
        ({"length": 16}, "takes 12 bytes, but 16 are stored"),
        ({"location": ""}, "no valid location"),
        ({"location": "weights.bin\0.txt"}, "no valid location"),
        ({"location": "."}, "not a regular file"),
    ],
    ids=str,
)
def test_an_external_range_must_lie_in_its_file(tare, tmp_path, entries, message):
    (tmp_path / "weights.bin").write_bytes(bytes(4) + WEIGHTS.tobytes())
    assert_same(tare.outputs(save_external(tmp_path / "model.onnx", offset=4)), [WEIGHTS])
    assert message in tare.fails("info", save_external(tmp_path / "model.onnx", **entries))


@pytest.mark.parametrize(
    "location", ["../net2/secret", "a/../../net2/secret", "{}/net2/secret", "link", "door/secret"]
)
def test_external_data_stays_inside_the_models_folder(tare, tmp_path, location):
    model = save_external(tmp_path / "net" / "model.onnx", location.format(tmp_path))
    (tmp_path / "net2").mkdir()
    (tmp_path / "net2" / "secret").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "net" / "link").symlink_to("../net2/secret")
    (tmp_path / "net" / "door").symlink_to("../net2")
    for command in (["run"], ["record", "-o", "case"]):
        assert "not inside the model's folder" in tare.fails(*command, model)
    assert not (tmp_path / "case").exists()
