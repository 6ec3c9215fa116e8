"""Weights of 2, 4, 8 and 16 bits, which stay as small as their file has them."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.budgets import run_within
from support.command import assert_same
from support.graphs import floats, i64, model_of, peer_outputs, single_node
from support.idioms import operators_run, side_by_side
from support.sweeps import combinations, sweep

node = helper.make_node
MICROSOFT = {"domain": "com.microsoft"}
INTEGERS = [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4]
HALVES = [np.float16, ml_dtypes.bfloat16]
SMALL_PRODUCT = "tare.SmallMatMul"
MATMUL, GATHER = [node("MatMul", ["x", "w"], ["y"])], [node("Gather", ["w", "x"], ["y"])]


def integers(dtype, *shape, seed=0):
    limits = ml_dtypes.iinfo(dtype)
    random = np.random.default_rng([seed, *shape])
    return np.asarray(random.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales_for(bits, *shape):
    return np.asarray((np.abs(floats(*shape)) + 0.5) / 2**bits / 4, np.float32)


def nbits(depth, columns, bits=4, block=32, zeros=None):
    """The constants of a MatMulNBits, and its attributes."""
    blocks = -(-depth // block)
    arrays = [
        integers(np.uint8, columns, blocks, block * bits // 8),
        scales_for(bits, columns, blocks),
        {
            None: None,
            "packed": integers(np.uint8, columns, -(-blocks * bits // 8)),
            "float": floats(columns, blocks) + np.float32(2 ** (bits - 1)),
        }[zeros],
    ]
    return arrays, {"K": depth, "N": columns, "bits": bits, "block_size": block, **MICROSOFT}


@sweep(bits=[2, 4, 8], block=[16, 64], zeros=[None, "packed"], rows=[(1,), (2, 5)])
def test_matmul_nbits(hold, case):
    arrays, attributes = nbits(150, 70, case["bits"], case["block"], case["zeros"])
    hold("MatMulNBits", floats(*case["rows"], 150), *arrays, None, floats(70), **attributes)


@sweep(rows=[1, 9], zeros=["packed", "float"], computed=[1, 4])
def test_matmul_nbits_with_flat_or_computed_parameters(hold, case):
    (weights, scales, zeros), attributes = nbits(96, 20, zeros=case["zeros"])
    arrays = floats(case["rows"], 96), weights, scales.ravel(), zeros.ravel()
    hold("MatMulNBits", *arrays, computed=case["computed"], **attributes)


@pytest.mark.parametrize("flags", [(), ("--no-optimize",)], ids=["optimised", "node by node"])
def test_matmul_nbits_in_float16_gives_float32s_answer_rounded(each_device, flags):
    (weights, scales, zeros), attributes = nbits(96, 70, zeros="packed")
    halves = [array.astype(np.float16) for array in (floats(3, 96), scales, floats(70))]

    def model(x, scales, bias):
        return single_node("MatMulNBits", x, weights, scales, zeros, None, bias, **attributes)

    (exact,) = peer_outputs(*model(*(array.astype(np.float32) for array in halves)))
    assert_same(each_device.compute(*model(*halves), *flags), [exact.astype(np.float16)], 1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bits": 3}, "bits is 3; expected 2, 4 or 8"),
        ({"block_size": 24}, "block_size is 24; expected a power of two"),
        ({"K": 0}, "K is 0"),
        ({"K": 60}, "cannot multiply [2, 64] by [60, 8]"),
        ({1: integers(np.uint8, 8, 2, 15)}, "[8, 2, 15]"),
        ({"weight_prepacked": 1}, "'weight_prepacked' is not supported"),
        ({2: floats(8, 3)}, "for 2 blocks in each of 8 columns, but got [8, 3]"),
        ({3: np.zeros((8, 2), np.int32)}, "expected zero points of uint8 or floats"),
        ({4: np.zeros(64, np.int32)}, "g_idx is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_matmul_nbits_refuses(tare, change, message):
    arrays, attributes = nbits(64, 8)
    arrays = [change.get(at, array) for at, array in enumerate([floats(2, 64), *arrays, None])]
    attributes |= {key: value for key, value in change.items() if isinstance(key, str)}
    error = tare.fails("run", *tare.save(*single_node("MatMulNBits", *arrays, **attributes)))
    assert message in error
    assert "node 'under_test' (com.microsoft.MatMulNBits" in error


def dequantized(dtype, shape, axis=None, block=0, zeros=True):
    """A DequantizeLinear that makes `w`, and its constants."""
    sizes = () if axis is None else (shape[axis],)
    if block:
        sizes = [-(-size // block) if at == axis else size for at, size in enumerate(shape)]
    constants = {"steps": integers(dtype, *shape)}
    constants["scales"] = scales_for(ml_dtypes.iinfo(dtype).bits, *sizes)
    constants |= {"zeros": integers(dtype, *sizes, seed=1)} if zeros else {}
    return node("DequantizeLinear", list(constants), ["w"], axis=axis, block_size=block), constants


def widened(dtype, shape):
    """A Cast that makes `w`, and its constant."""
    weights = (floats(*shape) / 8).astype(dtype)
    return node("Cast", ["halves"], ["w"], to=TensorProto.FLOAT), {"halves": weights}


def reading(weights, readers, x, **constants):
    maker, stored = weights
    return model_of([maker, *readers], {"x": x}, constants=stored | constants), {"x": x}


def hold_together(tare, cases):
    """Gives the operators that ran."""
    model, inputs = side_by_side(cases)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    files, expected = tare.save(model, inputs), peer_outputs(model, inputs)
    for flags in ((), ("--engine=plain",), ("--no-optimize",)):
        report = tare.json("run", *files, "-o", "outputs", *flags)
        assert report["cpu_fallbacks"] == []
        assert_same(tare.written(report), expected, atol=1e-5)
    return operators_run(tare, *files)


def products(make_weights, rows):
    """Each way to spell one. `make_weights` takes a shape, and the axis that is summed over."""
    x, upright, flipped = floats(rows, 70), make_weights((70, 67), 0), make_weights((67, 70), 1)
    transposing = [node("Transpose", ["w"], ["t"]), node("MatMul", ["x", "t"], ["y"])]
    return [
        reading(upright, MATMUL, x),
        reading(flipped, [node("Gemm", ["x", "w", "b"], ["y"], transB=1)], x, b=floats(67)),
        reading(flipped, transposing, x),
    ]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_products_read_integers_as_they_are_stored(each_device, dtype):
    cases = []
    for case in combinations({"scales": ["one", "columns", 32, 100], "rows": [1, 9]}):

        def weights(shape, summed, scales=case["scales"], zeros=case["rows"] == 1):
            if scales in ("one", "columns"):
                return dequantized(dtype, shape, None if scales == "one" else 1 - summed)
            return dequantized(dtype, shape, summed, scales, zeros)

        cases += products(weights, case["rows"])
    ran = hold_together(each_device, cases)
    assert ran.count(SMALL_PRODUCT) == len(cases)
    assert set(ran) == {SMALL_PRODUCT}


@pytest.mark.parametrize("dtype", HALVES)
def test_products_read_halves_as_they_are_stored(each_device, dtype):
    cases = [
        c for rows in (1, 6, 9) for c in products(lambda shape, _: widened(dtype, shape), rows)
    ]
    assert hold_together(each_device, cases) == [SMALL_PRODUCT] * len(cases)


def test_integers_with_scales_of_float16_give_float32s_answer_rounded(each_device):
    maker, stored = dequantized(ml_dtypes.int4, (64, 40), 0, 32)
    halves = floats(3, 64).astype(np.float16), stored["scales"].astype(np.float16)

    def case(x, scales):
        return reading((maker, stored | {"scales": scales}), MATMUL, x)

    (exact,) = peer_outputs(*case(*(array.astype(np.float32) for array in halves)))
    files = each_device.save(*case(*halves))
    assert_same(each_device.outputs(*files), [exact.astype(np.float16)], rtol=1e-3)
    assert SMALL_PRODUCT in operators_run(each_device, *files)


def test_integers_of_2_bits(each_device):
    """ONNX Runtime is asked about the same integers in 8 bits."""
    cases = []
    for dtype, wider in ((ml_dtypes.int2, np.int8), (ml_dtypes.uint2, np.uint8)):
        maker, stored = dequantized(dtype, (70, 67), 0, 16)
        twin = {k: v if k == "scales" else v.astype(wider) for k, v in stored.items()}
        for x in (floats(1, 70), floats(9, 70)):
            cases.append([reading((maker, constants), MATMUL, x) for constants in (stored, twin)])
    ours, theirs = map(side_by_side, zip(*cases, strict=True))
    files = each_device.save(*ours)
    assert_same(each_device.outputs(*files), peer_outputs(*theirs), atol=1e-5)
    assert operators_run(each_device, *files) == [SMALL_PRODUCT] * len(cases)


def test_other_products_get_weights_of_float32(each_device):
    x, shape = floats(48, 48), (48, 48)
    usual = dequantized(np.int8, shape, 1)
    cases = [
        reading(dequantized(np.int8, shape, 0), MATMUL, x),
        reading(dequantized(np.int8, shape, 1, 16), MATMUL, x),
        reading(dequantized(ml_dtypes.int4, shape, 0, 12), MATMUL, x),
        reading(dequantized(np.int16, shape, 1), MATMUL, x),
        reading(dequantized(np.int8, (2, *shape), 2), MATMUL, x),
        reading(usual, [node("MatMul", ["w", "x"], ["y"])], x),
        reading(usual, [node("Gemm", ["x", "w"], ["y"], alpha=0.5)], x),
        reading(usual, [node("Gemm", ["x", "w"], ["y"], transA=1)], x),
        reading(usual, [node("Gemm", ["x", "w", "b"], ["y"], beta=0.5)], x, b=floats(48)),
    ]
    unmoved = [node("Transpose", ["w"], ["t"], perm=[0, 1]), node("MatMul", ["x", "t"], ["y"])]
    assert SMALL_PRODUCT not in hold_together(each_device, [*cases, reading(usual, unmoved, x)])


def test_a_gemm_of_small_weights_still_takes_only_a_matrix(tare):
    case = reading(widened(np.float16, (4, 4)), [node("Gemm", ["x", "w"], ["y"])], floats(2, 3, 4))
    assert "expected a matrix, but got [2, 3, 4]" in tare.fails("run", *tare.save(*case))


ROWS = i64(3, -1, 0, 3, 17, -20).reshape(2, 3)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_gather_unpacks_only_its_rows(each_device, dtype):
    tables = [dequantized(dtype, (20, 37), *scales) for scales in ((), (0,), (1,), (1, 8))]
    tables += [dequantized(dtype, (20, 6, 5), 1, 4), dequantized(dtype, (20, 37), 1, 8, False)]
    cases = [reading(table, GATHER, ROWS) for table in tables]
    ran = hold_together(each_device, cases)
    if not each_device.flags:  # On a GPU, so small a table is read on the host.
        assert ran.count("DequantizeLinear") == len(cases)


@sweep(dtype=[np.int8, np.uint8], blocks=[(3, 3), (1, 1)], zeros=[False, True])
def test_dequantizing_blocks_along_the_last_axis(hold, case):
    rows, blocks = case["blocks"]
    zeros = [integers(case["dtype"], rows, blocks)] if case["zeros"] else []
    steps = integers(case["dtype"], rows, 8 * blocks - 3)
    hold("DequantizeLinear", steps, scales_for(8, rows, blocks), *zeros, axis=-1, block_size=8)


def test_other_gathers_get_a_table_of_float32(tare):
    cases = [
        reading(dequantized(np.int8, (20, 24), 0, 4), GATHER, ROWS),
        reading(
            dequantized(np.int8, (20, 24), 0), [node("Gather", ["w", "x"], ["y"], axis=1)], ROWS
        ),
    ]
    assert hold_together(tare, cases) == ["Gather"] * 2


def block_quantized(dtype, bits, zeros, rows=20, length=128, **attributes):
    shared, blocks = 8 // bits if dtype == np.uint8 else 1, length // 32
    constants = {"table": integers(dtype, rows, length // shared)}
    constants["scales"] = scales_for(bits, rows, blocks)
    constants |= {"zeros": integers(dtype, rows, -(-blocks // shared), seed=1)} if zeros else {}
    names = ["table", "x", *list(constants)[1:]]
    attributes |= {"bits": bits, "block_size": 32, **MICROSOFT}
    gather = node("GatherBlockQuantized", names, ["y"], **attributes)
    return model_of([gather], {"x": ROWS}, constants=constants), {"x": ROWS}


def test_gather_block_quantized(each_device):
    kinds = [(np.uint8, 4), (np.uint8, 8), (ml_dtypes.int4, 4), (ml_dtypes.uint4, 4)]
    cases = [block_quantized(*kind, zeros) for kind in kinds for zeros in (False, True)]
    hold_together(each_device, [*cases, block_quantized(ml_dtypes.int4, 4, True, gather_axis=1)])


def test_each_row_of_a_table_begins_a_byte_of_zero_points(each_device):
    """The shapes say so. With an odd number of blocks, ONNX Runtime 1.26 reads past the gaps."""
    model, inputs = block_quantized(np.uint8, 4, True, length=96)
    table, scales, zeros = map(numpy_helper.to_array, model.graph.initializer)
    steps, zeros = (np.dstack([b % 16, b // 16]).astype(np.float32) for b in (table, zeros))
    blocks = (steps.reshape(20, 3, 32) - zeros.reshape(20, 4, 1)[:, :3]) * scales[..., None]
    assert_same(each_device.compute(model, inputs), [blocks.reshape(20, 96)[ROWS]])


def test_gather_block_quantized_checks_its_indices(each_device):
    model, _ = block_quantized(np.uint8, 4, True, length=2048)
    assert "out of range" in each_device.fails("run", *each_device.save(model, {"x": ROWS + 3}))


SIDE = 1024


def large_nbits(columns=SIDE):
    arrays, attributes = nbits(SIDE, columns, zeros="packed")
    return single_node("MatMulNBits", floats(3, SIDE), *arrays, **attributes)


def large_product(weights):
    return reading(weights, MATMUL, floats(3, SIDE))


LARGE = {
    "MatMulNBits": large_nbits,
    "4 bits": lambda n: large_product(dequantized(ml_dtypes.int4, (SIDE, n), 0, 32)),
    "8 bits": lambda n: large_product(dequantized(np.int8, (SIDE, n), 1)),
    "16 bits": lambda n: large_product(widened(np.float16, (SIDE, n))),
    "table of 4 bits": lambda n: block_quantized(ml_dtypes.uint4, 4, True, n, SIDE),
    "table of bytes": lambda n: block_quantized(np.uint8, 4, False, n, SIDE),
    "table of 8 bits": lambda n: reading(dequantized(np.int8, (n, SIDE), 0), GATHER, ROWS),
    "table of 16 bits": lambda n: reading(widened(np.float16, (n, SIDE)), GATHER, ROWS),
}


@pytest.mark.parametrize("kind", LARGE)
def test_weights_take_what_their_file_does(each_device, kind):
    model, inputs = LARGE[kind](SIDE)
    plan = each_device.json("plan", *each_device.save(model, inputs))
    # A zero point of 4 bits takes a byte.
    assert plan["weights_bytes"] == pytest.approx(model.ByteSize(), rel=0.03)


@pytest.mark.parametrize("kind", LARGE)
@pytest.mark.usefixtures("arenas")
def test_weights_that_are_larger_than_the_budget_fit(tare, kind):
    model, inputs = LARGE[kind](4001)
    _, outputs = run_within(tare, tare.save(model, inputs), 2 << 20)
    assert_same(outputs, peer_outputs(model, inputs), atol=1e-4)


def test_a_product_on_the_gpu_unpacks_some_columns_at_a_time(on_cuda):
    model, inputs = large_nbits(4200)
    model.graph.node[0].output[0] = "product"
    model.graph.node.append(node("Add", ["product", "other"], ["y0"]))
    inputs["other"] = floats(3, 4200)
    model.graph.input.append(helper.make_tensor_value_info("other", TensorProto.FLOAT, [3, 4200]))
    assert_same(on_cuda.compute(model, inputs), peer_outputs(model, inputs), atol=1e-4)


def test_the_cache_keeps_small_weights(tare):
    files = tare.save(*large_nbits())
    expected = tare.outputs(*files)
    for _ in range(2):
        assert_same(tare.outputs(*files, "--weights-cache=cache"), expected, rtol=0, atol=0)
    (path,) = (tare.folder / "cache").iterdir()
    assert path.stat().st_size < SIDE * SIDE


def encoder_layer(dtype, root=2**0.5):
    """Attention and a Gelu as PyTorch spells them, with numbers that `dtype` holds."""
    nodes = [node("MatMul", ["x", "w"], ["rows"]), node("Reshape", ["rows", "sizes"], ["heads"])]
    nodes += [
        node("Transpose", ["heads"], [name], perm=order)
        for name, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3]))
    ]
    nodes += [
        node("MatMul", ["q", "k"], ["scores"]),
        node("Softmax", ["scores"], ["shares"]),
        node("MatMul", ["shares", "v"], ["mixed"]),
        node("Transpose", ["mixed"], ["tokens"], perm=[0, 2, 1, 3]),
        node("Flatten", ["tokens"], ["flat"], axis=2),
        node("MatMul", ["flat", "w"], ["hidden"]),
        node("Div", ["hidden", "root"], ["scaled"]),
        node("Erf", ["scaled"], ["erf"]),
        node("Add", ["erf", "one"], ["step"]),
        node("Mul", ["hidden", "step"], ["gated"]),
        node("Mul", ["gated", "half"], ["y"]),
    ]
    numbers = {"w": floats(32, 32) / 8, "one": 1, "half": 0.5, "x": floats(1, 12, 32)}
    constants = {k: np.asarray(v, ml_dtypes.bfloat16).astype(dtype) for k, v in numbers.items()}
    inputs = {"x": constants.pop("x")}
    constants |= {"root": np.asarray(root, dtype), "sizes": i64(1, 12, 4, 8)}
    return model_of(nodes, inputs, constants=constants), inputs


@pytest.mark.parametrize("dtype", HALVES)
def test_a_file_in_16_bits_is_fused_as_its_twin_in_float32_is(tare, dtype):
    files = *tare.save(encoder_layer(dtype)[0]), "--shape=x=1x12x32"
    ran = operators_run(tare, *files)
    assert ran == ["Cast", SMALL_PRODUCT, "tare.Attend", SMALL_PRODUCT, "Cast"]
    assert "gelu" in tare.succeeds("plan", *files, "--steps")


def test_a_file_in_float16_is_rounded_only_at_its_end(tare):
    (exact,) = peer_outputs(*encoder_layer(np.float32))
    assert_same(tare.compute(*encoder_layer(np.float16)), [exact.astype(np.float16)], rtol=1e-3)


def test_a_rounded_root_of_two_is_no_gelu_in_float32(tare):
    files = tare.save(*encoder_layer(np.float32, np.float16(2**0.5)))
    assert "gelu" not in tare.succeeds("plan", *files, "--steps")


@pytest.mark.parametrize("kind", [np.float16, np.int8])
@pytest.mark.parametrize("window", [(3, 3), (1, 1)])
def test_large_filters_stay_small(each_device, kind, window):
    channels = 1000 // int(np.prod(window))
    filters = floats(70, channels, *window) * 30
    constants = {"q": filters.clip(-127, 127).astype(kind), "scale": np.abs(floats(70))}
    unpack = node("DequantizeLinear", ["q", "scale"], ["w"], axis=0)
    if kind == np.float16:
        if each_device.flags:
            pytest.skip("a GPU keeps them in 16 bits only for activations in 16 bits")
        unpack = node("Cast", ["q"], ["w"], to=1)
    inputs = {"x": floats(1, channels, 5, 6) / 1000}
    convolve = node("Conv", ["x", "w"], ["y"], strides=[2, 2])
    model = model_of([unpack, convolve], inputs, constants=constants)
    assert_same(each_device.compute(model, inputs), peer_outputs(model, inputs), atol=1e-5)
    plan = each_device.json("plan", *each_device.save(model, inputs))
    assert plan["weights_bytes"] < 1.2 * constants["q"].nbytes
