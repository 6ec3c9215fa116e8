"""A decoder's cache grows where it lies, and no earlier cache ever changes."""

import threading

import numpy as np
import pytest

from support.command import assert_same
from support.decoders import LAYERS, PARTS, decoder, older, pasts_of, step
from support.graphs import peer_outputs
from support.package import tare

every_form = pytest.mark.parametrize("form", LAYERS)


def caches_of(length, batch=2):
    return [tare.Cache(past) for past in pasts_of(length, batch)]


def advance(session, pasts, tokens=1, seed=0):
    result, *presents = session.run(step(pasts, tokens, seed)).values()
    return result, presents


def assert_step_is_right(model, session, pasts, tokens=1, seed=0):
    expected = peer_outputs(model, step([np.asarray(past) for past in pasts], tokens, seed))
    result, presents = advance(session, pasts, tokens, seed)
    assert all(isinstance(present, tare.Cache) for present in presents)
    assert_same([result, *map(np.asarray, presents)], expected, atol=1e-5)
    return presents


@every_form
def test_a_cache_gives_the_answers_of_arrays(saved, form):
    model = decoder(LAYERS[form])
    session = tare.Session(saved(model))
    pasts = assert_step_is_right(model, session, caches_of(0), tokens=9)
    for _ in range(20):  # Past the end of the first block.
        pasts = assert_step_is_right(model, session, pasts)


@every_form
def test_a_token_takes_no_second_cache(saved, form):
    session = tare.Session(saved(decoder(LAYERS[form])))
    weights = session.memory().used_bytes
    kept = [advance(session, caches_of(2000))[1]]
    first = session.memory()
    assert first.used_bytes - weights >= sum(past.nbytes for past in pasts_of(2001))
    for _ in range(30):
        kept.append(advance(session, kept[-1])[1])
    assert session.memory().used_bytes == first.used_bytes
    assert session.memory().peak_bytes <= first.peak_bytes
    kept.clear()
    assert session.memory().used_bytes == weights


@every_form
def test_an_old_cache_can_go_on_in_several_ways(saved, form):
    model = decoder(LAYERS[form])
    session = tare.Session(saved(model))
    _, stem = advance(session, caches_of(3))
    branches = [assert_step_is_right(model, session, stem)]
    before = [np.asarray(cache) for cache in stem + branches[0]]
    branches += [assert_step_is_right(model, session, stem, seed=seed) for seed in (1, 2)]
    for branch in branches:
        assert_step_is_right(model, session, branch, seed=3)
    assert_same([np.asarray(cache) for cache in stem + branches[0]], before, rtol=0, atol=0)


