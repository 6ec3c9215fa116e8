"""A decoder's keys or values, in a form that grows without being copied."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tare import _native
from tare._errors import InvalidArgumentError

_TOKENS_FIRST = (2, 0, 1, 3)


class Cache:
    """A past whose present is a cache too, for which a run writes only the new tokens.

    A cache never changes, so an old one may be given again. `numpy.asarray` makes a copy of it.

    Args:
        past: Of shape [batch, heads, tokens, size], usually with no tokens. It is copied.
    """

    __slots__ = ("_tensor",)

    def __init__(self, past: ArrayLike) -> None:
        array = np.asarray(past)
        if array.ndim != len(_TOKENS_FIRST) or array.dtype != np.float32:
            raise InvalidArgumentError(
                "expected a cache of float32 [batch, heads, tokens, size], but got "
                f"{array.dtype} {list(array.shape)}"
            )
        self._tensor = _native.Cache(array.transpose(_TOKENS_FIRST).copy())

    @property
    def shape(self) -> tuple[int, ...]:
        """[batch, heads, tokens, size]."""
        return self._tensor.shape()

    @property
    def dtype(self) -> np.dtype[np.float32]:
        """Always float32."""
        return np.dtype(np.float32)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array of a cache is always a copy")
        return np.array(self._tensor.by_tokens().transpose(1, 2, 0, 3), dtype, order="C")

    def __repr__(self) -> str:
        return f"<tare.Cache of shape {self.shape}>"


def unwrapped(cache: Cache) -> _native.Cache:
    """Gives the cache as the native module takes it."""
    return cache._tensor


def wrapped(tensor: _native.Cache) -> Cache:
    """Gives a present its public type. The native module calls it."""
    cache = Cache.__new__(Cache)
    cache._tensor = tensor
    return cache
