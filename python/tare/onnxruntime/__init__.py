"""The part of ONNX Runtime's Python interface that programs use, run by tare.

Import it in that package's place, or call `install()` before the code that imports `onnxruntime`.
"""

from tare.onnxruntime import capi
from tare.onnxruntime._binding import IOBinding
from tare.onnxruntime._install import install
from tare.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from tare.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from tare.onnxruntime._session import InferenceSession, ModelMetadata, NodeArg, set_seed
from tare.onnxruntime._values import OrtValue

# The release of ONNX Runtime whose interface this follows. Programs choose their calls by it.
__version__ = "1.26.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]


def get_version_string() -> str:
    """Gives `__version__`."""
    return __version__


def _ignore(*_arguments: object, **_keywords: object) -> None:
    """Does nothing: tare has no levels of logging and no telemetry, and finds its own libraries."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _ignore
set_default_logger_severity = set_default_logger_verbosity = _ignore
