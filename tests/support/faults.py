"""Faults to plant in the bundled Mask R-CNN. Each changes it, and gives the node to blame."""

import numpy as np
from onnx import helper, numpy_helper


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def find(model, op, scope="", position=0):
    nodes = [n for n in all_nodes(model.graph) if n.op_type == op and scope in n.name]
    return nodes[position]


def change_constant(model, node, position, change):
    """Gives the node a changed copy, since other nodes may share the constant."""
    name = node.input[position]
    makers = {maker.output[0]: maker for maker in all_nodes(model.graph)}
    while name in makers and makers[name].op_type == "Identity":
        name = makers[name].input[0]
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    array = numpy_helper.to_array(stored[name] if name in stored else makers[name].attribute[0].t)
    node.input[position] += "_changed"
    changed = np.asarray(change(array.copy()), array.dtype)
    model.graph.initializer.append(numpy_helper.from_array(changed, node.input[position]))
    return node


def set_attribute(node, key, value):
    kept = [attribute for attribute in node.attribute if attribute.name != key]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(key, value)])
    return node


def insert_after(model, node, op, *constants, **attributes):
    """The new node takes over the name of the old one's output, as an exporter would have it."""
    names = [f"planted_{index}" for index in range(len(constants))]
    model.graph.initializer.extend(map(numpy_helper.from_array, constants, names))
    added = helper.make_node(op, ["before_planted", *names], node.output, "planted", **attributes)
    node.output[0] = "before_planted"
    model.graph.node.insert(list(model.graph.node).index(node) + 1, added)
    return next(made for made in model.graph.node if made.name == "planted")


def scaled_weight(model):
    return change_constant(model, find(model, "Conv", "backbone", 3), 1, lambda w: w * 1.02)


def swapped_channels(model):
    return change_constant(model, find(model, "Conv"), 1, lambda w: w[:, ::-1])


def nan_in_a_bias(model):
    conv = find(model, "Conv", "mask_head")
    return change_constant(model, conv, 2, lambda bias: np.append(bias[1:], np.nan))


def half_pixel_roi_align(model):
    align = find(model, "RoiAlign", "mask_roi_pool")
    return set_attribute(align, "coordinate_transformation_mode", "half_pixel")


def linear_resize_in_the_pyramid(model):
    return set_attribute(find(model, "Resize", "fpn"), "mode", "linear")


def aligned_corners_in_the_mask_loop(model):
    resize = find(model, "Resize", position=-1)
    return set_attribute(resize, "coordinate_transformation_mode", "align_corners")


def suppression_threshold(model):
    suppression = find(model, "NonMaxSuppression", position=-1)
    return change_constant(model, suppression, 3, lambda _: [1])


def lost_detection(model):
    return change_constant(model, find(model, "NonMaxSuppression", position=-1), 2, lambda _: [2])


def shifted_padding(model):
    return set_attribute(find(model, "Conv", "mask_head"), "pads", [0, 0, 2, 2])


def another_activation(model):
    sigmoid = find(model, "Sigmoid", position=-1)
    sigmoid.op_type = "HardSigmoid"
    return sigmoid


def softmax_over_the_wrong_axis(model):
    return set_attribute(find(model, "Softmax"), "axis", 0)


def an_added_scale(model):
    return insert_after(model, find(model, "Relu", "box_head"), "Mul", np.float32(0.9))


def a_dropped_activation(model):
    relu = find(model, "Relu", "mask_head")
    reader = next(node for node in model.graph.node if relu.output[0] in node.input)
    reader.input[0] = relu.input[0]
    model.graph.node.remove(relu)
    return reader


FAULTS = [
    scaled_weight,
    swapped_channels,
    nan_in_a_bias,
    half_pixel_roi_align,
    linear_resize_in_the_pyramid,
    aligned_corners_in_the_mask_loop,
    suppression_threshold,
    lost_detection,
    shifted_padding,
    another_activation,
    softmax_over_the_wrong_axis,
    an_added_scale,
    a_dropped_activation,
]


def rename_everything(model):
    """Leaves only the structure to go by. Each name moves on to the next of its kind."""

    def graphs(graph):
        yield graph
        for node in all_nodes(graph):
            yield from (attribute.g for attribute in node.attribute if attribute.HasField("g"))

    nodes = list(all_nodes(model.graph))
    ports = {port.name for port in [*model.graph.input, *model.graph.output]}
    values = [name for node in nodes for name in node.output if name and name not in ports]
    renamed = dict(zip(values, values[1:] + values[:1], strict=True))
    for node in nodes:
        node.name = "renamed" + node.name
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
    for graph in graphs(model.graph):
        for output in graph.output:
            output.name = renamed.get(output.name, output.name)
