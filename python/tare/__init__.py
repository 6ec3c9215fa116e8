"""Runs ONNX and Caffe2 models on a CPU or on CUDA, under a memory limit that holds.

`tare.backend`, `tare.ray` and `tare.testing` need optional packages, so import them by name.
"""

from tare import _native
from tare._allocators import AllocationRequest, Allocator, register_allocator, unregister_allocator
from tare._arrays import SupportsDLPack
from tare._cache import Cache
from tare._devices import (
    AllocatorVerdict,
    MemoryInfo,
    Strategy,
    allocators,
    configure_device,
    create_strategy,
    list_devices,
    memory_info,
)
from tare._errors import (
    CancelledError,
    DeviceError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from tare._plugins import load_plugin, unregister_plugin
from tare._session import MemoryPlan, MemoryUsage, MirroredSession, ModelMetadata, Port, Session

__version__: str = _native.version

__all__ = [
    "AllocationRequest",
    "Allocator",
    "AllocatorVerdict",
    "Cache",
    "CancelledError",
    "DeviceError",
    "Error",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "MemoryInfo",
    "MemoryPlan",
    "MemoryUsage",
    "MirroredSession",
    "ModelMetadata",
    "OutOfMemoryError",
    "Port",
    "Session",
    "Strategy",
    "SupportsDLPack",
    "UnsupportedError",
    "allocators",
    "configure_device",
    "create_strategy",
    "list_devices",
    "load_plugin",
    "memory_info",
    "register_allocator",
    "unregister_allocator",
    "unregister_plugin",
]

# Tracebacks and pickles then hold the public names, and the private modules are free to change.
for _name in __all__:
    globals()[_name].__module__ = __name__
