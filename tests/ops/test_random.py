"""The random operators: their distributions, and when they repeat and when they do not."""

import math
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.budgets import filters, run_in_the_least, with_weights
from support.cases import write_case
from support.command import assert_same
from support.graphs import f32, floats, parse, single_node

COUNT = 40_001
FLOATS = [np.float16, np.float32, np.float64]


def draw(tare, op, *arrays, **attributes):
    return tare.compute(*single_node(op, *arrays, **attributes), "--seed=1")


def runs(tare, model, inputs, count, *flags):
    """The outputs of each of several runs of one session."""
    file, request = tare.save(model, inputs)
    report = tare.json("run", file, *[request] * count, "--each", "-o", "outputs", *flags)
    return [tare.written(request) for request in report["requests"]]


def all_differ(arrays):
    arrays = list(arrays)
    return len({array.tobytes() for array in arrays}) == len(arrays) > 1


def assert_distributed(samples, cumulative):
    """Kolmogorov's test, at a level of 1 in 1,000, and no correlation with near neighbours."""
    shares = np.vectorize(cumulative)(samples.astype(np.float64))
    limit = len(shares) ** -0.5
    assert np.abs(np.sort(shares) - np.linspace(0, 1, len(shares))).max() < 1.95 * limit
    for lag in range(1, 5):
        assert abs(np.corrcoef(shares[lag:], shares[:-lag])[0, 1]) < 4 * limit


def assert_shares(counts, chances):
    total = counts.sum()
    assert np.all(np.abs(counts - total * chances) <= 4 * np.sqrt(total * chances * (1 - chances)))


@pytest.mark.parametrize("kind", FLOATS)
def test_normal_numbers_have_their_distribution(tare, kind):
    (x,) = draw(tare, "RandomNormalLike", np.zeros(COUNT, kind), mean=1.0, scale=3.0)
    assert (x.dtype, x.shape) == (kind, (COUNT,))
    assert_distributed(x, lambda value: (1 + math.erf((value - 1) / 3 / math.sqrt(2))) / 2)
    assert 3.5 < np.abs(x - 1).max() / 3 < 6


@pytest.mark.parametrize("kind", FLOATS)
def test_uniform_numbers_fill_their_range_but_for_its_end(tare, kind):
    dtype = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    (x,) = draw(tare, "RandomUniform", shape=[COUNT], low=-1.0, high=3.0, dtype=dtype)
    assert x.dtype == kind
    assert -1 <= x.min() <= x.max() < 3
    assert_distributed(x, lambda value: (value + 1) / 4)


def test_bernoulli_gives_one_with_the_chance_that_it_is_given(each_device):
    chances = f32(0, 0.1, 0.75, 1)
    (hits,) = draw(each_device, "Bernoulli", np.tile(chances, (5000, 1)), dtype=TensorProto.BOOL)
    for column, chance in zip(hits.T, chances, strict=True):
        assert_shares(np.bincount(column, minlength=2), np.array([1 - chance, chance]))


def test_multinomial_follows_each_rows_weights(each_device):
    chances = np.array([[0, 0.2, 0, 0.5, 0.3, 0], [0.01, 0, 0.09, 0, 0, 0.9]])
    with np.errstate(divide="ignore"):
        logits = np.log(chances) + np.array([[1000], [-1000]])
    (picks,) = draw(each_device, "Multinomial", logits, sample_size=20_000)
    assert (picks.dtype, picks.shape) == (np.int32, (2, 20_000))
    for row, wanted in zip(picks, chances, strict=True):
        assert_shares(np.bincount(row, minlength=6), wanted)


@pytest.mark.parametrize("row", [f32(0, np.nan), f32(0, np.inf), f32(-np.inf, -np.inf)])
def test_multinomial_refuses_a_row_that_is_no_distribution(each_device, row):
    model = single_node("Multinomial", np.tile(row, (600, 1)))
    assert "no possible class" in each_device.fails("run", *each_device.save(*model))


@pytest.mark.parametrize("computed", [1, 3], ids=["constant mode", "given mode"])
def test_dropout_drops_its_ratio_only_in_training(each_device, computed):
    x = floats(100, 100)
    options = {"outputs": 2, "computed": computed}
    y, mask = draw(each_device, "Dropout", x, np.float32(0.2), np.True_, **options)
    assert_shares(np.bincount(mask.ravel()), np.array([0.2, 0.8]))
    assert_same([y], [x * mask / np.float32(0.8)])
    outputs = draw(each_device, "Dropout", x, np.float32(0.2), np.False_, **options)
    assert_same(outputs, [x, np.ones(x.shape, bool)], rtol=0, atol=0)


# `small` and `like` could be folded or lowered, and `deep` frozen in a CUDA graph.
MIXED = parse("""g (float[4, 300] x)
    => (float[4] small, float[4] like, double[1501] wide, float[4, 300] deep, int64[4, 300] picks)
    <float[4] zeros = {0, 0, 0, 0}> {
    unread = RandomUniform<shape=[2]>()
    small = RandomNormal<shape=[4]>()
    like = RandomNormalLike(zeros)
    wide = RandomNormal<shape=[1501], dtype=11>()
    a = Transpose(x)
    noise = RandomUniformLike(a)
    b = Max(a, noise)
    deep = Transpose(b)
    picks = Multinomial<sample_size=300, dtype=7>(x) }""")
INPUTS = {"x": np.zeros((4, 300), np.float32)}


