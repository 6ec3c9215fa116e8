"""A chain of convolutions whose activations keep their size."""

import numpy as np
from onnx import helper

from support.graphs import floats, model_of


def conv_chain(length, factors=None, channels=8):
    """The nodes are conv0, relu0 and so on. `factors` scales the weights of some of them."""
    nodes, weights, value = [], {}, "x"
    for index in range(length):
        scale = np.float32((factors or {}).get(index, 1) * (2 / 9 / channels) ** 0.5)
        weights[f"w{index}"] = floats(channels, channels, 3, 3, seed=index) * scale
        conv, relu = f"conv{index}", f"relu{index}"
        nodes.append(helper.make_node("Conv", [value, f"w{index}"], [conv], conv, pads=[1] * 4))
        value = "y" if index == length - 1 else relu
        nodes.append(helper.make_node("Relu", [conv], [value], relu))
    inputs = {"x": floats(1, channels, 10, 10)}
    return model_of(nodes, inputs, constants=weights), inputs
