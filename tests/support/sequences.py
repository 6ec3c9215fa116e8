"""Sequences and optionals as the arrays that stand for them at a model's edge."""

import numpy as np

NOTHING = (0,) * 12


def flattened(arrays, dtype=np.float32):
    """The elements and the shapes of a sequence."""
    rank = max((array.ndim for array in arrays), default=0)
    shapes = [[*array.shape, *[-1] * (rank - array.ndim)] for array in arrays]
    elements = np.concatenate([array.ravel() for array in arrays] or [np.zeros(0, dtype)])
    return [elements, np.array(shapes, np.int64).reshape(len(arrays), rank)]


def as_arrays(values):
    """For outputs as ONNX Runtime gives them. An empty one is taken to be of float32."""
    arrays = []
    for value in values:
        if isinstance(value, list):
            arrays += flattened(value)
        else:
            arrays.append(np.zeros(NOTHING, np.float32) if value is None else value)
    return arrays


def as_inputs(values):
    """For inputs by name, as ONNX Runtime takes them."""
    arrays = {}
    for name, value in values.items():
        if isinstance(value, list):
            arrays[name], arrays[f"{name}:shapes"] = flattened(value)
        elif value is not None:
            arrays[name] = value
    return arrays
