"""Rounding to 16 bits, and models that have been halved as converters do it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

PRECISIONS = ["float16", "bfloat16"]


def rounded(array, precision):
    """By NumPy's own types, and back in float32."""
    kind = TensorProto.FLOAT16 if precision == "float16" else TensorProto.BFLOAT16
    return np.asarray(array, np.float32).astype(helper.tensor_dtype_to_np_dtype(kind)).astype("f")


def halved(model, keeps_ports=True):
    """With every weight and node in float16, between Casts unless its ports are halved too."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph = copy.graph
    for weight in graph.initializer:
        if weight.data_type == TensorProto.FLOAT:
            half = numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(numpy_helper.from_array(half, weight.name))
    inputs = [p for p in graph.input if p.type.tensor_type.elem_type == TensorProto.FLOAT]
    if not keeps_ports:
        for port in inputs:
            port.type.tensor_type.elem_type = TensorProto.FLOAT16
        return copy
    inner = {port.name: f"{port.name}_half" for port in [*inputs, *graph.output]}
    for node in graph.node:
        node.input[:] = [inner.get(name, name) for name in node.input]
        node.output[:] = [inner.get(name, name) for name in node.output]
    for name in (port.name for port in inputs):
        cast = helper.make_node("Cast", [name], [inner[name]], f"in_{name}", to=TensorProto.FLOAT16)
        graph.node.insert(0, cast)
    for name in (port.name for port in graph.output):
        cast = helper.make_node("Cast", [inner[name]], [name], f"out_{name}", to=TensorProto.FLOAT)
        graph.node.append(cast)
    return copy
