"""--fit runs a stretch of nodes on one band after another, and no seam shows."""

import numpy as np
import pytest

from support.budgets import filters, run_in_the_least, run_within, upscaler, with_weights
from support.command import SHAPES, assert_same
from support.graphs import f32, floats, i64, peer_outputs

MEBIBYTE = 1 << 20
WIDE = 32


def wide_inside(body, channels=WIDE, shape=(1, 2, 203, 96), **weights):
    """`body` makes b of a, which are many times as large as the model's input and output."""
    text = f"""g (float[n, 2, h, w] x) => (float[m, c, hh, ww] y) {{
        a = Conv<pads=[1,1,1,1]>(x, first)
        {body}
        y = Conv(b, last)
    }}"""
    ends = {"first": filters(WIDE, 2, 3, 3), "last": filters(1, channels, 1, 1)}
    return with_weights(text, **ends, **weights), {"x": floats(*shape)}


def conv(attributes, *kernel, groups=1):
    weights = filters(WIDE, WIDE // groups, *kernel)
    return wide_inside(f"b = Conv<group={groups}, {attributes}>(a, k)", k=weights)


def resize(attributes, factor=2):
    return wide_inside(f"b = Resize<{attributes}>(a, , s)", s=f32(1, 1, factor, 1))


def pad(mode):
    return wide_inside(f'b = Pad<mode="{mode}">(a, p)', p=i64(0, 0, 3, 1, 0, 0, 5, 0))


ALONG = floats(WIDE)
CUT = {
    "same": conv("pads=[1,1,1,1]", 3, 3),
    "valid": conv("pads=[0,0,0,0]", 5, 1),
    "uneven pads": conv("pads=[3,0,1,0]", 4, 1),
    "strided": conv("strides=[3,1], pads=[2,0,2,0]", 5, 1),
    "stride past the kernel": conv("strides=[4,1]", 2, 1),
    "dilated depthwise": conv("dilations=[3,1], pads=[3,1,3,1]", 3, 3, groups=WIDE),
    "same upper": conv('strides=[2,2], auto_pad="SAME_UPPER"', 4, 1),
    "transposed": wide_inside(
        "b = ConvTranspose<strides=[3,1], pads=[2,0,1,0], output_padding=[2,0]>(a, k)",
        k=filters(WIDE, WIDE, 4, 1),
    ),
    "max pool": wide_inside("b = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(a)"),
    "average pool": wide_inside("b = AveragePool<kernel_shape=[5,1], pads=[2,0,2,0]>(a)"),
    "residual": wide_inside(
        "c = Conv<pads=[1,0,1,0]>(a, k) d = Add(c, a) b = Relu(d)", k=filters(WIDE, WIDE, 3, 1)
    ),
    "two paths": wide_inside(
        "p = MaxPool<kernel_shape=[7,1], pads=[3,0,3,0]>(a) s = Sigmoid(a) "
        "b = Concat<axis=1>(p, s)",
        2 * WIDE,
    ),
    "a constant for each row": wide_inside("s = Mul(a, r) b = Sub(s, a)", r=floats(203, 1)),
    "nearest": resize('mode="nearest"', 3),
    "linear": resize('mode="linear"'),
    "cubic": resize('mode="cubic"'),
    "to sizes": wide_inside("s = Shape(a) t = Mul(s, f) b = Resize(a, , , t)", f=i64(1, 1, 2, 1)),
    "constant pad": pad("constant"),
    "reflecting pad": pad("reflect"),
    "edge pad": pad("edge"),
    "softmax of channels": wide_inside("b = Softmax<axis=1>(a)"),
    "batch norm": wide_inside(
        "r = Relu(a) b = BatchNormalization(r, g, g, g, v)", g=ALONG, v=ALONG**2 + 1
    ),
    "layer norm": wide_inside(
        "t = Transpose<perm=[0,2,3,1]>(a) l = LayerNormalization(t, g, g) "
        "b = Transpose<perm=[0,3,1,2]>(l)",
        g=ALONG,
    ),
    "mean of channels": wide_inside("m = ReduceMean(a, one) b = Sub(a, m)", one=i64(1)),
    "pixel shuffle": wide_inside("b = DepthToSpace<blocksize=2>(a)", WIDE // 4),
    "some channels": wide_inside("b = Slice(a, s, e, o)", 9, s=i64(3), e=i64(12), o=i64(1)),
    "each image by itself": wide_inside(
        "m = GlobalAveragePool(a) b = Mul(a, m)", shape=(23, 2, 30, 30)
    ),
}
# Their rows, and their columns, depend on others that lie far off.
WHOLE = {
    "no whole factor": wide_inside("b = Resize(a, , s)", s=f32(1, 1, 1.5, 1.5)),
    "wrapping pad": wide_inside('b = Pad<mode="wrap">(a, p)', p=i64(0, 0, 1, 1, 0, 0, 1, 1)),
    "flipped": wide_inside(
        "b = Slice(a, s, e, o, s)", s=i64(-1, -1, -1), e=i64(-999, -999, -999), o=i64(1, 2, 3)
    ),
}
# These read far off along the rows, but may be cut along another axis.
MIXING_ROWS = {
    "aligned corners": wide_inside(
        'b = Resize<mode="linear", coordinate_transformation_mode="align_corners">(a, , s)',
        s=f32(1, 1, 2, 2),
    ),
    "cumulative": wide_inside("b = CumSum(a, two)", two=np.int64(2)),
}


@pytest.mark.parametrize("name", CUT)
@pytest.mark.usefixtures("arenas")
def test_each_kind_of_node_gives_its_whole_answer_in_bands(each_device, name):
    model, inputs = CUT[name]
    plan, outputs = run_in_the_least(each_device, each_device.save(model, inputs))
    assert_same(outputs, peer_outputs(model, inputs), rtol=1e-4, atol=2e-5)
    assert {"a", "y"} <= set(plan["banded_nodes"])
    assert plan["arena_bytes"] < inputs["x"].nbytes * WIDE / 2 * 0.8


@pytest.mark.parametrize("name", WHOLE | MIXING_ROWS)
@pytest.mark.usefixtures("arenas")
def test_a_node_is_not_cut_where_it_reads_far_off(tare, name):
    model, inputs = (WHOLE | MIXING_ROWS)[name]
    plan, outputs = run_in_the_least(tare, tare.save(model, inputs))
    assert_same(outputs, peer_outputs(model, inputs), rtol=1e-4, atol=2e-4)
    assert ("b" in plan["banded_nodes"]) == (name in MIXING_ROWS)


def random_stretch(seed):
    """Windows of any geometry, with branches that join again and outputs on the way."""
    random = np.random.default_rng(seed)
    body, weights, value, outputs = "", {}, "a", ["y"]
    for index in range(random.integers(2, 7)):
        kernel, stride, dilation = (int(random.integers(1, most)) for most in (5, 3, 3))
        before, after = random.integers(0, kernel, 2)
        reach = (kernel - 1) * dilation
        window = f"strides=[{stride},1], pads=[{before},0,{after},0]"
        weights[f"k{index}"] = filters(WIDE, WIDE, kernel, 1, seed=index)
        operands = f"({value}, k{index})"
        same = f"Conv<dilations=[{dilation},1], pads=[{before},0,{reach - before},0]>{operands}"
        body += random.choice(
            [
                f"v{index} = Conv<{window}, dilations=[{dilation},1]>{operands}\n",
                f"v{index} = ConvTranspose<{window}>{operands}\n",
                f"v{index} = MaxPool<{window}, kernel_shape=[{kernel},1]>({value})\n",
                f"c{index} = {same} v{index} = Add(c{index}, {value})\n",
                f"c{index} = {same} s{index} = Tanh({value}) v{index} = Mul(s{index}, c{index})\n",
            ]
        )
        value = f"v{index}"
        if random.random() < 0.3:
            body += f"o{index} = Conv({value}, last)\n"
            outputs.append(f"o{index}")
    shape = random.integers(1, 3), 2, random.integers(300, 500), random.integers(5, 40)
    model, inputs = wide_inside(f"{body} b = Relu({value})", shape=shape, **weights)
    for name in outputs[1:]:
        model.graph.output.add(name=name)
    return model, inputs


@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(16, 200))]
)
@pytest.mark.usefixtures("arenas")
def test_random_stretches_have_no_seams_at_any_budget(tare, seed):
    model, inputs = random_stretch(seed)
    files, expected = tare.save(model, inputs), peer_outputs(model, inputs)
    whole = tare.json("plan", *files)
    least, most = whole["least_fit_bytes"], whole["total_bytes"]
    for limit in (least, (least + most) // 2):
        assert_same(run_within(tare, files, limit)[1], expected, rtol=1e-4, atol=5e-5)
    assert least < most / 2


@pytest.mark.parametrize("spelling", ["operator", "nodes"])
def test_attention_takes_far_less_than_its_scores(tare, spelling):
    mixing = {
        "operator": "o = Attention<scale=1.0>(h, h, h)",
        "nodes": "k = Transpose<perm=[0,1,3,2]>(h) s = MatMul(h, k) "
        "w = Softmax(s) o = MatMul(w, h)",
    }
    text = f"""g (float[1, n, 32] x) => (float[1, 4, n, 8] o) {{
        r = Reshape(x, apart)
        h = Transpose<perm=[0,2,1,3]>(r)
        {mixing[spelling]}
    }}"""
    model, inputs = with_weights(text, 23, apart=i64(1, -1, 4, 8)), {"x": floats(1, 1500, 32) / 2}
    _, outputs = run_within(tare, tare.save(model, inputs), 3 * MEBIBYTE)
    assert_same(outputs, peer_outputs(model, inputs), atol=1e-5)


@pytest.mark.usefixtures("arenas")
def test_an_upscaler_fits_in_little_more_than_its_output(tare):
    model, inputs = upscaler()
    files = tare.save(model, inputs)
    plan, outputs = run_within(tare, files, 20 * MEBIBYTE)
    assert_same(outputs, peer_outputs(model, inputs), rtol=1e-4, atol=1e-4)
    assert plan["streamed_bytes"] == 0
    steps = tare.succeeds("plan", *files, "--fit", "--memory-limit=20MiB", "--steps")
    assert 2 <= steps.count("launch   conv3") <= 16


def test_a_wider_budget_takes_fewer_bands(tare):
    files = tare.save(*CUT["same"])
    total = tare.json("plan", *files)["total_bytes"]
    counts = [
        tare.succeeds("plan", *files, "--steps", "--fit", "--memory-limit", total // part).count(
            "launch   b "
        )
        for part in (1, 2, 4)
    ]
    assert 1 == counts[0] < counts[1] < counts[2] <= 16


@pytest.mark.parametrize("flags", [(), ("--no-optimize",), ("--precision=float16",)], ids=" ".join)
def test_the_bundled_detector_gives_its_answers_in_its_least_budget(each_device, flags):
    case = SHAPES / "test_data_set_0"
    shape = "--shape", "image=3x128x128"
    least = each_device.json("plan", SHAPES, *shape, *flags)["least_fit_bytes"]
    each_device.succeeds("verify", case, "--fit", "--memory-limit", least, *flags)
