"""The floats of 8 and 4 bits and the integers of 4 and 2, against ONNX's reference."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from support.command import assert_same
from support.graphs import f32, floats, model_of

FLOATS = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT4E2M1"]
INTEGERS = ["INT4", "UINT4", "INT2", "UINT2"]


def dtype_of(name):
    return helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))


def every_value(name):
    bits = int(next(letter for letter in name if letter.isdigit()))
    return np.arange(1 << bits, dtype=np.uint8).view(dtype_of(name))


class Graph:
    """Nodes side by side, each with its result cast to a type that NumPy has."""

    def __init__(self, **inputs):
        self.inputs, self.nodes, self.outputs, self.constants = inputs, [], [], {}

    def constant(self, array):
        self.constants[name := f"c{len(self.constants)}"] = array
        return name

    def add(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def give(self, value, to=TensorProto.FLOAT):
        self.outputs.append(self.add("Cast", value, to=to))

    def model(self):
        return model_of(self.nodes, self.inputs, self.outputs, self.constants, opset=25)

    def check(self, tare, expected=None):
        with np.errstate(all="ignore"):
            expected = expected or ReferenceEvaluator(self.model()).run(None, self.inputs)
        for flags in [(), ("--no-optimize",)]:
            actual = tare.compute(self.model(), self.inputs, *flags)
            assert_same(actual, expected, rtol=0, atol=0)
        return actual, expected


def test_every_code_is_read_from_a_file_and_decoded(each_device):
    graph = Graph()
    for name in [*FLOATS, "FLOAT8E8M0", *INTEGERS]:
        # An odd count leaves part of the last byte unused.
        graph.give(graph.constant(every_value(name)))
        graph.give(graph.constant(every_value(name)[1:]), TensorProto.DOUBLE)
    graph.give(graph.constant(every_value("INT4")), TensorProto.UINT16)
    graph.check(each_device)


def test_floats_round_as_specified_on_each_side_of_every_tie(each_device):
    # Every float of 16 high bits is among these, with its two neighbours.
    words = np.arange(1 << 16, dtype=np.uint32) << 16
    x = np.concatenate([words - 1, words, words + 1]).view(np.float32)
    graph = Graph(x=x)
    for name in FLOATS:
        for saturate in (0, 1):
            graph.give(graph.add("Cast", "x", to=getattr(TensorProto, name), saturate=saturate))
    for ours, theirs in zip(*graph.check(each_device), strict=True):
        zeros = (theirs == 0) & ~np.isnan(x)
        assert_same([np.signbit(ours[zeros])], [np.signbit(theirs[zeros])])


def test_powers_of_two_follow_the_table_of_the_specification(each_device):
    least, most, nan = 2.0**-127, 2.0**127, np.nan
    graph = Graph(
        x=f32(0, least / 2, least, least * 1.5, 1, 1.25, 1.5, most, most * 1.5, np.inf, nan)
    )
    for mode, saturate in [("up", 1), ("down", 1), ("nearest", 0)]:
        to = TensorProto.FLOAT8E8M0
        graph.give(graph.add("Cast", "x", to=to, round_mode=mode, saturate=saturate))
    expected = [
        f32(least, least, least, least * 2, 1, 2, 2, most, most, most, nan),
        f32(least, least, least, least, 1, 1, 1, most, most, most, nan),
        f32(nan, nan, least, least * 2, 1, 1, 2, most, nan, nan, nan),
    ]
    graph.check(each_device, expected)


def test_integers_keep_their_low_bits(each_device):
    graph = Graph(x=np.arange(-20, 20) + (1 << 40), y=np.arange(-20, 20, 0.25, np.float32))
    for name in INTEGERS:
        graph.give(graph.add("Cast", "x", to=getattr(TensorProto, name)))
        graph.give(graph.add("CastLike", "y", graph.constant(every_value(name))))
    whole = [array.astype(np.int64) for array in graph.inputs.values()]
    graph.check(each_device, [x.astype(dtype_of(n)).astype("f4") for n in INTEGERS for x in whole])


def test_quantizing_with_each_kind_of_scale(each_device):
    graph = Graph(x=np.round(floats(6, 10) * 40) / 4)
    for name in [*FLOATS, *INTEGERS]:
        for shape, attributes in [((), {}), ((6,), {"axis": 0}), ((6, 3), {"block_size": 4})]:
            scale = graph.constant(np.asarray(2 ** np.round(floats(*shape)), np.float32))
            zeros = np.resize(every_value(name)[::-1] if name in INTEGERS else [0], shape)
            zero = graph.constant(zeros.astype(dtype_of(name)))
            small = graph.add("QuantizeLinear", "x", scale, zero, **attributes)
            graph.give(small)
            graph.give(graph.add("DequantizeLinear", small, scale, zero, **attributes))
    graph.check(each_device)


def test_operators_that_only_move_elements_take_them(each_device):
    graph = Graph(x=floats(4, 6))
    for name in ("FLOAT8E5M2", "INT4"):
        small = graph.add("Transpose", graph.add("Cast", "x", to=getattr(TensorProto, name)))
        graph.give(graph.add("Concat", small, small, axis=1))
    graph.check(each_device)


def test_arithmetic_on_them_is_refused(tare):
    graph = Graph(x=floats(4))
    small = graph.add("Cast", "x", to=TensorProto.INT4)
    graph.give(graph.add("Add", small, small))
    error = tare.fails("run", *tare.save(graph.model(), graph.inputs))
    assert "(Add)" in error
    assert "int4" in error


@pytest.mark.parametrize("field", [{"raw_data": b"\x21"}, {"int32_data": [0x21, 3, 4]}], ids=str)
def test_a_packed_tensor_of_the_wrong_length_is_refused(tare, field):
    graph = Graph()
    graph.give("w")
    model = graph.model()
    model.graph.initializer.add(name="w", data_type=TensorProto.INT4, dims=[3], **field)
    assert "are stored" in tare.fails("run", *tare.save(model))


def test_a_recorded_case_holds_them_packed(tare):
    x = np.arange(-3, 4, dtype=np.int8)
    model = model_of(
        [helper.make_node("Identity", ["x"], ["y"])], {"x": x.astype(dtype_of("INT4"))}
    )
    tare.succeeds("record", *tare.save(model, {"x": x}), "-o", "case")
    stored = TensorProto.FromString((tare.folder / "case/test_data_set_0/output_0.pb").read_bytes())
    assert stored.raw_data == numpy_helper.from_array(x.astype(dtype_of("INT4"))).raw_data
    tare.succeeds("verify", "case")
