"""Lets a Python object serve tare's memory."""

import operator
import threading
from dataclasses import dataclass
from typing import Literal, Protocol

from tare import _native
from tare._errors import InvalidArgumentError

_PURPOSES = ("weights", "arena", "transfer", "output")

_registered: dict[str, _native.Registration] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class AllocationRequest:
    """What tare asks of an allocator.

    Attributes:
        bytes: How many.
        alignment: A power of two, which the address must be a multiple of.
        purpose: "weights", "arena" for activations and scratch, "transfer" or "output".
        gpu: The index of the GPU that the memory is on, or -1 for host memory.
        stream: The `cudaStream_t` whose work will use the memory, or 0.
    """

    bytes: int
    alignment: int
    purpose: str
    gpu: int
    stream: int


class Allocator(Protocol):
    """A source of memory. It is called from many threads, and must not call tare."""

    def allocate(self, request: AllocationRequest, /) -> int:
        """Gives an address, or raises `MemoryError` if there is no room."""

    def deallocate(self, address: int, request: AllocationRequest, /) -> None:
        """Takes back an address, with the request that it was given for."""


class _Adaptor:
    """Takes a request as the native module gives it."""

    def __init__(self, allocator: Allocator) -> None:
        self._allocator = allocator

    def allocate(self, *fields: int) -> int:
        """Gives 0 if there is no room."""
        try:
            address = operator.index(self._allocator.allocate(_request(*fields)))
        except MemoryError:
            return 0
        if not 0 <= address < 1 << 64:
            raise ValueError(f"{address} is no address")
        return address

    def deallocate(self, address: int, *fields: int) -> None:
        self._allocator.deallocate(address, _request(*fields))


def _request(size: int, alignment: int, purpose: int, gpu: int, stream: int) -> AllocationRequest:
    return AllocationRequest(size, alignment, _PURPOSES[purpose], gpu, stream)


def register_allocator(
    allocator: Allocator,
    *,
    name: str,
    priority: int = 50,
    kind: Literal["host", "device"] = "host",
) -> None:
    """Adds an allocator to the registry, for the sessions that load later.

    Args:
        allocator: It is kept alive until the last of its blocks has been freed.
        name: For `allocators`, a session's `allocator` and `unregister_allocator`.
        priority: The highest wins. `system` has 0, `growth` 10 and `pinned` 100.
        kind: Whether its memory is the host's or a GPU's.
    """
    if kind not in ("host", "device"):
        raise InvalidArgumentError(f"an allocator's kind is 'host' or 'device', and not {kind!r}")
    for method in ("allocate", "deallocate"):
        if not callable(getattr(allocator, method, None)):
            raise TypeError(f"an allocator needs a method called {method}")
    with _lock:
        if name in _registered:
            raise InvalidArgumentError(f"an allocator called {name!r} is registered already")
        adaptor = _Adaptor(allocator)
        _registered[name] = _native.register_allocator(adaptor, name, priority, kind == "device")


def unregister_allocator(name: str) -> None:
    """Undoes `register_allocator`. Sessions keep the allocators that they were loaded with."""
    with _lock:
        registration = _registered.pop(name, None)
    if registration is None:
        raise InvalidArgumentError(f"no allocator called {name!r} was registered from Python")
    registration.reset()
