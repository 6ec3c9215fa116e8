"""Models from bytes, their metadata, and sessions that give only some of their outputs."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper

from support.command import SHAPES, assert_same, read_tensors
from support.graphs import floats, model_of, parse, peer_outputs
from support.package import tare

X = {"x": floats(4, 512)}


def two_heads():
    """`small` needs no weight, and `large` one of 2 MiB."""
    nodes = [
        helper.make_node("Relu", ["x"], ["small"]),
        helper.make_node("MatMul", ["small", "w"], ["large"]),
    ]
    return model_of(nodes, X, ("large", "small"), {"w": floats(512, 1024)})


def test_mask_rcnn_loads_from_bytes_that_are_then_overwritten():
    content = bytearray((SHAPES / "model.onnx").read_bytes())
    session = tare.Session(content)
    content[:] = bytes(len(content))
    data_set = SHAPES / "test_data_set_0"
    outputs = session.run({"image": read_tensors(data_set, "input")[0]})
    assert_same(list(outputs.values()), read_tensors(data_set, "output"), atol=1e-4)


def test_a_tensor_attribute_outlasts_the_bytes():
    graph = "g (int64[1] n) => (float[?] y) { y = ConstantOfShape <value = float[1] {7}> (n) }"
    content = bytearray(parse(graph).SerializeToString())
    session = tare.Session(memoryview(content))
    content[:] = bytes(len(content))
    np.testing.assert_array_equal(session.run({"n": np.array([100])})["y"], np.full(100, 7))


def test_weights_from_bytes_can_be_streamed_and_cached(tmp_path):
    expected = peer_outputs(two_heads(), X)
    for options in ({"fit": True, "memory_limit": "1MiB"}, *[{"weights_cache": tmp_path}] * 2):
        session = tare.Session(two_heads().SerializeToString(), **options)
        assert_same(list(session.run(X).values()), expected, atol=1e-4)
    assert len(list(tmp_path.iterdir())) == 1


def test_bytes_never_lead_to_external_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(two_heads(), "model.onnx", save_as_external_data=True, location="weights")
    tare.Session("model.onnx")
    with pytest.raises(tare.InvalidArgumentError, match=r"'weights'.*load the model by its path"):
        tare.Session((tmp_path / "model.onnx").read_bytes())


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "empty"), (b"<html>", "web page"), (two_heads().SerializeToString()[:999], "cut off")],
    ids=["empty", "page", "half"],
)
def test_bad_bytes_are_explained(content, words):
    with pytest.raises(tare.InvalidModelError, match=words):
        tare.Session(content)


def test_a_path_may_be_spelled_as_bytes_but_not_as_a_view(negation):
    assert tare.Session(os.fsencode(negation)).outputs[0].name == "y"
    with pytest.raises(tare.InvalidModelError):
        tare.Session(memoryview(os.fsencode(negation)))


def test_metadata_is_as_the_model_has_it():
    model = two_heads()
    assert tare.Session(model.SerializeToString()).metadata.version is None
    model.producer_name, model.producer_version, model.domain = "maker", "1.2", "org.example"
    model.model_version, model.doc_string, model.graph.doc_string = 0, "two heads", "inner"
    helper.set_model_props(model, {"labels": "猫\n犬", "broken": "@@@@"})
    assert tare.Session(model.SerializeToString().replace(b"@@@@", b"\xff!!!")).metadata == (
        tare.ModelMetadata(
            producer_name="maker",
            producer_version="1.2",
            domain="org.example",
            version=0,
            description="two heads",
            graph_name="test",
            graph_description="inner",
            properties={"labels": "猫\n犬", "broken": "\ufffd!!!"},
        )
    )


@pytest.mark.parametrize("optimize", [True, False])
def test_chosen_outputs_need_no_room_for_the_others(saved, optimize):
    path, options = saved(two_heads()), {"memory_limit": "64KiB", "optimize": optimize}
    with pytest.raises(tare.OutOfMemoryError):
        tare.Session(path, **options)
    session = tare.Session(path, outputs=["small"], **options)
    outputs = session.run(X)
    assert list(outputs) == [port.name for port in session.outputs] == ["small"]
    np.testing.assert_array_equal(outputs["small"], np.maximum(X["x"], 0))
    plan = session.plan({"x": (4, 512)})
    assert (plan.weights_bytes, plan.total_bytes) == (0, session.memory().peak_bytes)


def test_outputs_come_in_the_chosen_order(saved):
    outputs = tare.Session(saved(two_heads()), outputs=("small", "large")).run(X)
    assert_same(list(outputs.values()), peer_outputs(two_heads(), X)[::-1], atol=1e-4)


def test_an_operator_that_only_other_outputs_need_may_be_missing(saved):
    path = saved("g (float[n, m] x) => (float[n, m] y, z) { y = Neg(x)  z = Unheard(y) }")
    np.testing.assert_array_equal(tare.Session(path, outputs=["y"]).run(X)["y"], -X["x"])
    with pytest.raises(tare.UnsupportedError, match="Unheard"):
        tare.Session(path, outputs=["z"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outputs": ["x"]}, "no output named 'x'; it gives: y"),
        ({"outputs": ["y", "y"]}, "twice"),
        ({"outputs": []}, "one or more"),
        ({"outputs": "y"}, "a list"),
        ({"seed": -1}, "a seed from 0"),
    ],
)
def test_bad_choices_are_refused(negation, options, words):
    with pytest.raises(tare.InvalidArgumentError, match=words):
        tare.Session(negation, **options)
