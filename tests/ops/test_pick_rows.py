"""A one-hot encoding times a table is one operator, which picks the table's rows."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import assert_same
from support.graphs import floats, model_of, peer_outputs
from support.idioms import operators_run, side_by_side

FUSED = "tare.PickRows"
CLASSES = np.arange(7)


def embedding(x, classes=CLASSES, comparison="Equal", order=("x", "classes")):
    nodes = [
        helper.make_node(comparison, order, ["hits"]),
        helper.make_node("Cast", ["hits"], ["encoding"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["encoding", "table"], ["y"]),
    ]
    constants = {"classes": classes.astype(x.dtype), "table": floats(7, 19)}
    return model_of(nodes, {"x": x}, constants=constants), {"x": x}


def indices(*shape, dtype=np.int64):
    """Some are of no class."""
    return np.random.default_rng(0).integers(-2, 9, shape).astype(dtype)


CASES = [
    embedding(indices(2, 40, 1, dtype=np.int32), CLASSES[None, None]),
    embedding(indices(40, 1), order=("classes", "x")),
    embedding(indices(40, 1), CLASSES[None, None, None]),
    embedding(np.array(3)),
    embedding(np.array([[2**32 + 1], [-(2**63)]])),
    embedding(indices(0, 1)),
    embedding(indices(40, 7)),  # Equal pairs these with the classes, so a row may have many hits.
]


def test_each_spelling_is_one_launch(tare):
    cases = [case for case in CASES if case[1]["x"].size > 1]
    assert operators_run(tare, *tare.save(*side_by_side(cases))) == [FUSED] * len(cases)


def test_it_gives_the_answers_of_the_nodes(each_device):
    model, inputs = side_by_side(CASES)
    assert_same(each_device.compute(model, inputs), peer_outputs(model, inputs))


@pytest.mark.parametrize(
    "case",
    [
        embedding(indices(40, 1), CLASSES + 1),
        embedding(indices(40, 1), CLASSES[::-1]),
        embedding(indices(7), CLASSES[:, None]),
        embedding(indices(40, 1), comparison="Less"),
        embedding(indices(40, 1, dtype=np.float32) / 2),
    ],
    ids=["shifted", "reversed", "in_a_column", "less", "floats"],
)
def test_a_near_miss_keeps_its_nodes(tare, case):
    assert FUSED not in operators_run(tare, *tare.save(*case))
    assert_same(tare.compute(*case), peer_outputs(*case))


def test_indices_that_do_not_broadcast_are_refused(tare):
    assert "[40, 3]" in tare.fails("run", *tare.save(*embedding(indices(40, 3))))
