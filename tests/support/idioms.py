"""Cuts an exporter's idiom out of the bundled Mask R-CNN, and sees what tare makes of it."""

import re

import onnx
from onnx import compose

from support.command import SHAPES
from support.faults import all_nodes
from support.graphs import model_of, port


def bundled_model():
    return onnx.load(SHAPES / "model.onnx")


def maker_of(model, name):
    return next(node for node in all_nodes(model.graph) if name in node.output)


def upstream(model, name, *path):
    """Goes back from a value, through the input at each position of `path` in turn."""
    for position in path:
        name = maker_of(model, name).input[position]
    return name


def reads(node):
    nested = [inner for a in node.attribute if a.HasField("g") for inner in all_nodes(a.g)]
    return {name for reader in [node, *nested] for name in reader.input}


def cut_out(model, inputs, *outputs):
    """The nodes between those values. `inputs` has an array for each, for its type and rank."""
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output).difference(inputs):
            nodes.insert(0, node)
            needed |= reads(node)
    part = model_of(nodes, {}, outputs, opset=model.opset_import[0].version)
    part.graph.input.extend(port(name, array) for name, array in inputs.items())
    part.graph.initializer.extend(t for t in model.graph.initializer if t.name in needed)
    return part


def side_by_side(cases):
    """One model and its inputs from many, since a process costs more than any of them."""
    whole, inputs = model_of([], {}, (), opset=cases[0][0].opset_import[0].version), {}
    for index, (model, given) in enumerate(cases):
        whole.graph.MergeFrom(compose.add_prefix_graph(model.graph, f"{index}/"))
        inputs |= {f"{index}/{name}": array for name, array in given.items()}
    return whole, inputs


def operators_run(tare, *arguments):
    """Of each launch and call in the plan."""
    steps = tare.succeeds("plan", *arguments, "--steps")
    return re.findall(r"^ *(?:launch|call) .*?\(([\w.]+), \w+\)", steps, re.MULTILINE)
