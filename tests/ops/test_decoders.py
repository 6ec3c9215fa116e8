"""A decoder's step reads its cache where it lies, and only its attention follows the length."""

import re

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support.command import assert_same
from support.decoders import LAYERS, decoder, older, pasts_of, step
from support.graphs import floats, i64, peer_outputs, single_node
from support.idioms import operators_run, side_by_side


@pytest.mark.parametrize(("length", "tokens"), [(0, 7), (140, 1)], ids=["prompt", "token"])
@pytest.mark.parametrize("form", ["older exporter", "newer exporter"])
def test_repeated_heads_are_not_copied(each_device, form, length, tokens):
    model, inputs = decoder(LAYERS[form]), step(pasts_of(length), tokens)
    files = each_device.save(model, inputs)
    operators = operators_run(each_device, *files)
    assert (operators.count("tare.Attend"), operators.count("Expand")) == (2, 0)
    assert_same(each_device.outputs(*files), peer_outputs(model, inputs), atol=1e-5)


def test_heads_that_are_tiled_and_not_repeated_stay_as_they_are(each_device):
    model, inputs = decoder(lambda n: older(n, axis=1)), step(pasts_of(5))
    files = each_device.save(model, inputs)
    assert operators_run(each_device, *files).count("Expand") == 4
    assert_same(each_device.outputs(*files), peer_outputs(model, inputs), atol=1e-5)


def test_few_queries_give_the_reference_at_any_size_and_with_any_threads(tare):
    def case(queries, keys, depth, value_depth, key_heads, *others, **attributes):
        arrays = (
            floats(2, 6, queries, depth),
            floats(2, key_heads, keys, depth),
            floats(2, key_heads, keys, value_depth, seed=1),
        )
        return single_node("Attention", *arrays, *others, opset=24, computed=7, **attributes)

    cases = [
        case(1, 1, 3, 5, 6),
        case(1, 700, 64, 64, 2),
        case(4, 259, 37, 70, 1, floats(2, 6, 4, 259), softcap=2.0),
        case(3, 300, 16, 8, 3, floats(2, 1, 3, 300) > -1, None, None, i64(129, 300)),
        case(2, 130, 20, 20, 3, is_causal=1),
    ]
    files = tare.save(*side_by_side(cases))
    expected = [out for model, given in cases for out in ReferenceEvaluator(model).run(None, given)]
    alone, together = (tare.outputs(*files, f"--threads={count}") for count in (1, 3))
    assert_same(alone, expected, atol=5e-6)
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_array_equal(one, other)


def stages_at(tare, model, length):
    steps = tare.succeeds("plan", *tare.save(model, step(pasts_of(length))), "--steps")
    stages = re.split(r"^(?=stage of)", steps, flags=re.MULTILINE)[1:]
    return [re.findall(r"^ +(?:guard|launch).*", stage, re.MULTILINE) for stage in stages]


@pytest.mark.parametrize("form", LAYERS)
def test_the_stages_between_attentions_serve_every_length(tare, form):
    shorter, longer = (stages_at(tare, decoder(LAYERS[form]), length) for length in (70, 71))
    assert [a == b for a, b in zip(shorter, longer, strict=True)] == [
        False,
        False,
        True,
        False,
        True,
    ]
    assert all("(MatMul" not in line for stage in (longer[1], longer[3]) for line in stage)


@pytest.mark.parametrize("form", LAYERS)
def test_a_step_runs_within_its_exact_plan(each_device, form):
    files = each_device.save(decoder(LAYERS[form]), step(pasts_of(300)))
    plan = each_device.json("plan", *files)
    report = each_device.json("bench", *files, "--runs=2", "--memory-limit", plan["total_bytes"])
    assert plan["exact"]
    assert report["memory"]["peak_bytes"] <= plan["least_bytes"]
