"""What the whole process shares: its devices, their limits, and the choice among them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from tare import _native


class MemoryInfo(NamedTuple):
    """A device's memory."""

    free_bytes: int
    total_bytes: int


@dataclass(frozen=True, kw_only=True)
class AllocatorVerdict:
    """Whether a registered allocator would serve, and why it won or lost."""

    name: str
    kind: Literal["host", "device"]
    priority: int
    selected: bool
    reason: str


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """Where requests are to run. A `MirroredSession` takes one."""

    kind: Literal["cpu", "one_gpu", "mirrored", "tpu"]
    devices: tuple[str, ...]


def list_devices() -> list[str]:
    """Names the CPU, and then each GPU that answers."""
    return _native.list_devices()


def memory_info(device: str = "cpu") -> MemoryInfo:
    """Gives the free and the total memory, and leaves the thread's current CUDA device alone."""
    info = _native.device_info(device)
    return MemoryInfo(info["free_bytes"], info["total_bytes"])


def to_bytes(size: int | str | None, device: str) -> int | None:
    """Reads a size as the command does. A percentage is of the device's total."""
    if size is None:
        return None
    return _native.parse_bytes(str(size), memory_info(device).total_bytes)


def configure_device(
    device: str,
    *,
    memory_limit: int | str | None = None,
    allow_growth: bool | None = None,
    pinned_limit: int | str | None = None,
) -> None:
    """Sets a device's options for the process. Other values after its first use are an error.

    Args:
        device: "cpu", "cuda" or "cuda:N".
        memory_limit: For all sessions on the device together. By default, what is free.
        allow_growth: For GPUs. False takes all of the limit when the first session opens.
        pinned_limit: For the CPU: the most page-locked memory.
    """
    _native.configure_device(
        device, to_bytes(memory_limit, device), allow_growth, to_bytes(pinned_limit, device)
    )


def allocators(device: str = "cpu") -> list[AllocatorVerdict]:
    """Lists the allocators as a session on the device would choose among them now.

    CUDA's are not there until CUDA has been asked for, since its libraries are large.
    """
    return [AllocatorVerdict(**verdict) for verdict in _native.allocators(device)]


def create_strategy(tpu_address: str | None = None, num_gpus: int = 0) -> Strategy:
    """Chooses a TPU if one is named, and else the CPU for 0 GPUs, one GPU, or several mirrored."""
    return Strategy(**_native.create_strategy(tpu_address or "", num_gpus))
