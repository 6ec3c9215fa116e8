"""Holds single nodes to ONNX Runtime's answers, over grids of attributes."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from onnx import compose, helper, numpy_helper

from support.command import assert_same
from support.graphs import model_of, peer_outputs, single_node


def combinations(choices):
    products = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in products]


def grid(**choices):
    """A test for each combination."""
    cases = combinations(choices)
    return pytest.mark.parametrize("case", cases, ids=lambda case: str(list(case.values())))


def behind_convolution(model, channels):
    """Puts an exact 1x1 Conv in front, so that the node gets its input channels-last."""
    identity = np.eye(channels, dtype=np.float32)[:, :, None, None]
    model.graph.initializer.append(numpy_helper.from_array(identity, "identity"))
    model.graph.node[0].input[0] = "channels_last"
    model.graph.node.insert(0, helper.make_node("Conv", ["x0", "identity"], ["channels_last"]))
    return model


class Batch:
    """Nodes that run side by side in one model, since a process costs more than any of them."""

    def __init__(self, in_both_layouts=True):
        self.in_both_layouts = in_both_layouts
        self.label = ""
        self.models = defaultdict(lambda: model_of([], {}, ()))
        self.inputs = defaultdict(dict)
        self.answers = defaultdict(list)

    def check(self, op, *arrays, atol=1e-5, **options):
        """With the tuned engines, the plain ones, and for images in both layouts."""
        model, inputs = single_node(op, *arrays, **options)
        model.graph.node[0].name = f"{op} {self.label}"
        expected = [(model.graph.node[0].name, x, atol) for x in peer_outputs(model, inputs)]
        self.add(model, inputs, expected, ())
        self.add(model, inputs, expected, ("--engine", "plain"))
        if self.in_both_layouts and arrays[0].ndim == 4 and arrays[0].dtype == np.float32:
            self.add(behind_convolution(model, arrays[0].shape[1]), inputs, expected, ())

    def add(self, model, inputs, expected, flags):
        opset = model.opset_import[0].version
        prefix = f"{len(self.answers[opset, flags])}/"
        imports = self.models[opset, flags].opset_import
        imports[0].version = opset
        imports.extend([other for other in model.opset_import[1:] if other not in imports])
        self.models[opset, flags].graph.MergeFrom(compose.add_prefix_graph(model.graph, prefix))
        self.inputs[opset, flags] |= {prefix + name: array for name, array in inputs.items()}
        self.answers[opset, flags] += expected

    def run_on(self, tare):
        assert self.models
        wrong = []
        for (opset, flags), model in self.models.items():
            outputs = tare.compute(model, self.inputs[opset, flags], *flags)
            for ours, (name, theirs, atol) in zip(outputs, self.answers[opset, flags], strict=True):
                try:
                    assert_same([ours], [theirs], atol=atol)
                except AssertionError as error:
                    wrong.append(f"{name} {' '.join(flags)}: {error}")
        assert not wrong, "\n".join(wrong)


def check(tare, op, *arrays, **options):
    batch = Batch()
    batch.check(op, *arrays, **options)
    batch.run_on(tare)


def sweep(**choices):
    """Makes a test, for each device, of a function that takes `Batch.check` and a combination."""

    def decorate(describe):
        def fill(**options):
            batch = Batch(**options)
            for case in combinations(choices):
                batch.label = str(case)
                describe(batch.check, case)
            return batch

        def test(each_device):
            fill().run_on(each_device)

        test.batch = fill  # For the TPU's tests.
        return test

    return decorate
