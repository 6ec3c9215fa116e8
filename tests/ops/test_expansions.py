"""The operators that tare writes as others, on what ONNX's node tests leave out."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import f32, floats, i64, iota, parse, peer_outputs, single_node
from support.sweeps import check, sweep


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqnc,bnchw->bqnhw", [(2, 3, 4, 5), (2, 4, 5, 2, 3)]),
        ("i,j->ji", [(3,), (4,)]),
        ("abc,cbd", [(2, 3, 4), (4, 3, 5)]),
        ("Ba, aA", [(2, 3), (3, 4)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ij,ij,ij->", [(2, 3)] * 3),
        ("iji,jk->k", [(3, 2, 3), (2, 4)]),
        ("iii->i", [(3, 3, 3)]),
        ("...ij,jk->...ik", [(2, 3, 4, 5), (5, 6)]),
        ("a...b,...b->b...a", [(2, 3, 4, 5), (3, 4, 5)]),
        ("...i,...i", [(2, 3, 4), (4,)]),
        ("bi,bi->b", [(1, 4), (3, 4)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum_matches_numpy(each_device, equation, shapes):
    arrays = [np.asarray(floats(*shape, seed=seed)) for seed, shape in enumerate(shapes)]
    model = single_node("Einsum", *arrays, equation=equation, computed=2)
    assert_same(each_device.compute(*model), [np.einsum(equation, *arrays)], atol=1e-5)


def test_operators_of_older_opsets(each_device):
    image = floats(2, 3, 4, 5)
    check(each_device, "Slice", image, starts=[1, -3], ends=[9, -1], axes=[1, 3], opset=7)
    check(each_device, "Slice", image, starts=[1], ends=[2], opset=9)
    check(each_device, "Pad", image, pads=[0, 0, 1, 2, 0, 0, 2, 1], value=3.0, opset=7)
    check(each_device, "Pad", image, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect", opset=10)
    check(each_device, "TopK", image, k=2, axis=2, outputs=2, opset=9)
    check(each_device, "Dropout", image, ratio=0.3, opset=7)
    check(each_device, "Max", image, -image, opset=7)
    check(each_device, "Hardmax", image, axis=2, opset=11)
    statistics = floats(3), floats(3, seed=1), floats(3, seed=2), f32(1, 2, 3)
    check(each_device, "BatchNormalization", image, *statistics, spatial=1, opset=7)


@sweep(mode=["nearest", "linear"])
def test_upsample_and_the_first_resize(hold, case):
    image = floats(1, 2, 5, 7)
    hold("Upsample", image, scales=[1.0, 1.0, 2.0, 1.5], opset=7, **case)
    hold("Upsample", image, f32(1, 1, 3, 2), opset=9, **case)
    hold("Resize", image, f32(1, 1, 0.6, 2.5), opset=10, **case)


def test_normalizations_of_any_rank(each_device):
    for shape in ((2, 6, 5), (2, 6, 5, 4), (1, 6, 2, 3, 4)):
        arrays = floats(*shape) + 3, floats(6), floats(6, seed=1)
        check(each_device, "InstanceNormalization", *arrays, epsilon=0.1)
        check(each_device, "GroupNormalization", *arrays, num_groups=2)
        check(each_device, "GlobalLpPool", arrays[0], p=3)
    check(
        each_device,
        "GroupNormalization",
        floats(2, 6, 5),
        f32(1, 2),
        f32(3, 4),
        num_groups=2,
        opset=18,
    )
    check(each_device, "LRN", floats(2, 7, 3, 4) * 9, size=5, alpha=0.1, beta=0.6, bias=2.0)


@sweep(mode=["CRD", "DCR"])
def test_blocks_of_pixels(hold, case):
    hold("DepthToSpace", floats(2, 18, 2, 4), blocksize=3, **case)
    hold("SpaceToDepth", floats(2, 2, 6, 9), blocksize=3)


def test_trilu_and_attention_keep_a_masked_nan_out(each_device):
    matrix = f32([1, np.nan], [2, 3])
    assert_same(each_device.compute(*single_node("Trilu", matrix, upper=0)), [f32([1, 0], [2, 3])])
    keys = f32(1, np.inf).reshape(1, 1, 2, 1)
    values = f32(5, 7).reshape(1, 1, 2, 1)
    model = single_node("Attention", f32([[[1]]]), keys, values, is_causal=1, opset=23)
    assert_same(each_device.compute(*model), [f32([[[5]]])])


def test_causal_attention_takes_a_boolean_mask_too(each_device):
    queries, keys, values = (floats(2, 4 if seed == 0 else 2, 3, 8, seed=seed) for seed in range(3))
    mask = np.array([[True, True, False]])
    scores = queries @ keys.repeat(2, axis=1).swapaxes(2, 3) / np.sqrt(np.float32(8))
    weights = np.exp(scores) * (np.tri(3, dtype=bool) & mask)
    expected = weights / weights.sum(axis=3, keepdims=True) @ values.repeat(2, axis=1)
    options = {"is_causal": 1, "q_num_heads": 4, "kv_num_heads": 2, "opset": 23, "computed": 4}
    model = single_node("Attention", queries, keys, values, mask, **options)
    assert_same(each_device.compute(*model), [expected], atol=1e-5)


@pytest.mark.parametrize("axes", [(0, 0), (1, 2), (-1, -2)])
@pytest.mark.parametrize("direction", [0, 1])
def test_scan_along_any_axis_in_either_direction(each_device, axes, direction):
    model = parse(f"""
        g (float[3, 3] start, float[3, 3, 3] x) => (float[3, 3] last, float[3, 3, 3] y) {{
            last, y = Scan <num_scan_inputs = 1, scan_input_axes = [{axes[0]}],
                scan_output_axes = [{axes[1]}], scan_input_directions = [{direction}],
                scan_output_directions = [{direction}],
                body = b (float[3, 3] sum, float[3, 3] slice)
                    => (float[3, 3] next, float[3, 3] out) {{
                    next = Add(sum, slice)
                    out = Mul(next, start)
                }}> (start, x)
        }}""")
    inputs = {"start": floats(3, 3), "x": floats(3, 3, 3)}
    assert_same(each_device.compute(model, inputs), peer_outputs(model, inputs))


IMAGE = iota(1, 4, 2, 2)
HEADS = iota(1, 2, 3, 4)


@pytest.mark.parametrize(
    ("message", "op", "arrays", "attributes"),
    [
        ("cannot read the equation", "Einsum", (iota(2),), {"equation": "i.->i"}),
        ("no input has it", "Einsum", (iota(2),), {"equation": "i->j"}),
        ("has 2 terms", "Einsum", (iota(2),), {"equation": "i,i"}),
        ("does not have the 1 axes", "Einsum", (iota(2, 2),), {"equation": "i"}),
        ("both 2 and 3 long", "Einsum", (iota(2, 3), iota(3, 2)), {"equation": "ij,ij"}),
        ("only some", "Einsum", (iota(2, 1, 2), iota(1, 3, 2)), {"equation": "...i,...i"}),
        ("a bias of shape [4]", "InstanceNormalization", (IMAGE, f32(1), f32(1)), {}),
        ("into 3 groups", "GroupNormalization", (IMAGE, iota(4), iota(4)), {"num_groups": 3}),
        ("blocks of 3 by 3", "DepthToSpace", (IMAGE,), {"blocksize": 3}),
        ("blocksize is 0", "SpaceToDepth", (IMAGE,), {"blocksize": 0}),
        ("expected a matrix", "EyeLike", (IMAGE,), {}),
        ("positive depth", "OneHot", (i64(1), i64(0), f32(0, 1)), {}),
        ("more than the input has", "ReverseSequence", (iota(2, 1), i64(3)), {}),
        ("do not fit scores", "SoftmaxCrossEntropyLoss", (iota(3, 2), i64(0, 1)), {}),
        ("do not fit", "Attention", (iota(1, 3, 2, 4), HEADS, HEADS), {}),
        ("into 0 heads", "Attention", (iota(1, 3, 4),) * 3, {}),
        ("sines and cosines", "RotaryEmbedding", (HEADS, iota(1, 3, 1), iota(1, 3, 1)), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_node_and_the_cause(tare, message, op, arrays, attributes):
    error = tare.fails("run", *tare.save(*single_node(op, *arrays, opset=23, **attributes)))
    assert f"node 'under_test' ({op}" in error
    assert message in error
