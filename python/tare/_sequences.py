"""Lists and None, for the arrays that stand for sequences and optionals at a model's edge."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tare._arrays import dtype_named
from tare._errors import InvalidArgumentError

_NOTHING = (0,) * 12
_NO_AXIS = -1

Description = Mapping[str, Any]


def _shapes_of(name: str) -> str:
    return f"{name}:shapes"


def as_declared(ports: Iterable[Description]) -> list[Description]:
    """Gives one port for each sequence, whose tensors may have any shapes."""
    listed = list(ports)
    hidden = {_shapes_of(port["name"]) for port in listed if port["is_sequence"]}
    return [
        {**port, "shape": None} if port["is_sequence"] else port
        for port in listed
        if port["name"] not in hidden
    ]


def flatten(name: str, dtype: str, tensors: object) -> dict[str, NDArray[Any]]:
    """Gives the two inputs for a sequence."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(
            f"input '{name}': expected a list of arrays, but got {type(tensors).__name__}"
        )
    arrays = [np.asarray(tensor) for tensor in tensors]
    shapes = np.full((len(arrays), max((x.ndim for x in arrays), default=0)), _NO_AXIS, np.int64)
    for row, array in zip(shapes, arrays, strict=True):
        if array.dtype.name != dtype:
            raise InvalidArgumentError(
                f"input '{name}': expected a sequence of {dtype}, but it holds {array.dtype}"
            )
        row[: array.ndim] = array.shape
    elements = np.concatenate(arrays, axis=None) if arrays else np.empty(0, dtype_named(dtype))
    return {name: elements, _shapes_of(name): shapes}


def restore(name: str, outputs: dict[str, Any], *, is_sequence: bool) -> None:
    """Puts a list or None in the place of an output, if it stands for one."""
    elements = outputs[name]
    shapes = outputs.pop(_shapes_of(name)).tolist() if is_sequence else []
    if elements.shape == _NOTHING:
        outputs[name] = None
    elif is_sequence:
        outputs[name], start = [], 0
        for row in shapes:
            shape = [size for size in row if size != _NO_AXIS]
            end = start + math.prod(shape)
            outputs[name].append(elements[start:end].reshape(shape))
            start = end
