"""Puts this package in the place of `onnxruntime`."""

import importlib
import importlib.machinery
import sys
import warnings

_NAME = "onnxruntime"
_SUBMODULES = (
    "capi",
    "capi._pybind_state",
    "capi.onnxruntime_inference_collection",
    "capi.onnxruntime_pybind11_state",
)


def install() -> None:
    """Makes `import onnxruntime` give this module, for the rest of the process.

    Call it before importing the code that uses ONNX Runtime. If that package is installed, its
    tools, such as `onnxruntime.quantization`, can still be imported.
    """
    layer = sys.modules[__package__]
    loaded = sys.modules.get(_NAME)
    if loaded is layer:
        return
    if loaded is not None:
        warnings.warn(
            "onnxruntime is imported already, and the modules that have imported it will go on "
            "using it; call install() before them",
            RuntimeWarning,
            stacklevel=2,
        )
    if (real := importlib.machinery.PathFinder.find_spec(_NAME)) is not None:
        layer.__path__.extend(real.submodule_search_locations or ())
    for name in _SUBMODULES:
        sys.modules[f"{_NAME}.{name}"] = importlib.import_module(f"{__package__}.{name}")
    sys.modules[_NAME] = layer
