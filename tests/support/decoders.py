"""Decoders of two small layers, with a cache in each of the forms that files have."""

import numpy as np
import onnx
from onnx import numpy_helper

from support.graphs import floats, i64

HEADS, KEY_HEADS, SIZE = 6, 2, 8
WIDTH = HEADS * SIZE
PARTS = [f"{part}{layer}" for layer in range(2) for part in "kv"]
CONSTANTS = {
    **{f"i{number}": np.int64(number) for number in range(4)},
    **{f"l{number}": i64(number) for number in (0, 1, 2, 3, 6, 8)},
    "by_heads": i64(0, 0, -1, SIZE),
    "flat": i64(0, 0, -1),
    "last": i64(-1),
    "hidden": np.float32(-1e4),
    "shown": np.float32(0),
}


def repeated_as_measured(x, axis=2):
    """As PyTorch's older exporter spells `repeat_kv`. `{x}_all` is the result."""
    sizes = " ".join(
        f"{x}_{n} = Gather({x}_shape, i{n}) {x}_l{n} = Unsqueeze({x}_{n}, l0)" for n in range(4)
    )
    apart = [f"{x}_l0", f"{x}_l1", f"{x}_l2", f"{x}_l3"]
    apart.insert(axis, "l3")
    return f"""{x}_shape = Shape({x}) {sizes} {x}_one = Unsqueeze({x}, l{axis})
        {x}_apart = Concat<axis=0>({", ".join(apart)}) {x}_many = Expand({x}_one, {x}_apart)
        {x}_heads = Mul({x}_1, i3) {x}_lh = Unsqueeze({x}_heads, l0)
        {x}_together = Concat<axis=0>({x}_l0, {x}_lh, {x}_l2, {x}_l3)
        {x}_all = Reshape({x}_many, {x}_together)"""


def repeated_as_counted(x):
    """As the newer one does."""
    return f"""{x}_one = Unsqueeze({x}, l2) {x}_apart = Concat<axis=0>(batch, l2, l3, total, l8)
        {x}_many = Expand({x}_one, {x}_apart) {x}_together = Concat<axis=0>(batch, l6, total, l8)
        {x}_all = Reshape<allowzero=1>({x}_many, {x}_together)"""


def turned_as_one_batch(x, turned):
    """The newer exporter's transpose of the keys."""
    return f"""{x}_least = Constant<value_ints=[{-(2**63) + 1}]>() {x}_lowest = Sub({x}_least, l1)
        {x}_most = Constant<value_ints=[{2**63 - 1}]>() {x}_two = Constant<value_ints=[-2]>()
        {x}_shape = Shape<start=0>({x}) {x}_lead = Slice({x}_shape, {x}_lowest, {x}_two)
        {x}_rows = Slice({x}_shape, {x}_two, last) {x}_columns = Slice({x}_shape, last, {x}_most)
        {x}_three = Concat<axis=0>(last, {x}_rows, {x}_columns) {x}_flat = Reshape({x}, {x}_three)
        {x}_turned = Transpose<perm=[0,2,1]>({x}_flat)
        {x}_four = Concat<axis=0>({x}_lead, {x}_columns, {x}_rows)
        {turned} = Reshape({x}_turned, {x}_four)"""


def spelled_out(n, repeat, turn):
    by_heads = " ".join(
        f"{x}r{n} = Reshape({x}{n}, by_heads) {x}t{n} = Transpose<perm=[0,2,1,3]>({x}r{n})"
        for x in "qkv"
    )
    return f"""{by_heads}
        present_k{n} = Concat<axis=-2>(past_k{n}, kt{n})
        present_v{n} = Concat<axis=2>(past_v{n}, vt{n})
        {repeat(f"present_k{n}")} {repeat(f"present_v{n}")}
        {turn(f"present_k{n}_all", f"turned{n}")}
        s{n} = MatMul(qt{n}, turned{n}) m{n} = Add(s{n}, causal) w{n} = Softmax(m{n})
        mixed{n} = MatMul(w{n}, present_v{n}_all) back{n} = Transpose<perm=[0,2,1,3]>(mixed{n})
        a{n} = Reshape(back{n}, flat)"""