def test_every_run_draws_anew_and_a_seed_repeats_the_sequence(each_device):
    first = runs(each_device, MIXED, INPUTS, 5, "--seed=7")
    assert all(all_differ(outputs) for outputs in zip(*first, strict=True))
    assert all_differ(first[0][:2])
    for ours, again in zip(first, runs(each_device, MIXED, INPUTS, 5, "--seed=7"), strict=True):
        assert_same(ours, again, rtol=0, atol=0)


def test_a_graph_makes_noise_from_a_key_that_is_uploaded_before_it(on_cuda):
    steps = on_cuda.json("plan", *on_cuda.save(MIXED, INPUTS), "--steps")["steps"]
    (place,) = (index for index, step in enumerate(steps) if "tare.UniformNoise" in step)
    assert [step.split()[0] for step in steps[place - 2 : place]] == ["upload", "graph"]


def test_other_seeds_and_none_give_other_numbers(tare):
    flags = [("--seed=0",), (f"--seed={2**32}",), (), ()]
    results = [tare.compute(MIXED, INPUTS, *each) for each in flags]
    assert all(all_differ(outputs) for outputs in zip(*results, strict=True))


@pytest.mark.parametrize("flag", ["--threads=3", "--no-optimize"])
def test_the_numbers_do_not_depend_on_device_threads_or_passes(tare, each_device, flag):
    expected = tare.compute(MIXED, INPUTS, "--seed=7", "--threads=1")
    actual = each_device.compute(MIXED, INPUTS, "--seed=7", flag)
    assert_same(actual, expected, rtol=0, atol=0)


def test_a_request_has_its_numbers_on_whichever_gpu_takes_it(tare, simulator):
    expected = runs(tare, MIXED, INPUTS, 4, "--seed=7")
    tare.environment = simulator
    actual = runs(tare, MIXED, INPUTS, 4, "--seed=7", "--num-gpus=2")
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, theirs, rtol=0, atol=0)


def test_a_nodes_own_seed_outranks_the_sessions(tare):
    model = parse("""g (float[8] x) => (float[8] a, float[8] twin, float[8] other) {
        a = RandomUniformLike<seed=1.5>(x)
        twin = RandomUniformLike<seed=1.5>(x)
        other = RandomUniformLike<seed=1.0>(x) }""")
    (a, twin, other), (later, _, _) = runs(tare, model, {"x": floats(8)}, 2)
    assert all_differ([a, other, later])
    assert_same([twin, tare.compute(model, {"x": floats(8)}, "--seed=9")[0]], [a, a], 0, 0)


@pytest.mark.parametrize("seed", ["", ", seed=3.0"])
@pytest.mark.parametrize("size", [2, 1100])
def test_every_trip_of_nested_loops_draws_anew(each_device, seed, size):
    model = parse(f"""g (int64 trips) => (float[?, ?, ?] all) {{
        all = Loop(trips, "") <body = outer (int64 i, bool c) => (bool k, float[?, ?] rows) {{
            k = Identity(c)
            rows = Loop(trips, "") <body = inner (int64 j, bool d) => (bool l, float[?] row) {{
                l = Identity(d)
                noise = RandomNormal<shape=[{size}]{seed}>()
                row = Softmax(noise) }}> }}> }}""")
    (rows,) = each_device.compute(model, {"trips": np.int64(4)})
    assert all_differ(rows.reshape(16, size))


def test_bands_leave_the_numbers_as_they_are(each_device, arenas):
    model = with_weights(
        """g (float[n, 2, h, w] x) => (float[n, 1, h, w] y) {
            noise = RandomNormalLike(x)
            noisy = Add(x, noise)
            a = Conv<pads=[1,1,1,1]>(noisy, first)
            more = RandomUniform<shape=[32, 1, 1]>()
            b = Mul(a, more)
            y = Conv(b, last) }""",
        first=filters(32, 2, 3, 3),
        last=filters(1, 32, 1, 1),
    )
    files = each_device.save(model, {"x": floats(1, 2, 203, 96)})
    whole = each_device.outputs(*files, "--seed=2")
    plan, banded = run_in_the_least(each_device, files, "--seed=2")
    assert plan["banded_nodes"]
    assert_same(banded, whole, atol=1e-4)


def test_the_tools_that_compare_give_both_sides_the_same_numbers(each_device):
    case = write_case(each_device.folder / "case", MIXED, INPUTS, {})
    assert each_device.json("verify", case, "--against=cpu", "--html=page.html")["passed"]
    files = each_device.save(MIXED, INPUTS)
    each_device.succeeds("record", *files, "-o", "recorded")
    assert each_device.json("verify", "recorded")["passed"]
    assert each_device("verify", "recorded", "--seed=5").returncode == 1
    shutil.copy(each_device.folder / "model.onnx", each_device.folder / "again.onnx")
    each_device.succeeds("diff", "again.onnx", *files)


@pytest.mark.parametrize(
    ("message", "op", "arrays", "attributes"),
    [
        ("it has no shape", "RandomNormal", (), {}),
        ("negative size", "RandomUniform", (), {"shape": [-1]}),
        ("at most 0 inputs", "RandomUniform", (floats(1),), {"shape": [1]}),
        ("an output of floats", "RandomNormalLike", (np.int32([1]),), {}),
        ("expected int32 or int64", "Multinomial", (floats(1, 2),), {"dtype": 1}),
        ("[batch, classes]", "Multinomial", (floats(1, 0),), {}),
        ("expected a ratio", "Dropout", (floats(2), np.float32(1), np.True_), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_refused(tare, message, op, arrays, attributes):
    error = tare.fails("run", *tare.save(*single_node(op, *arrays, **attributes)))
    assert "node 'under_test'" in error
    assert message in error
