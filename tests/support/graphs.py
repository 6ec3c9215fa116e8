"""Builds small ONNX models, and asks ONNX Runtime for their answers."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def iota(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def f32(*values):
    return np.array(values, np.float32)


def i64(*values):
    return np.array(values, np.int64)


def port(name, array):
    """Declares the array's type and rank, and leaves its sizes free."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, [None] * array.ndim)


def model_of(nodes, inputs, outputs=("y",), constants=None, opset=21):
    graph = helper.make_graph(
        nodes,
        "test",
        [port(name, array) for name, array in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    domains = sorted({node.domain for node in nodes} & {"com.microsoft"})
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def single_node(op, *arrays, opset=21, outputs=1, computed=1, **attributes):
    """A model and its inputs. The arrays past the first `computed` are constants."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(arrays)]
    given = [(name, np.asarray(array)) for name, array in zip(names, arrays, strict=True) if name]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op, names, results, name="under_test", **attributes)
    inputs = dict(given[:computed])
    return model_of([node], inputs, results, dict(given[computed:]), opset), inputs


def parse(text, opset=21):
    """A model from a graph in ONNX's text syntax."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}')


def peer_outputs(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
