"""Assertions for your tests: that an export gives PyTorch's answers, and an allocator is sound."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tare
from tare import _native
from tare._command import PROGRAM
from tare._plugins import loaded_plugins

if TYPE_CHECKING:
    import torch

    from tare._export import TappedCall

__all__ = ["check_allocator", "check_export"]

_ERROR_BY_STATUS = {2: tare.InvalidArgumentError, 3: tare.OutOfMemoryError, 4: tare.DeviceError}


def check_allocator(name: str, device: str = "cpu") -> None:
    """Holds a registered allocator to the rules of `tare allocators --check`, in this process.

    Raises:
        AssertionError: With each rule that it breaks, and how.
    """
    __tracebackhide__ = True  # For pytest.
    if breaches := _native.breaches_by(name, device):
        lines = (f"\n  {rule}: {how}" for rule, how in breaches.items())
        raise AssertionError(f"the allocator {name!r} breaks these rules:{''.join(lines)}")


def check_export(
    model: "torch.nn.Module",
    inputs: Any,
    *,
    device: str = "cpu",
    precision: str = "float32",
    rtol: float | None = None,
    atol: float | None = None,
    save: str | os.PathLike[str] | None = None,
    **export_options: Any,
) -> None:
    """Exports a module in eval mode, runs it in PyTorch and in tare, and asserts that they agree.

    Args:
        model: It is left in the mode that it was in.
        inputs: A tuple of arguments, a mapping of keyword arguments, a tuple that ends in such a
            mapping, or the one argument. The tensors in them, at any depth, become the inputs of
            the export.
        device: Where tare runs it.
        precision: "float16" or "bfloat16" runs it in mixed precision, with that type's tolerances.
        rtol: By default, that of `tare verify`.
        atol: Likewise.
        save: A new folder to keep the case in, whether it passes or not.
        export_options: For `torch.onnx.export`, such as `dynamo` or `dynamic_shapes`. Names
            have an entry for each tensor.

    Raises:
        AssertionError: With the message of `tare verify`, and the first module that differs.
        tare.Error: If the export could not be run at all.
    """
    __tracebackhide__ = True  # For pytest.
    try:
        from tare import _export  # noqa: PLC0415
    except ModuleNotFoundError as error:
        error.add_note("check_export needs `pip install 'tare-runtime[torch]'`")
        raise

    tare.memory_info(device)  # A missing device should not take an export to find.
    keywords = export_options.pop("kwargs", None) or {}
    tolerances = {"rtol": rtol, "atol": atol}
    settings = [f"{key} = {float(x)}" for key, x in tolerances.items() if x is not None]
    if precision != "float32":
        settings.append(f"precision = {json.dumps(precision)}")
    place = None if save is None else _vacant(Path(save).resolve())
    # Beside its place, so that the case appears there whole or not at all.
    scratch = tempfile.TemporaryDirectory(prefix=".tare-", dir=place.parent if place else None)
    with scratch as folder, _export.in_eval_mode(model):
        case = Path(folder) / "case"
        outputs = _export.Call(model, inputs, keywords).write_case(case, export_options)
        _write_settings(case, settings)
        result = _verify(case.rename(place) if place else case, device)
        if result["passed"]:
            return
        try:
            tapped = _export.TappedCall(model, inputs, keywords)
            options = _without_outputs(export_options, outputs)
            blame = _first_difference(tapped, Path(folder), device, settings, options)
        except Exception as error:  # Whatever stops the search, the mismatch is the news.
            blame = f"the search for the module stopped: {error}"
    saved = f"\nthe case is saved in {place}" if place else ""
    raise AssertionError(f"the export differs from PyTorch\n{result['message']}\n{blame}{saved}")


def _vacant(place: Path) -> Path:
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise tare.InvalidArgumentError(f"cannot save the case: {place} exists already")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _write_settings(case: Path, settings: list[str]) -> None:
    if settings:
        (case / "tare.toml").write_text("\n".join(["version = 1", *settings, ""]))


def _verify(case: Path, device: str, *flags: str) -> Any:
    """Gives the command's report on the one data set."""
    command = [str(PROGRAM), "verify", str(case), "--json", f"--device={device}", *flags]
    command += [f"--plugin={library}" for library in loaded_plugins()]
    ended = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if ended.returncode not in (0, 1):
        kind = _ERROR_BY_STATUS.get(ended.returncode, tare.InternalError)
        message = ended.stderr.partition("error: ")[2].strip()
        raise kind(message or f"tare verify ended with {ended.returncode}: {ended.stderr}")
    return json.loads(ended.stdout)["cases"][0]


def _without_outputs(export_options: dict[str, Any], outputs: list[str]) -> dict[str, Any]:
    """For an export that has other outputs."""
    axes = export_options.get("dynamic_axes") or {}
    kept = {name: free for name, free in axes.items() if name not in outputs}
    return export_options | {"dynamic_axes": kept or None}


def _first_difference(
    tapped: "TappedCall",
    folder: Path,
    device: str,
    settings: list[str],
    export_options: dict[str, Any],
) -> str:
    names = [f"module_{index}" for index in range(len(tapped.answers))]
    case = folder / "modules"
    tapped.write_case(case, export_options | {"output_names": names})
    _write_settings(case, settings)
    outputs = {out["name"]: out for out in _verify(case, device, "--exact-order")["outputs"]}
    before = ""
    for name, module in zip(names, tapped.answers, strict=True):
        if not outputs[name]["passed"]:
            return f"first module that differs: {module}\n  {outputs[name]['message']}{before}"
        before = f"\n  the last that agrees: {module}"
    return "no module differs when the output of each is kept, so the fault lies in merging them"
