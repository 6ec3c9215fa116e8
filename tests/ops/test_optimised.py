"""The operators that ONNX Runtime's optimiser writes, held to that runtime's answers."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from support.command import assert_same
from support.graphs import f32, floats, i64, model_of, peer_outputs, single_node
from support.sweeps import sweep

MICROSOFT = {"domain": "com.microsoft"}


def i32(*values):
    return np.array(values, np.int32)


@sweep(op=["Gelu", "BiasGelu", "FastGelu", "FastGelu with a bias", "QuickGelu", "QuickGelu 0.5"])
def test_the_gelu_family(check, case):
    op = case["op"]
    bias = [floats(7)] if "bias" in op.lower() else []
    alpha = {"alpha": 0.5} if op.endswith("0.5") else {}
    check(op.split()[0], 3 * floats(2, 3, 7), *bias, **alpha, **MICROSOFT)


@sweep(transA=[0, 1], transB=[0, 1], inside=["", "A", "B", "AB"], computed=[1, 2])
def test_fused_matmul(check, case):
    def stored(name, rows, columns):
        rows, columns = (columns, rows) if case[f"trans{name}"] else (rows, columns)
        return floats(*((rows, 2, 3, columns) if name in case["inside"] else (2, 3, rows, columns)))

    batches = {f"transBatch{name}": 1 for name in case["inside"]}
    flags = {key: case[key] for key in ("transA", "transB", "computed")}
    operands = stored("A", 4, 5), stored("B", 5, 6)
    check("FusedMatMul", *operands, alpha=0.5, **flags, **batches, **MICROSOFT)


@sweep(
    activation=[
        ("Relu", {}),
        ("Tanh", {}),
        ("LeakyRelu", {"activation_alpha": 0.2}),
        ("HardSigmoid", {"activation_alpha": 0.3, "activation_beta": 0.4}),
        ("Selu", {"activation_alpha": 1.5, "activation_gamma": 1.1}),
    ]
)
def test_fused_gemm(check, case):
    name, parameters = case["activation"]
    arrays = floats(3, 5), floats(4, 5), floats(4)
    check("FusedGemm", *arrays, transB=1, beta=0.5, activation=name, **parameters, **MICROSOFT)


@sweep(
    activation=[
        ("Relu", None),
        ("Sigmoid", None),
        ("LeakyRelu", [0.2]),
        ("Clip", [-0.5, 1.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
    adds=[False, True],
)
def test_fused_conv(check, case):
    name, parameters = case["activation"]
    arrays = floats(1, 4, 6, 6), floats(6, 2, 3, 3), floats(6), *[floats(1, 6, 3, 3)] * case["adds"]
    window = {"group": 2, "pads": [1] * 4, "strides": [2, 2]}
    check(
        "FusedConv", *arrays, activation=name, activation_params=parameters, **window, **MICROSOFT
    )


def with_outputs(op, arrays, outputs, **options):
    """For a node that leaves some out."""
    model, inputs = single_node(op, *arrays, **options, **MICROSOFT)
    model.graph.node[0].output[:] = outputs
    del model.graph.output[:]
    model.graph.output.extend(helper.make_empty_tensor_value_info(y) for y in outputs if y)
    return model, inputs


@pytest.mark.parametrize("kind", [np.float32, np.float16])
@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_a_skip_norm_also_gives_its_sum(each_device, op, kind):
    rows = [floats(8, seed=seed) for seed in range(2 if "Simplified" in op else 3)]
    arrays = [x.astype(kind) for x in (floats(2, 3, 8), floats(2, 3, 8, seed=1), *rows)]
    model, inputs = with_outputs(op, arrays, ["y", "", "", "sum"], computed=2, epsilon=0.1)
    atol = 1e-5 if kind == np.float32 else 5e-3
    assert_same(each_device.compute(model, inputs), peer_outputs(model, inputs), atol=atol)


@sweep(op=["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"], skip=[(1, 3, 8), (3, 8)])
def test_a_skip_is_broadcast(check, case):
    check(case["op"], floats(2, 3, 8), floats(*case["skip"]), floats(8), computed=2, **MICROSOFT)


@sweep(op=["LayerNormalization", "SimplifiedLayerNormalization"], axis=[-1, 1])
def test_the_norms_in_onnxs_own_domain(check, case):
    x = floats(2, 3, 8)
    check(case["op"], x, floats(*x.shape[case["axis"] :]), axis=case["axis"], epsilon=0.1, opset=13)


@sweep(segments=[False, True], masks=[False, True], places=[None, (1, 4), (2, 4)])
def test_embed_layer_normalization(check, case):
    ids = np.arange(8, dtype=np.int32).reshape(2, 4)
    arrays = [
        ids[::-1].copy(),
        ids % 2 if case["segments"] else None,
        floats(9, 8),
        floats(6, 8),
        floats(2, 8) if case["segments"] else None,
        floats(8),
        floats(8, seed=1),
        (ids % 7 < 6).astype(np.int32) if case["masks"] else None,
        case["places"] and (ids % 5)[: case["places"][0]],
    ]
    check("EmbedLayerNormalization", *arrays, outputs=3, epsilon=1e-3, **MICROSOFT)


def key_mask(form, queries, keys):
    flags = (floats(2, queries, keys) > -0.5).astype(np.int32)
    flags[..., 0] = 1
    return {
        "none": None,
        "ends": i32(keys, keys - 2),
        "ends and starts": i32(keys - 1, keys, 1, 0),
        "keys": flags[:, 0].copy(),
        "pairs": flags,
    }[form]


@sweep(
    mask=["none", "ends", "ends and starts", "keys", "pairs"],
    past=[None, 2],
    unidirectional=[0, 1],
)
def test_attention(check, case):
    if case["unidirectional"] and case["mask"] == "ends and starts" and not case["past"]:
        case = case | {"mask": "ends"}  # The first query would be left with no key.
    past = case["past"] and floats(2, 2, 3, case["past"], 4)
    mask = key_mask(case["mask"], 5, 5 + (case["past"] or 0))
    arrays = floats(2, 5, 7), floats(7, 36) / 3, floats(36), mask, past
    options = {"unidirectional": case["unidirectional"], "outputs": 1 if past is None else 2}
    check("Attention", *arrays, num_heads=3, **options, **MICROSOFT)


@sweep(bias=[(1, 3, 5, 5), (2, 1, 5, 5)], mask=["none", "keys"])
def test_attention_with_a_bias_and_values_of_another_size(check, case):
    mask = key_mask(case["mask"], 5, 5)
    arrays = floats(2, 5, 7), floats(7, 30) / 3, floats(30), mask, None, floats(*case["bias"])
    options = {"qkv_hidden_sizes": [12, 12, 6], "scale": 0.3, "mask_filter_value": -2.0}
    check("Attention", *arrays, num_heads=3, **options, **MICROSOFT)


@sweep(
    form=["across", "by heads", "presents", "past", "causal past"],
    bias=[False, True],
    mask=["none", "ends", "keys", "pairs"],
)
def test_multi_head_attention(check, case):
    form = case["form"]
    count = 5 if "past" in form else 6
    keys, values = floats(2, count, 12, seed=1), floats(2, count, 12, seed=2)
    if form == "by heads":
        keys, values = floats(2, 3, count, 4, seed=1), floats(2, 3, count, 4, seed=2)
    pasts = [floats(2, 3, 2, 4, seed=seed) for seed in range(2)] if "past" in form else []
    total = count + len(pasts)
    extras = floats(36) if case["bias"] else None, key_mask(case["mask"], 5, total)
    arrays = floats(2, 5, 12), keys, values, *extras, floats(1, 3, 5, total), *pasts
    options = {"unidirectional": int("causal" in form), "outputs": 3 if form[0] in "pc" else 1}
    check("MultiHeadAttention", *arrays, num_heads=3, computed=3, **options, **MICROSOFT)


@pytest.mark.parametrize("packed", [2, 3], ids=["KV", "QKV"])
def test_packed_heads_give_what_they_do_apart(each_device, packed):
    """ONNX Runtime takes them only on a GPU."""
    parts = [floats(2, 5, 12, seed=seed) for seed in range(3)]
    joined = np.stack([part.reshape(2, 5, 3, 4) for part in parts[-packed:]], axis=3)
    options = {"num_heads": 3, "computed": 3} | MICROSOFT
    ours = each_device.compute(
        *single_node("MultiHeadAttention", *parts[:-packed], joined, **options)
    )
    assert_same(ours, peer_outputs(*single_node("MultiHeadAttention", *parts, **options)))


def angles(positions, pairs):
    turns = floats(positions, pairs)
    return np.cos(turns), np.sin(turns)


@sweep(
    shape=[(2, 3, 16), (2, 2, 3, 8)],
    positions=[i64(4), i64(0, 5, 2, 8, 1, 1).reshape(2, 3)],
    interleaved=[0, 1],
    rotated=[0, 4],
)
def test_rotary_embedding(check, case):
    part = {"rotary_embedding_dim": 4, "num_heads": 2} if case["rotated"] else {}
    arrays = floats(*case["shape"]), case["positions"], *angles(9, (case["rotated"] or 8) // 2)
    options = {"interleaved": case["interleaved"], "computed": 2}
    check("RotaryEmbedding", *arrays, **options, **part, **MICROSOFT)


GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, "computed": 7} | MICROSOFT
# The new tokens, the room in the past, and each item's tokens with the new ones.
STEPS = {
    "prompt": (5, 0, [5, 5]),
    "prompt into a fixed cache": (5, 9, [5, 5]),
    "token": (1, 6, [7, 7]),
    "token after padding": (1, 6, [4, 7]),
    "token into a fixed cache": (1, 9, [3, 7]),
    "more of a prompt": (3, 4, [7]),
}


def group_inputs(step, *, packed=False):
    tokens, room, lengths = STEPS[step]
    batch = len(lengths)
    parts = [floats(batch, tokens, heads * 32, seed=seed) for seed, heads in enumerate((4, 2, 2))]
    if packed:
        parts = [np.concatenate(parts, axis=2), None, None]
    pasts = [floats(batch, 2, room, 32, seed=seed) for seed in range(2)]
    return [*parts, *pasts, i32(*lengths) - 1, np.array(max(lengths), np.int32)]


@sweep(step=list(STEPS), packed=[False, True], rotary=["none", "halves", "part interleaved"])
def test_group_query_attention(check, case):
    arrays, rotary = group_inputs(case["step"], packed=case["packed"]), {}
    if case["rotary"] != "none":
        arrays += angles(9, 16 if case["rotary"] == "halves" else 8)
        rotary = {"do_rotary": 1, "rotary_interleaved": int(case["rotary"] != "halves")}
    check("GroupQueryAttention", *arrays, **GROUPS | rotary)


@sweep(
    step=["prompt", "token after padding", "token into a fixed cache", "more of a prompt"],
    options=[{"local_window_size": 2}, {"softcap": 1.5, "scale": 0.4}],
    biased=[False, True],
)
def test_group_query_attention_with_windows_biases_and_positions(check, case):
    tokens, _, lengths = STEPS[case["step"]]
    places = (np.arange(len(lengths) * tokens).reshape(-1, tokens) * 2 + 1) % 9
    bias = floats(len(lengths), 1, tokens, max(lengths)) if case["biased"] else None
    arrays = *group_inputs(case["step"]), *angles(9, 16), places, bias
    check("GroupQueryAttention", *arrays, do_rotary=1, **GROUPS, **case["options"])


def test_a_padded_prompt_is_right_up_to_each_items_length(each_device):
    arrays = group_inputs("prompt")
    arrays[5] = i32(2, 4)
    model, inputs = single_node("GroupQueryAttention", *arrays, **GROUPS)
    ours, theirs = each_device.compute(model, inputs), peer_outputs(model, inputs)
    ours[0][0, 3:] = theirs[0][0, 3:] = 0
    assert_same(ours, theirs, atol=1e-5)


IN_16_BITS = {
    "Attention": ([floats(2, 5, 7), floats(7, 36) / 3, floats(36), i32(5, 3)], {"num_heads": 3}),
    "BiasGelu": ([floats(2, 7), floats(7)], {}),
    "EmbedLayerNormalization": (
        [i32(3, 1)[None], None, floats(4, 8), floats(3, 8), None, floats(8), floats(8, seed=1)],
        {"outputs": 2},
    ),
    "FusedMatMul": ([floats(2, 5, 4), floats(3, 4)], {"transB": 1, "alpha": 0.5}),
    "GroupQueryAttention": ([*group_inputs("token"), *angles(9, 16)], GROUPS | {"do_rotary": 1}),
    "MultiHeadAttention": ([floats(2, 5, 12, seed=seed) for seed in range(3)], {"num_heads": 3}),
    "RotaryEmbedding": ([floats(2, 3, 16), i64(1), *angles(9, 4)], {}),
}


@pytest.mark.parametrize("op", IN_16_BITS)
def test_float16_gives_the_answers_of_float32_but_for_rounding(each_device, op):
    arrays, options = IN_16_BITS[op]

    def node_in(*kinds):
        cast = list(arrays)
        for kind in kinds:
            cast = [x.astype(kind) if x is not None and x.dtype.kind == "f" else x for x in cast]
        return single_node(op, *cast, **options | MICROSOFT)

    wide = peer_outputs(*node_in(np.float16, np.float32))
    expected = [x.astype(np.float16) if x.dtype.kind == "f" else x for x in wide]
    assert_same(each_device.compute(*node_in(np.float16)), expected, rtol=2e-3, atol=4e-3)


def changed(arrays, position, array):
    return [*arrays[:position], array, *arrays[position + 1 :]]


PROJECTED = IN_16_BITS["Attention"][0]
APART = IN_16_BITS["MultiHeadAttention"][0]
TOKEN = group_inputs("token")
HEADS = {"num_heads": 3}


@pytest.mark.parametrize(
    ("op", "arrays", "options", "message"),
    [
        ("Attention", PROJECTED, HEADS | {"do_rotary": 1}, "do_rotary is 1"),
        ("Attention", PROJECTED, HEADS | {"past_present_share_buffer": 1}, "share_buffer is 1"),
        ("Attention", PROJECTED, {"num_heads": 5}, "does not fall into 5 heads"),
        ("Attention", [*PROJECTED[:3], np.ones((2, 1, 5, 5), np.int32)], HEADS, "a mask of shape"),
        ("Attention", [*PROJECTED, None, floats(2, 3, 5, 4)], HEADS, "do not broadcast"),
        ("MultiHeadAttention", APART, HEADS | {"outputs": 4}, "qk is not supported"),
        (
            "MultiHeadAttention",
            [floats(2, 1, 12), *APART[1:]],
            HEADS | {"unidirectional": 1},
            "a new key for each",
        ),
        ("GroupQueryAttention", TOKEN, GROUPS | {"smooth_softmax": 1}, "smooth_softmax"),
        ("GroupQueryAttention", TOKEN, GROUPS | {"k_quant_type": "PER_TENSOR"}, "quantised cache"),
        ("GroupQueryAttention", TOKEN, GROUPS | {"do_rotary": 1}, "lacks cos_cache"),
        ("GroupQueryAttention", changed(TOKEN, 5, i32(6, 7)), GROUPS, "counts more tokens"),
        ("GroupQueryAttention", changed(TOKEN, 5, i32(6)), GROUPS, "expected 2 seqlens_k"),
        ("RotaryEmbedding", [floats(2, 3, 16), i64(7), *angles(9, 4)], {}, "a position is"),
        ("FusedGemm", [floats(2, 2), floats(2, 2)], {"activation": "ScaledTanh"}, "'ScaledTanh'"),
        (
            "FusedConv",
            [floats(1, 1, 2, 2), floats(1, 1, 1, 1)],
            {"activation": "Clip"},
            "expected 2 activation_params",
        ),
        ("SkipLayerNormalization", [f32(1), f32(1), f32(1)], {"outputs": 2}, "only for training"),
    ],
)
def test_the_rest_is_refused_by_name(each_device, op, arrays, options, message):
    model, inputs = single_node(op, *arrays, **options | MICROSOFT)
    error = each_device.fails("run", *each_device.save(model, inputs))
    assert "under_test" in error
    assert message in error


def saved_at(level, model, path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(path)


def test_a_file_for_one_processor_is_refused_with_a_mend_that_works(tare, tmp_path):
    inputs = {"x": floats(1, 16, 6, 6)}
    nodes = [helper.make_node("Conv", ["x", "w"], ["z"]), helper.make_node("Relu", ["z"], ["y"])]
    model = model_of(nodes, inputs, constants={"w": floats(16, 16, 3, 3) / 12})
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 16
    levels = onnxruntime.GraphOptimizationLevel
    extended = saved_at(levels.ORT_ENABLE_EXTENDED, model, tmp_path / "extended.onnx")
    assert [node.op_type for node in extended.graph.node] == ["FusedConv"]
    assert_same(tare.compute(extended, inputs), peer_outputs(model, inputs), atol=1e-5)

    blocked = saved_at(levels.ORT_ENABLE_ALL, model, tmp_path / "all.onnx")
    if all(node.domain != "com.microsoft.nchwc" for node in blocked.graph.node):
        pytest.skip("ONNX Runtime has no blocked layout for this processor")
    assert "ORT_ENABLE_EXTENDED" in tare.fails("run", *tare.save(blocked, inputs))
