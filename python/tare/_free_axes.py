"""Restates the exporter's options for free axes with an entry for each tensor of a call."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from tare._containers import items_of
from tare._errors import InvalidArgumentError


def shapes_for_each(
    shapes: Any, parameters: Mapping[str, Any], tensors: Sequence[torch.Tensor]
) -> tuple[Any, ...]:
    """Takes `dynamic_shapes` that mirror the parameters of `forward`, or that are flat already."""
    if (
        isinstance(shapes, list | tuple)
        and len(shapes) == len(tensors)
        and all(map(_describes, shapes, tensors))
    ):
        return tuple(shapes)
    by_identity = dict(_paired(parameters, shapes, "dynamic_shapes"))
    return tuple(by_identity.get(id(tensor)) for tensor in tensors)


def axes_for_each(
    axes: Mapping[str, Any], parameters: Mapping[str, Any], inputs: Mapping[str, torch.Tensor]
) -> dict[str, Any]:
    """Takes `dynamic_axes` by the name of an input, or else of a parameter of `forward`.

    The newer exporter pairs the entries with the inputs by position, so each has one, in order.
    """
    names = {id(tensor): name for name, tensor in inputs.items()}
    restated: dict[str, Any] = {name: {} for name in inputs}
    for key, free in axes.items():
        restated[key if key in inputs else names.get(id(parameters.get(key)), key)] = free
    return restated


def _describes(shape: Any, tensor: torch.Tensor) -> bool:
    """Says whether it is the free axes of that one tensor."""
    if any(isinstance(size, Mapping | list | tuple) for size in items_of(shape).values()):
        return False
    if isinstance(shape, Mapping):
        return all(isinstance(axis, int) for axis in shape)
    return shape is None or (isinstance(shape, list | tuple) and len(shape) == tensor.dim())


def _paired(value: Any, shapes: Any, path: str) -> Iterator[tuple[int, Any]]:
    """Gives the identity of each tensor in `value` that has an entry, and that entry."""
    if shapes is None:
        return
    if isinstance(value, torch.Tensor):
        yield id(value), shapes
        return
    items = items_of(value)
    if isinstance(shapes, list | tuple) and len(shapes) == len(items):
        shapes = dict(zip(items, shapes, strict=True))
    if not (isinstance(shapes, Mapping) and shapes.keys() <= items.keys()):
        wanted = f"entries for {list(items)}" if items else "None, since only a tensor can be free"
        raise InvalidArgumentError(f"{path} is {shapes}; expected {wanted}")
    for key, shape in shapes.items():
        yield from _paired(items[key], shape, f"{path}[{key!r}]")
