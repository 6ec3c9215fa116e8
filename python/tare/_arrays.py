"""Readies the caller's arrays for DLPack, which knows fewer kinds of array than NumPy does."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tare._cache import Cache, unwrapped
from tare._errors import InvalidArgumentError, UnsupportedError


class SupportsDLPack(Protocol):
    """An array of any library that can share its memory, on the host or on a GPU."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...  # noqa: ANN401

    def __dlpack_device__(self) -> tuple[Any, int]: ...


Inputs: TypeAlias = Mapping[
    str, SupportsDLPack | np.generic | Cache | Sequence[NDArray[Any]] | None
]
Outputs: TypeAlias = dict[str, NDArray[Any]]


def shareable(inputs: Inputs) -> dict[str, object]:
    """Gives the inputs as the native module takes them."""
    if not isinstance(inputs, dict | Mapping):
        raise TypeError(f"expected a mapping of names to arrays, but got {type(inputs).__name__}")
    return {name: _shareable(name, value) for name, value in inputs.items()}


def writable(buffers: Mapping[str, SupportsDLPack]) -> dict[str, object]:
    """The same for output buffers, for which a copy would not do."""
    for name, buffer in buffers.items():
        if isinstance(buffer, np.ndarray):
            is_usable = buffer.dtype.isnative and buffer.flags.aligned
        else:
            is_usable = hasattr(buffer, "__dlpack__") and not getattr(buffer, "is_neg", bool)()
        if not is_usable:
            raise InvalidArgumentError(
                f"output '{name}': expected an array that can be written where it lies, aligned "
                "and in the machine's byte order"
            )
    return shareable(buffers)


def _shareable(name: object, value: object) -> object:
    if not isinstance(name, str):
        raise TypeError(f"an input's name must be a string, but got {name!r}")
    if not isinstance(value, np.ndarray):
        if isinstance(value, Cache):
            return unwrapped(value)
        if isinstance(value, np.generic):
            return _shareable(name, np.asarray(value))
        if hasattr(value, "__dlpack__"):
            # PyTorch may keep a minus sign as a flag, which DLPack drops.
            return value.resolve_neg() if hasattr(value, "resolve_neg") else value
        raise TypeError(
            f"input '{name}': expected a NumPy array or an object with __dlpack__, but got "
            f"{type(value).__name__}"
        )
    dtype = value.dtype
    if not (dtype.isnative and value.flags.aligned):
        value = value.astype(dtype.newbyteorder("="), order="C")
    if dtype.type.__module__ == "ml_dtypes":
        return value.view(f"u{dtype.itemsize}"), dtype.name
    if dtype.kind in "fiub":
        return value
    raise InvalidArgumentError(f"input '{name}': arrays of {dtype} are not supported")


def dtype_named(name: str) -> np.dtype[Any]:
    """Gives a type of NumPy's own or of ml_dtypes. The native module calls it too."""
    if hasattr(np, name):
        return np.dtype(name)
    try:
        import ml_dtypes  # noqa: PLC0415
    except ImportError as error:
        raise UnsupportedError(f"NumPy holds {name} only with `pip install ml_dtypes`") from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype
