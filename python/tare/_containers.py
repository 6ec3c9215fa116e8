"""Finds and replaces the tensors in the nested containers that a PyTorch module takes and gives."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import torch

Tensors = dict[str, torch.Tensor]


def items_of(value: Any) -> dict[Any, Any]:
    """Gives what a container holds, by key, position or field. Anything else holds nothing."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {}


def tensors_in(value: Any, name: str) -> Tensors:
    """Finds the tensors in nested containers, and names each after the way to it."""
    if isinstance(value, torch.Tensor):
        return {name: value}
    found: Tensors = {}
    for key, item in items_of(value).items():
        found |= tensors_in(item, f"{name}.{key}")
    return found


def refilled(value: Any, tensors: Iterator[torch.Tensor]) -> Any:
    """Puts other tensors in the places that `tensors_in` finds."""
    if isinstance(value, torch.Tensor):
        return next(tensors)
    if isinstance(value, Mapping):
        return {key: refilled(item, tensors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        make = getattr(value, "_make", type(value))
        return make([refilled(item, tensors) for item in value])
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **refilled(items_of(value), tensors))
    return value
