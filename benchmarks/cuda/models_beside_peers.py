"""Times models on a GPU in tare, in each precision, and in the peers that are installed.

Every time is the median for one whole request, from pinned host inputs to host outputs. The cases
come from seeded_cases.py.
"""

import argparse
import importlib.util
import json
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

RUNS = 30
MEBIBYTE = 1 << 20
NOT_AVAILABLE = "not available"
FLAGS_BY_MODE = {"float32": [], "TF32": ["--tf32"], "float16": ["--precision=float16"]}


def is_installed(package: str) -> bool:
    """Says so without importing it."""
    return importlib.util.find_spec(package) is not None


def median_milliseconds(run: Callable[[], object]) -> float:
    """After a few runs that let the peer choose its kernels."""
    return 1000 * statistics.median(timeit.repeat(run, number=1, repeat=RUNS + 3)[3:])


def input_files(data_set: Path) -> list[Path]:
    """In the model's order."""
    return sorted(data_set.glob("input_*.pb"))


def in_pytorch(data_set: Path, mode: str, *, compiled: bool) -> tuple[float, int] | None:
    """The time, and the peak of a warm run's tensors, with cuDNN's best kernels.

    It is compiled in the mode that uses CUDA graphs, or else eager. In float16 the whole module is
    halved, which is faster than autocast and rounds more than tare does.
    """
    module_file = data_set.parent / "module.pt"
    if not module_file.exists():
        return None
    import onnx  # noqa: PLC0415
    import torch  # noqa: PLC0415

    if not torch.cuda.is_available():
        return None
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = mode == "TF32"
    torch.backends.cudnn.benchmark = True
    dtype = torch.float16 if mode == "float16" else torch.float32
    module = torch.load(module_file, weights_only=False).to("cuda", dtype)
    if compiled:
        torch.compiler.reset()
        module = torch.compile(module, mode="reduce-overhead", dynamic=False)
    arrays = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in input_files(data_set)]
    inputs = [torch.tensor(array).pin_memory() for array in arrays]

    def upload(tensor: torch.Tensor) -> torch.Tensor:
        there = tensor.cuda(non_blocking=True)
        return there.to(dtype) if there.is_floating_point() else there

    def run() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        with torch.inference_mode():
            outputs = module(*map(upload, inputs))
            for output in outputs:
                output.to("cpu", non_blocking=True)  # Which takes pinned memory.
        torch.cuda.synchronize()

    milliseconds = median_milliseconds(run)
    torch.cuda.reset_peak_memory_stats()
    run()
    return milliseconds, torch.cuda.max_memory_allocated()


def in_onnx_runtime(data_set: Path, mode: str) -> float | None:
    """None unless it is installed with its CUDA provider. For float16 it needs another file."""
    if mode == "float16" or not is_installed("onnxruntime") or not is_installed("onnx"):
        return None
    import onnx  # noqa: PLC0415
    import onnxruntime  # noqa: PLC0415

    provider = "CUDAExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        return None
    session = onnxruntime.InferenceSession(
        data_set.parent / "model.onnx", providers=[(provider, {"use_tf32": int(mode == "TF32")})]
    )
    if provider not in session.get_providers():
        return None
    tensors = map(onnx.load_tensor, input_files(data_set))
    inputs = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    return median_milliseconds(lambda: session.run(None, inputs))


def in_tare(tare: Path, data_set: Path, flags: list[str]) -> tuple[float, int]:
    """The time, and the peak of its tensors."""
    command = [tare, "bench", data_set.parent, *input_files(data_set), "--device", "cuda", "--json"]
    figures = json.loads(subprocess.check_output([*map(str, command), f"--runs={RUNS}", *flags]))
    if figures["median_ms"] is None:
        raise SystemExit("the device is simulated, so there are no times")
    if figures["graph_failure"]:
        print(f"{data_set}: a graph failed: {figures['graph_failure']}", file=sys.stderr)
    return figures["median_ms"], figures["memory"]["peak_bytes"]


def compiled_time(data_set: Path, mode: str) -> float | None:
    """None also if PyTorch cannot compile the model."""
    try:
        figures = in_pytorch(data_set, mode, compiled=True)
    except RuntimeError as error:
        print(f"{data_set}: torch.compile failed: {error}", file=sys.stderr)
        return None
    return figures[0] if figures else None


def table_row(tare: Path, data_set: Path, mode: str) -> list[str]:
    """Each peer's cell has its figure, and that over tare's."""
    flags = FLAGS_BY_MODE[mode]
    time, peak = in_tare(tare, data_set, flags)
    eager = in_pytorch(data_set, mode, compiled=False)
    other_times = [
        in_tare(tare, data_set, [*flags, "--no-graphs"])[0],
        in_tare(tare, data_set, [*flags, "--engine=cudnn"])[0],
        eager[0] if eager else None,
        compiled_time(data_set, mode),
        in_onnx_runtime(data_set, mode),
    ]
    return [
        f"{data_set.parent.name}, set {data_set.name.rpartition('_')[2]}, {mode}",
        f"{time:.2f}",
        *(f"{other:.2f} ({other / time:.2f})" if other else NOT_AVAILABLE for other in other_times),
        f"{peak / MEBIBYTE:.0f}",
        f"{eager[1] / MEBIBYTE:.0f} ({eager[1] / peak:.2f})" if eager else NOT_AVAILABLE,
    ]


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tare", type=Path, help="the tare command")
    parser.add_argument("data_sets", nargs="+", type=Path, help="folders beside a model.onnx")
    options = parser.parse_args()
    times = ["tare", "no graphs", "with cuDNN", "PyTorch", "torch.compile", "ONNX Runtime"]
    columns = [*(f"{name}, ms" for name in times), "tare, MiB", "PyTorch, MiB"]
    print("| model |", " | ".join(columns), "|")
    print("| --- |" + " ---: |" * len(columns))
    for mode in FLAGS_BY_MODE:
        for data_set in options.data_sets:
            print("|", " | ".join(table_row(options.tare, data_set, mode)), "|", flush=True)


if __name__ == "__main__":
    main()
