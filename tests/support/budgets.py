"""Models that are much larger inside than at their ends, and runs of them under a budget."""

import numpy as np
from onnx import helper, numpy_helper

from support.graphs import floats, model_of, parse


def with_weights(text, opset=21, **weights):
    """Each node is named after its first output."""
    model = parse(text, opset)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def filters(count, channels, *kernel, seed=0):
    """They keep the size of their input's elements."""
    scale = np.float32((channels * np.prod(kernel)) ** -0.5)
    return floats(count, channels, *kernel, seed=seed) * scale


def layers(count=12, width=256, seed=0):
    """Products with a bias each, so that weights are nearly all of its memory."""
    nodes, weights, value = [], {}, "x"
    for index in range(count):
        weights[f"w{index}"] = filters(width, width, seed=seed + index)
        weights[f"b{index}"] = floats(width, seed=index)
        nodes.append(helper.make_node("Gemm", [value, f"w{index}", f"b{index}"], [f"g{index}"]))
        value = "y" if index == count - 1 else f"t{index}"
        nodes.append(helper.make_node("Tanh", [f"g{index}"], [value]))
    inputs = {"x": floats(8, width)}
    return model_of(nodes, inputs, constants=weights), inputs


def upscaler(side=256, channels=48):
    """Six convolutions and a pixel shuffle, on top of the picture made four times as large."""
    sizes = [3, *[channels] * 5, 48]
    body, weights, value = "", {"scales": np.float32([1, 1, 4, 4])}, "x"
    for index in range(6):
        weights[f"w{index}"] = filters(sizes[index + 1], sizes[index], 3, 3, seed=index)
        body += f"conv{index} = Conv<pads=[1,1,1,1]>({value}, w{index})\n"
        value = f"conv{index}"
        if index < 5:
            weights[f"slope{index}"] = floats(channels, 1, 1, seed=index) / 4
            body += f"act{index} = PRelu(conv{index}, slope{index})\n"
            value = f"act{index}"
    text = f"""g (float[n, 3, h, w] x) => (float[n, 3, hh, ww] y) {{
        {body}
        shuffled = DepthToSpace<blocksize=4, mode="CRD">({value})
        base = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">
            (x, , scales)
        y = Add(shuffled, base)
    }}"""
    return with_weights(text, **weights), {"x": floats(1, 3, side, side)}


def fitting(limit):
    return "--fit", "--memory-limit", limit


def run_within(tare, files, limit, *flags):
    """Gives the plan and the outputs, and holds the run's peak to the plan."""
    plan = tare.json("plan", *files, *fitting(limit), *flags)
    report = tare.json("run", *files, *fitting(limit), "-o", "outputs", *flags)
    assert report["memory"]["peak_bytes"] <= plan["total_bytes"] <= limit
    if plan["exact"] and not tare.flags:
        assert report["memory"]["peak_bytes"] == plan["total_bytes"]
    return plan, tare.written(report)


def run_in_the_least(tare, files, *flags):
    return run_within(tare, files, tare.json("plan", *files, *flags)["least_fit_bytes"], *flags)
