"""--weights-cache keeps packed weights, and never trusts a file that is not exactly right."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest

from support.budgets import fitting, layers
from support.command import ROOT, assert_same
from support.graphs import peer_outputs

CACHE = "--weights-cache", "cache"


def cached(tare):
    return sorted((tare.folder / "cache").iterdir())


def identity(path):
    return path.stat().st_ino, path.stat().st_mtime_ns


@pytest.mark.parametrize("flags", [(), ("--map-weights",), fitting("2MiB")], ids=" ".join)
def test_a_second_load_uses_the_file_and_gives_the_same_bits(tare, flags):
    files = tare.save(*layers())
    expected = tare.outputs(*files)
    assert_same(tare.outputs(*files, *CACHE, *flags), expected, rtol=0, atol=0)
    (path,) = cached(tare)
    before = identity(path)
    assert_same(tare.outputs(*files, *CACHE, *flags), expected, rtol=0, atol=0)
    assert [identity(path) for path in cached(tare)] == [before]


def test_the_device_the_engines_and_the_precision_each_have_their_own(tare, on_cuda):
    files = tare.save(*layers())
    ways = [(tare, ()), (tare, ("--engine=plain",)), (tare, ("--precision=bfloat16",))]
    ways += [(on_cuda, ()), (on_cuda, ("--precision=float16", "--map-weights"))]
    for command, flags in ways * 2:
        expected = command.outputs(*files, *(flag for flag in flags if "map" not in flag))
        assert_same(command.outputs(*files, *CACHE, *flags), expected, rtol=0, atol=0)
    assert len(cached(tare)) == len(ways)


@pytest.mark.parametrize("is_external", [False, True], ids=["one file", "external data"])
def test_other_weights_under_the_same_name_size_and_time_are_seen(tare, is_external):
    for seed in (0, 100):
        model, inputs = layers(seed=seed)
        expected = peer_outputs(model, inputs)
        files = tare.save(model, inputs)
        if is_external:
            (tare.folder / "data").unlink(missing_ok=True)
            onnx.save(model, tare.folder / files[0], save_as_external_data=True, location="data")
        for path in tare.folder.iterdir():
            os.utime(path, (0, 0))
        assert_same(tare.outputs(*files, *CACHE), expected, atol=1e-5)


def flip(content, position):
    return content[:position] + bytes([content[position] ^ 0x40]) + content[position + 1 :]


DAMAGE = {
    "cut": lambda content, other: content[: len(content) // 2],
    "empty": lambda content, other: b"",
    "longer": lambda content, other: content + b"\0",
    "a bit in a weight": lambda content, other: flip(content, len(content) // 2 + 3),
    "another build's": lambda content, other: flip(content, content.index(b"build ") + 8),
    "another model's": lambda content, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_file_that_is_not_sound_is_rebuilt(tare, damage):
    tare.succeeds("run", *tare.save(*layers(seed=100)), *CACHE)
    (path,) = cached(tare)
    other = path.read_bytes()
    path.unlink()
    files = tare.save(*layers())
    expected = tare.outputs(*files, *CACHE)
    (path,) = cached(tare)
    sound = path.read_bytes()
    path.write_bytes(DAMAGE[damage](sound, other))
    assert_same(tare.outputs(*files, *CACHE, "--map-weights"), expected, rtol=0, atol=0)
    assert [path.read_bytes() for path in cached(tare)] == [sound]


def test_a_write_that_fails_leaves_nothing_and_says_why(tare):
    files = tare.save(*layers())
    cramped = tare.with_limit(resource.RLIMIT_FSIZE, 1 << 20)
    assert "cannot write" in cramped.fails("run", *files, *CACHE)
    assert cached(tare) == []
    assert "cannot keep weights in" in tare.fails("run", *files, "--weights-cache", files[0])
    assert "--weights-cache" in tare.fails("run", *files, "--map-weights")


def test_processes_that_start_together_leave_one_file(tare):
    files = tare.save(*layers(width=512))
    with ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(lambda _: tare.json("run", *files, *CACHE), range(6)))
    assert [report["outputs"] for report in reports] == [tare.json("run", *files)["outputs"]] * 6
    assert len(cached(tare)) == 1


def test_a_caffe2_pair_is_cached_too(tare):
    pair = ROOT / "models" / "detectron2" / "caffe2"
    for _ in range(2):
        tare.succeeds("verify", pair, *CACHE, "--map-weights")
    assert cached(tare)
