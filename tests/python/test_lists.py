"""Sequences, optionals and the small types as a session's inputs and outputs."""

import importlib

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

from support.command import assert_same
from support.graphs import f32, floats
from support.package import tare

APPENDING = """
g (seq(float) s, optional(float[?]) extra) => (seq(float) t, optional(float[?]) echo, int64 n) {
  given = OptionalHasElement(extra)
  echo = Identity(extra)
  t = If(given) <
    then_branch = yes () => (seq(float) more) {
      x = OptionalGetElement(extra)
      more = SequenceInsert(s, x)
    },
    else_branch = no () => (seq(float) same) { same = Identity(s) }>
  n = SequenceLength(t)
}"""
TENSORS = [floats(2, 3).T, np.array(5, np.float32), floats(0, 4)]


def test_a_sequence_is_a_list_and_an_empty_optional_is_none(saved):
    session = tare.Session(saved(APPENDING))
    assert [(x.name, x.is_sequence, x.is_optional) for x in session.inputs] == [
        ("s", True, False),
        ("extra", False, True),
    ]
    outputs = session.run({"s": TENSORS, "extra": f32(1, 2)})
    assert list(outputs) == ["t", "echo", "n"]
    assert_same([*outputs["t"], outputs["echo"]], [*TENSORS, f32(1, 2), f32(1, 2)])
    assert session.run({"s": [], "extra": None}) == {"t": [], "echo": None, "n": 0}
    assert session.run({"s": ()}) == {"t": [], "echo": None, "n": 0}


def test_a_sequence_may_be_the_output_that_is_chosen(saved):
    outputs = tare.Session(saved(APPENDING), outputs=["t"]).run({"s": TENSORS})
    assert list(outputs) == ["t"]
    assert_same(outputs["t"], TENSORS)


def test_what_is_no_list_of_the_right_type_is_refused(saved):
    session = tare.Session(saved(APPENDING))
    with pytest.raises(TypeError, match="expected a list of arrays"):
        session.run({"s": floats(3)})
    with pytest.raises(tare.InvalidArgumentError, match="of float32, but it holds int64"):
        session.run({"s": [floats(3), np.arange(3)]})
    with pytest.raises(tare.InvalidArgumentError, match="the input 's' is missing"):
        session.run({})
    with pytest.raises(tare.UnsupportedError, match="only a tensor can stay"):
        session.run({"s": []}, outputs_on_device=True)


def test_they_look_as_they_do_in_onnx_runtime(saved):
    path = saved(APPENDING)
    ours, theirs = (
        package.InferenceSession(path)
        for package in (importlib.import_module("tare.onnxruntime"), onnxruntime)
    )
    for ports in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        described = [[(x.name, x.type) for x in getattr(s, ports)()] for s in (ours, theirs)]
        assert described[0] == described[1]
    feed = {"s": [floats(2, 3), floats(4)], "extra": f32(1)}
    assert_same(ours.run(["t"], feed)[0], theirs.run(["t"], feed)[0])


def test_the_small_types_are_those_of_ml_dtypes(saved):
    session = tare.Session(saved("g (int4[?] x) => (float8e5m2[?] y) { y = Cast <to = 19> (x) }"))
    x = np.arange(-8, 8).astype(ml_dtypes.int4)[::-1]
    y = session.run({"x": x})["y"]
    assert y.dtype == ml_dtypes.float8_e5m2
    np.testing.assert_array_equal(y.astype(int), x.astype(int))
    with pytest.raises(tare.InvalidArgumentError, match="float6_e2m3fn are not supported"):
        session.run({"x": np.zeros(2, ml_dtypes.float6_e2m3fn)})


def test_a_model_that_needs_its_optional_input_still_loads(saved):
    text = "g (optional(float[2]) o) => (float[2] y) { x = OptionalGetElement(o)  y = Neg(x) }"
    for options in ({}, {"memory_limit": "1MiB"}):
        session = tare.Session(saved(text), **options)
        assert_same([session.run({"o": f32(1, 2)})["y"]], [f32(-1, -2)])
        with pytest.raises(tare.InvalidArgumentError, match="the optional holds nothing"):
            session.run({})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_pytorchs_scripted_lists_and_splits(tmp_path):
    import torch  # noqa: PLC0415

    class Lists(torch.nn.Module):
        def forward(self, x):
            kept = [x[0]]
            for row in x.unbind(0):
                if row.sum() > 0:
                    kept.append(kept[-1] + row)
            return torch.stack(kept), x.split(2, dim=1)[-1]

    x, path = torch.from_numpy(floats(9, 5)), tmp_path / "model.onnx"
    torch.onnx.export(
        torch.jit.script(Lists()),
        (x[:3],),
        path,
        dynamo=False,
        input_names=["x"],
        dynamic_axes={"x": [0, 1]},
    )
    assert b"SequenceInsert" in path.read_bytes()
    assert_same(list(tare.Session(path).run({"x": x}).values()), Lists()(x))


def test_an_ort_value_refuses_the_types_that_onnx_runtime_packs():
    ort = importlib.import_module("tare.onnxruntime")
    ours, theirs = (x.OrtValue.ortvalue_from_shape_and_type([3], 17) for x in (ort, onnxruntime))
    assert ours.tensor_size_in_bytes() == theirs.tensor_size_in_bytes()
    assert ours.data_type() == "tensor(float8e4m3fn)"
    with pytest.raises(Exception, match="cannot have element type 22"):
        ort.OrtValue.ortvalue_from_shape_and_type([3], 22)