def older(n, axis=2):
    def turn(x, turned):
        # Such files also cut their mask to the length of the repeated keys.
        return f"""{turned} = Transpose<perm=[0,1,3,2]>({x}) sizes{n} = Shape({x})
            length{n} = Gather(sizes{n}, l2) causal{n} = Slice(causal, l0, length{n}, l1)"""

    text = spelled_out(n, lambda x: repeated_as_measured(x, axis), turn)
    return text.replace(f"Add(s{n}, causal)", f"Add(s{n}, causal{n})")


LAYERS = {
    "older exporter": older,
    "newer exporter": lambda n: spelled_out(n, repeated_as_counted, turned_as_one_batch),
    "Attention": lambda n: (
        f"""a{n}, present_k{n}, present_v{n} = Attention
        <q_num_heads={HEADS}, kv_num_heads={KEY_HEADS}>
        (q{n}, k{n}, v{n}, causal, past_k{n}, past_v{n})"""
    ),
    "GroupQueryAttention": lambda n: (
        f"""a{n}, present_k{n}, present_v{n} = com.microsoft.GroupQueryAttention
        <num_heads={HEADS}, kv_num_heads={KEY_HEADS}>
        (q{n}, k{n}, v{n}, past_k{n}, past_v{n}, lengths, total32)"""
    ),
}
PRELUDE = """
    batch = Shape<end=1>(mask) total = Shape<start=1>(mask) fresh = Shape<start=1, end=2>(x0)
    total0 = Squeeze(total) fresh0 = Squeeze(fresh) total32 = Cast<to=6>(total0)
    counts = ReduceSum<keepdims=0>(mask, l1) lasts = Sub(counts, i1) lengths = Cast<to=6>(lasts)
    first = Sub(total0, fresh0) places = Range(first, total0, i1) column = Unsqueeze(places, l1)
    keys = Range(i0, total0, i1) earlier = LessOrEqual(keys, column)
    causal = Where(earlier, shown, hidden)"""


def decoder(layer):
    """`layer(n)` makes `a{n}` and the presents from `q{n}`, `k{n}`, `v{n}` and the pasts."""
    body = PRELUDE + "".join(
        f"""
        q{n} = MatMul(x{n}, wq{n}) k{n} = MatMul(x{n}, wk{n}) v{n} = MatMul(x{n}, wv{n}) {layer(n)}
        o{n} = MatMul(a{n}, wo{n}) x{n + 1} = Add(x{n}, o{n})"""
        for n in range(2)
    )
    pasts = ", ".join(f"float[B, {KEY_HEADS}, P, {SIZE}] past_{part}" for part in PARTS)
    presents = ", ".join(f"float[B, {KEY_HEADS}, T, {SIZE}] present_{part}" for part in PARTS)
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]>
        decoder (float[B, S, {WIDTH}] x0, int64[B, T] mask, {pasts})
        => (float[B, S, {WIDTH}] x2, {presents}) {{ {body} }}"""
    )
    widths = {"q": WIDTH, "k": KEY_HEADS * SIZE, "v": KEY_HEADS * SIZE, "o": WIDTH}
    weights = {
        f"w{name}{n}": floats(WIDTH, width, seed=10 * n + seed) / 12
        for n in range(2)
        for seed, (name, width) in enumerate(widths.items())
    }
    constants = (CONSTANTS | weights).items()
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in constants)
    return model


def step(pasts, tokens=1, seed=0):
    """The inputs for so many more tokens, after pasts in the order of `PARTS`."""
    batch, _, length, _ = pasts[0].shape
    fresh = floats(batch, tokens, WIDTH, seed=1000 * seed + length)
    named = {f"past_{part}": past for part, past in zip(PARTS, pasts, strict=True)}
    return {"x0": fresh, "mask": np.ones((batch, length + tokens), np.int64), **named}


def pasts_of(length, batch=2):
    return [floats(batch, KEY_HEADS, length, SIZE, seed=seed) for seed in range(len(PARTS))]