def test_threads_can_go_on_from_one_cache(saved):
    model = decoder(older)
    session = tare.Session(saved(model), threads=1)
    _, stem = advance(session, caches_of(50))
    results = {}

    def go_on(seed):
        results[seed] = advance(session, stem, seed=seed)

    threads = [threading.Thread(target=go_on, args=(seed,)) for seed in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for seed in range(6):
        expected = peer_outputs(model, step([np.asarray(past) for past in stem], seed=seed))
        assert_same([results[seed][0], *map(np.asarray, results[seed][1])], expected, atol=1e-5)


def test_a_cache_and_its_arrays_share_nothing():
    (array, *_), (original, *_) = pasts_of(3), pasts_of(3)
    cache = tare.Cache(array)
    array[:] = 0
    np.asarray(cache)[:] = 0
    assert (cache.shape, cache.dtype) == (original.shape, original.dtype)
    assert_same([np.asarray(cache)], [original], rtol=0, atol=0)


@every_form
def test_the_plan_of_the_last_token_is_budget_enough(saved, form):
    path, last = saved(decoder(LAYERS[form])), 1040
    shapes = {name: array.shape for name, array in step(pasts_of(last)).items()}
    limit = tare.Session(path).plan(shapes).total_bytes
    session, pasts = tare.Session(path, memory_limit=limit), caches_of(1000)
    while pasts[0].shape[2] <= last:
        pasts = advance(session, pasts)[1]
    assert session.memory().peak_bytes <= limit


def test_a_cache_that_cannot_grow_is_refused(saved):
    tiled = tare.Session(saved(decoder(lambda n: older(n, axis=1))))
    with pytest.raises(tare.InvalidArgumentError, match="'past_k0' cannot grow in place"):
        advance(tiled, caches_of(3))
    with pytest.raises(tare.InvalidArgumentError, match="batch, heads, tokens, size"):
        tare.Cache(np.zeros((2, 3), np.float32))


def test_a_padded_item_may_not_overwrite_a_cache(saved):
    session = tare.Session(saved(decoder(LAYERS["GroupQueryAttention"])))
    _, pasts = advance(session, caches_of(4))
    inputs = step(pasts)
    inputs["mask"][0, :2] = 0
    with pytest.raises(tare.InvalidArgumentError, match="every item must have all"):
        session.run(inputs)


def test_a_cache_of_fixed_size_is_updated_where_it_lies(saved):
    model = decoder(LAYERS["GroupQueryAttention"])
    session, peer_pasts = tare.Session(saved(model)), pasts_of(0)
    room = [np.full_like(past, np.nan) for past in pasts_of(4000)]
    buffers = {f"present_{part}": past for part, past in zip(PARTS, room, strict=True)}
    for tokens in (5, 1, 1):
        inputs = step(peer_pasts, tokens)
        expected, *peer_pasts = peer_outputs(model, inputs)
        inputs |= {f"past_{part}": past for part, past in zip(PARTS, room, strict=True)}
        result = session.run(inputs, output_buffers=buffers)["x2"]
        written = [past[:, :, : peer_pasts[0].shape[2]] for past in room]
        assert_same([result, *written], [expected, *peer_pasts], atol=1e-5)
    assert all(np.isnan(past[:, :, 7:]).all() for past in room)
    prompt = {name: array.shape for name, array in step(pasts_of(0), 5).items()}
    prompt |= {f"past_{part}": room[0].shape for part in PARTS}
    presents = sum(past.nbytes for past in room)
    assert session.memory().peak_bytes <= session.plan(prompt).total_bytes - presents


def test_a_run_that_cannot_afford_room_starts_again_without(saved):
    path, prompt = saved(decoder(LAYERS["GroupQueryAttention"])), step(caches_of(0), 600)
    limit = tare.Session(path).plan({name: x.shape for name, x in prompt.items()}).total_bytes
    free, tight = tare.Session(path), tare.Session(path, memory_limit=limit)
    ours, expected = ([np.asarray(x) for x in s.run(prompt).values()] for s in (tight, free))
    assert_same(ours, expected, rtol=0, atol=0)
    assert tight.memory().peak_bytes <= limit < free.memory().peak_bytes


def test_a_gpu_updates_a_cache_of_fixed_size_where_it_lies(saved, with_gpus):
    saved(decoder(LAYERS["GroupQueryAttention"]))

    @with_gpus
    def _():
        import tare.onnxruntime as ort  # noqa: PLC0415
        from support.decoders import PARTS, pasts_of, step  # noqa: PLC0415

        pasts = pasts_of(3)
        expected = list(tare.Session("model.onnx").run(step(pasts)).values())
        spare = np.full((2, 2, 5, 8), 7, np.float32)
        room = [np.concatenate([past, spare], axis=2) for past in pasts]
        values = [ort.OrtValue.ortvalue_from_numpy(array, "cuda", 0) for array in room]
        session = ort.InferenceSession("model.onnx", providers=["CUDAExecutionProvider"])
        binding = session.io_binding()
        for name in ("x0", "mask"):
            binding.bind_cpu_input(name, step(pasts)[name])
        binding.bind_output("x2")
        for part, value in zip(PARTS, values, strict=True):
            binding.bind_ortvalue_input(f"past_{part}", value)
            binding.bind_ortvalue_output(f"present_{part}", value)
        session.run_with_iobinding(binding)
        expected[1:] = [np.concatenate([x, spare[:, :, 1:]], axis=2) for x in expected[1:]]
        ours = [binding.copy_outputs_to_cpu()[0], *(value.numpy() for value in values)]
        assert_same(ours, expected, atol=1e-5)
