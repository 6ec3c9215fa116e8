"""The operators on 8-bit integers, against NumPy's exact sums and ONNX Runtime."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import floats, peer_outputs, single_node
from support.idioms import operators_run, side_by_side
from support.quantized import ENGINES, TYPES, assert_within_a_step, integers, middle, scales
from support.sweeps import combinations

MICROSOFT = {"domain": "com.microsoft"}


def together(cases):
    model, inputs = side_by_side(cases)
    del model.opset_import[:]
    model.opset_import.extend(cases[0][0].opset_import)
    return model, inputs


def check_exactly(tare, cases, expected):
    for flags in ENGINES if not tare.flags else [()]:
        assert_same(tare.compute(*together(cases), *flags), expected)


def test_matmul_integer_is_exact(each_device):
    cases, expected = [], []
    shapes = [((7, 35), (35, 70)), ((2, 3, 5, 9), (3, 9, 4)), ((6,), (6, 3)), ((3, 0), (0, 2))]
    for case in combinations({"a": TYPES, "b": TYPES, "shapes": shapes, "computed": [1, 4]}):
        a, b = integers(case["a"], *case["shapes"][0]), integers(case["b"], *case["shapes"][1])
        by_row = integers(case["a"], *a.shape[-2:-1])
        for a_zero, b_zero in ((None, None), (by_row, integers(case["b"], b.shape[-1]))):
            node = ("MatMulInteger", a, b, a_zero, b_zero)
            cases.append(single_node(*node, computed=case["computed"]))
            left, right = a.astype(np.int32), b.astype(np.int32)
            if a_zero is not None:
                left, right = left - a_zero[..., None], right - b_zero
            expected.append(left @ right)
    check_exactly(each_device, cases, expected)


def test_the_largest_products_do_not_saturate(each_device):
    a = np.full((7, 1000), 255, np.uint8)
    b = np.tile(np.array([-128, 127], np.int8), (1000, 20))
    check_exactly(each_device, [single_node("MatMulInteger", a, b)], [a.astype(np.int32) @ b])


WINDOWS = [
    ((2, 5, 7, 6), (6, 5, 3, 3), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    ((1, 8, 5, 5), (70, 8, 1, 1), {}),
    ((1, 6, 8, 8), (4, 3, 2, 3), {"group": 2, "dilations": [2, 2], "pads": [3, 3, 3, 3]}),
    ((2, 19, 6, 9), (19, 1, 3, 3), {"group": 19, "pads": [1, 1, 1, 1]}),
    ((1, 4, 20), (5, 4, 5), {"pads": [2, 1], "strides": [3]}),
    ((1, 2, 4, 4, 4), (3, 2, 2, 2, 2), {"pads": [1, 0, 0, 0, 1, 1]}),
]


def test_conv_integer_is_exact(each_device):
    cases, expected = [], []
    for case in combinations({"x": TYPES, "w": TYPES, "window": WINDOWS}):
        x_shape, w_shape, attributes = case["window"]
        x, w = integers(case["x"], *x_shape), integers(case["w"], *w_shape)
        x_zero, w_zero = integers(case["x"]), integers(case["w"], len(w))
        cases.append(single_node("ConvInteger", x, w, x_zero, w_zero, **attributes))
        # Floats hold sums as small as these exactly.
        filters = (w.T.astype(np.float32) - w_zero).T
        twin = single_node("Conv", x.astype(np.float32) - x_zero, filters, **attributes)
        expected.append(peer_outputs(*twin)[0].astype(np.int32))
    check_exactly(each_device, cases, expected)


def test_qlinear_conv_and_matmul_round_as_onnx_runtime_does(each_device):
    cases = []
    for kind, (x_shape, w_shape, attributes) in [(k, w) for k in TYPES for w in WINDOWS]:
        x = (integers(kind, *x_shape), scales(), middle(kind))
        # In 7 bits, since its own sums saturate on some processors.
        w = (integers(np.int8, *w_shape) // 2, scales(w_shape[0]), np.zeros(w_shape[0], np.int8))
        y = (scales() * 4, middle(kind))
        bias = integers(np.int16, w_shape[0]).astype(np.int32) // 8
        cases.append(single_node("QLinearConv", *x, *w, *y, bias, **attributes))
        b = (integers(np.int8, x_shape[-1], 9) // 2, scales(9), np.zeros(9, np.int8))
        cases.append(single_node("QLinearMatMul", *x, *b, *y))
    expected = [peer_outputs(*case)[0] for case in cases]
    assert all(len(np.unique(answer)) > 10 for answer in expected)
    check_exactly(each_device, cases, expected)


def test_the_products_of_onnx_runtime(each_device):
    a, b = integers(np.uint8, 5, 12), integers(np.int8, 12, 7) // 2
    a_zero, b_zero = middle(np.uint8), integers(np.int8, 7) // 16
    cases = []
    choices = {"transA": [0, 1], "transB": [0, 1], "bias": [None, (7,), (5, 1)], "rounds": [0, 1]}
    for case in combinations(choices):
        bias, rounds = case.pop("bias"), case.pop("rounds")
        left = (a.T if case["transA"] else a, scales(), a_zero)
        right = (b.T if case["transB"] else b, scales(7), b_zero)
        rest = [bias and integers(np.int8, *bias).astype(np.int32) * 9]
        rest += [scales() * 2, a_zero] if rounds else []
        cases.append(single_node("QGemm", *left, *right, *rest, alpha=0.5, **case, **MICROSOFT))
    rest = (scales(), scales(7), a_zero, b_zero, floats(7))
    cases.append(single_node("MatMulIntegerToFloat", a, b, *rest, **MICROSOFT))
    rest = (scales(7), b_zero, floats(7))
    cases.append(single_node("DynamicQuantizeMatMul", floats(2, 5, 12), b, *rest, **MICROSOFT))
    outputs = each_device.compute(*together(cases))
    assert_within_a_step(outputs, [peer_outputs(*case)[0] for case in cases])


def test_the_qlinear_family(each_device):
    cases = []
    for kind in TYPES:
        x = (integers(kind, 2, 3, 6, 7), scales(), middle(kind))
        other = (integers(kind, 2, 3, 6, 7, seed=1), scales() * 2, kind(0))
        row = (integers(kind, 7), scales() / 2, middle(kind))
        y, fine = (scales() * 1.73, middle(kind)), (np.float32(1 / 256), kind(np.iinfo(kind).min))
        window = {"kernel_shape": [3, 2], "pads": [1, 1, 1, 0], "strides": [2, 1]}
        nodes = [
            ("QLinearAdd", (*x, *other, *y), {}),
            ("QLinearAdd", (*x, *row, *y), {}),
            ("QLinearMul", (*x, *row, *y), {}),
            ("QLinearSigmoid", (*x, *fine), {}),
            ("QLinearLeakyRelu", (*x, *y), {"alpha": 0.3}),
            ("QLinearGlobalAveragePool", (*x, *y), {"channels_last": 0}),
            ("QLinearAveragePool", (*x, *y), window),
            ("QLinearAveragePool", (*x, *y), window | {"count_include_pad": 1}),
            ("QLinearConcat", (*y, *x, other[0], *y), {"axis": 1}),
            ("QLinearWhere", (other[0] > 60, *x, *row, *y), {}),
            ("QuantizeLinear", (floats(4, 3), scales(3), integers(kind, 3)), {"axis": 1}),
            ("DequantizeLinear", x, {}),
        ]
        cases += [single_node(op, *arrays, **rest, **MICROSOFT) for op, arrays, rest in nodes]
        for opset in (11, 13):
            cases.append(single_node("QLinearSoftmax", *x, *fine, axis=2, **MICROSOFT))
            attribute = cases[-1][0].graph.node[0].attribute.add(name="opset", i=opset)
            attribute.type = attribute.INT
    expected = [peer_outputs(*case)[0] for case in cases]
    assert_within_a_step(each_device.compute(*together(cases)), expected, share=0.05)


def test_quantized_attention_and_embeddings(each_device):
    x, w = integers(np.uint8, 2, 5, 8), integers(np.int8, 8, 24) // 2
    mask = np.array([[1, 1, 1, 1, 0], [1, 1, 0, 0, 0]], np.int32)
    arrays = (x, w, floats(24), scales(), scales(24), mask, middle(np.uint8), np.zeros(24, np.int8))
    cases = [single_node("QAttention", *arrays, num_heads=2, **MICROSOFT)]
    rest = {"num_heads": 2, "unidirectional": 1, "outputs": 2} | MICROSOFT
    cases.append(
        single_node("QAttention", *arrays[:5], None, *arrays[6:], floats(2, 2, 2, 3, 4), **rest)
    )
    tables = [integers(np.uint8, *shape) for shape in ((9, 8), (6, 8), (2, 8))]
    tables += [integers(np.uint8, 8, seed=seed) for seed in (1, 2)]
    words = np.arange(10, dtype=np.int32).reshape(2, 5) % 9
    arrays = (words, mask, *tables, mask, *scales(5), *integers(np.uint8, 5))
    cases.append(single_node("QEmbedLayerNormalization", *arrays, outputs=2, **MICROSOFT))
    expected = [answer for case in cases for answer in peer_outputs(*case)]
    assert_same(each_device.compute(*together(cases)), expected, atol=1e-5)


def test_qlinear_reduce_mean(each_device):
    x, scale, zero = integers(np.uint8, 3, 5, 4), scales(), middle(np.uint8)
    node = ("QLinearReduceMean", x, scale, zero, scale, zero)
    outputs = each_device.compute(*single_node(*node, axes=[1], keepdims=0, **MICROSOFT))
    assert_same(outputs, [np.rint(x.mean(1)).astype(np.uint8)])


def test_dynamic_quantize_has_the_bits_of_its_expansion(tare):
    wide = floats(3, 20011)
    arrays = [wide, np.abs(wide), np.zeros(5, np.float32), floats(0, 2)]
    arrays += [np.where(wide > 3, np.float32(odd), wide) for odd in (np.nan, np.inf)]
    model = together([single_node("DynamicQuantizeLinear", x, outputs=3) for x in arrays])
    assert set(operators_run(tare, *tare.save(*model))) == {"DynamicQuantizeLinear"}
    assert_same(tare.compute(*model), tare.compute(*model, "--engine", "plain"), rtol=0, atol=0)


@pytest.mark.parametrize("by_column", [(), (24,)])
def test_dynamic_quantize_lstm(each_device, by_column):
    x, bias = floats(9, 2, 10), floats(2, 48) / 4
    w, r = integers(np.int8, 2, 10, 24) // 2, integers(np.int8, 2, 6, 24) // 2
    scale, zero = scales(2, *by_column) / 4, np.zeros((2, *by_column), np.int8)
    attributes = {"hidden_size": 6, "direction": "bidirectional", "outputs": 3}
    arrays = (x, w, r, bias, None, None, None, None, scale, zero, scale, zero)
    case = single_node("DynamicQuantizeLSTM", *arrays, **attributes, **MICROSOFT)
    w, r = ((weights * scale.reshape(2, 1, -1)).transpose(0, 2, 1) for weights in (w, r))
    exact = peer_outputs(*single_node("LSTM", x, w, r, bias, **attributes))
    theirs, ours = peer_outputs(*case), each_device.compute(*case)
    for own, peers, true in zip(ours, theirs, exact, strict=True):
        assert np.linalg.norm(own - true) < 1.2 * np.linalg.norm(peers - true) < 0.2


A, B = integers(np.uint8, 4, 6), integers(np.int8, 6, 5)
SCALED = (A, scales(), middle(np.uint8), B, scales(), np.int8(0), scales(), middle(np.uint8))


@pytest.mark.parametrize(
    ("node", "attributes", "message"),
    [
        (("MatMulInteger", A, B, integers(np.uint8, 6)), {}, "input's zero point to be one value"),
        (("MatMulInteger", A, B, None, integers(np.int8, 6, 5)), {}, "weights' zero point"),
        (("MatMulInteger", A, B, None, np.uint8(0)), {}, "a zero point of uint8"),
        (("MatMulInteger", A.astype(np.int16), B), {}, "integers of int16"),
        (("MatMulInteger", A, B.T), {}, "cannot multiply"),
        (("ConvInteger", A[None], B[None], None, integers(np.int8, 1)), {}, "with 6 channels"),
        (("QLinearMatMul", *SCALED[:6], scales(4), SCALED[7]), {}, "output's scale"),
        (("QGemm", A[None], *SCALED[1:6]), MICROSOFT, "expected two matrices"),
        (("QGemm", *SCALED[:6], None, scales()), MICROSOFT, "both y_scale and y_zero_point"),
        (
            ("QLinearGlobalAveragePool", A[None], *SCALED[1:3], *SCALED[6:]),
            MICROSOFT | {"channels_last": 1},
            "ORT_ENABLE_EXTENDED",
        ),
    ],
)
def test_what_is_wrong_is_refused_by_name(tare, node, attributes, message):
    error = tare.fails("run", *tare.save(*single_node(*node, **attributes)))
    assert "under_test" in error
    assert message in error
