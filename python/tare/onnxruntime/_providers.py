"""Turns a list of execution providers into one of tare's devices, and its options."""

import ctypes
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import tare
from tare._session import Options
from tare.onnxruntime import _errors

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]]

# They tune ONNX Runtime's arena, its choice of kernels and its streams. A caller's stream needs no
# more, since a run waits for the whole GPU before it reads arrays there, and ends with its work.
_HARMLESS_FOR_CUDA = {
    "arena_extend_strategy",
    "cudnn_conv1d_pad_to_nc1d",
    "cudnn_conv_algo_search",
    "cudnn_conv_use_max_workspace",
    "do_copy_in_default_stream",
    "enable_cuda_graph",
    "enable_skip_layer_norm_strict_mode",
    "fuse_conv_bias",
    "has_user_compute_stream",
    "prefer_nhwc",
    "sdpa_kernel",
    "tunable_op_enable",
    "tunable_op_max_tuning_duration_ms",
    "tunable_op_tuning_enable",
    "use_ep_level_unified_stream",
    "user_compute_stream",
}
# ONNX Runtime's way to say that there is no limit is the largest number.
_NO_LIMIT = (1 << 63) - 1


def _has_gpu() -> bool:
    # Most programs ask, and the back end's libraries are too large to load in vain.
    if not os.environ.get("TARE_CUDA_BACKEND"):
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            return False
    return len(tare.list_devices()) > 1


def get_all_providers() -> list[str]:
    """Names those that tare can stand for."""
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    """Names the CPU's, after CUDA's if a GPU answers."""
    return [CUDA, CPU] if _has_gpu() else [CPU]


def get_device() -> str:
    """Gives "GPU" if one answers, and else "CPU"."""
    return "GPU" if _has_gpu() else "CPU"


def choose(
    providers: Providers | None, provider_options: ProviderOptions | None
) -> dict[str, dict[str, str]]:
    """Gives the providers that serve, with their options. The first decides the device."""
    if providers is None:
        providers, provider_options = [], None
    entries: Providers = [providers] if isinstance(providers, str) else providers
    if provider_options is not None:
        if len(provider_options) != len(entries) or not all(isinstance(e, str) for e in entries):
            raise ValueError("provider_options needs one dictionary for each name in providers")
        entries = list(zip(map(str, entries), provider_options, strict=True))
    chosen: dict[str, dict[str, str]] = {}
    for entry in entries:
        name, options = (entry, {}) if isinstance(entry, str) else entry
        if name == CPU or (name == CUDA and _has_gpu()):
            chosen.setdefault(name, {str(key): str(value) for key, value in options.items()})
        else:
            available = ", ".join(get_available_providers())
            warnings.warn(f"{name} is not available; tare has {available}", stacklevel=4)
    return chosen | {CPU: {}}


def device_and_keywords(chosen: Mapping[str, Mapping[str, str]]) -> tuple[str, Options]:
    """Gives the device and the keywords for `tare.Session`."""
    if next(iter(chosen)) == CPU:
        return "cpu", {}
    options = {key: value for key, value in chosen[CUDA].items() if key not in _HARMLESS_FOR_CUDA}
    try:
        index = int(options.pop("device_id", 0))
        limit = int(options.pop("gpu_mem_limit", _NO_LIMIT))
    except ValueError as error:
        raise _errors.InvalidArgument(
            f"an option of {CUDA} is not a whole number: {error}"
        ) from None
    keywords: Options = {
        "memory_limit": limit if limit < _NO_LIMIT else None,
        "allow_tf32": options.pop("use_tf32", "0") in ("1", "True", "true"),
    }
    if options:
        raise _errors.NotImplemented(f"tare does not support {CUDA}'s {', '.join(options)}")
    return f"cuda:{index}", keywords
