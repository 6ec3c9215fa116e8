"""Times models on a GPU in tare, and in PyTorch and ONNX Runtime where those are installed.

Every time is for one whole request, from host inputs to host outputs, in float32 without TF32.
The full-size models need PyTorch and torchvision, which make them with seeded weights.
"""

import argparse
import importlib.util
import json
import subprocess
import tempfile
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

RUNS = 10
Run = Callable[[], object]


@dataclass(frozen=True)
class Model:
    """An exported model with one input called "image", and its run in PyTorch if it has one."""

    name: str
    path: Path
    shape: tuple[int, ...]
    in_pytorch: Run | None = None


def is_installed(*packages: str) -> bool:
    """Says so without importing them."""
    return all(importlib.util.find_spec(package) for package in packages)


def export_models(folder: Path, device: str) -> Iterator[Model]:
    """Gives ResNet-50 at two batch sizes, and Mask R-CNN with 100 detections."""
    import torch  # noqa: PLC0415
    import torchvision  # noqa: PLC0415

    from mask_rcnn import export_mask_rcnn, seeded_mask_rcnn  # noqa: PLC0415

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    usable = device == "cpu" or torch.cuda.is_available()

    def running(request: Run) -> Run | None:
        return torch.no_grad()(request) if usable else None

    resnet, path = torchvision.models.resnet50().eval(), folder / "resnet50.onnx"
    options = {"input_names": ["image"], "dynamic_axes": {"image": {0: "batch"}}, "dynamo": False}
    torch.onnx.export(resnet, (torch.rand(1, 3, 224, 224),), str(path), **options)
    resnet.to(device if usable else "cpu")
    for batch in (1, 32):
        images = torch.rand(batch, 3, 224, 224)
        request = running(lambda: resnet(images.to(device)).cpu())  # noqa: B023 - used at once.
        yield Model(f"ResNet-50, batch {batch}", path, tuple(images.shape), request)

    image = torch.rand(3, 480, 640)
    detector = seeded_mask_rcnn(image)
    export_mask_rcnn(detector, [image], folder)
    detector.to(device if usable else "cpu")
    request = running(lambda: [found.cpu() for found in detector([image.to(device)])[0].values()])
    yield Model("Mask R-CNN R50-FPN", folder / "model.onnx", tuple(image.shape), request)


def in_onnx_runtime(model: Model, device: str) -> Run | None:
    """None unless it is installed with a provider for the device."""
    if not is_installed("onnxruntime"):
        return None
    import numpy as np  # noqa: PLC0415
    import onnxruntime  # noqa: PLC0415

    provider = f"{device.upper()}ExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        return None
    settings = {"use_tf32": 0} if device == "cuda" else {}
    session = onnxruntime.InferenceSession(model.path, providers=[(provider, settings)])
    inputs = {"image": np.random.default_rng(0).random(model.shape, np.float32)}
    return (lambda: session.run(None, inputs)) if provider in session.get_providers() else None


def table_row(model: Model, tare: Path, device: str) -> str:
    """Each peer's cell has its time, and that time over tare's."""
    shape = "image=" + "x".join(map(str, model.shape))
    command = [tare, "bench", model.path, "--shape", shape, "--device", device, "--json"]
    ours = json.loads(subprocess.check_output([*map(str, command), f"--runs={RUNS}"]))["min_ms"]
    if ours is None:
        return f"| {model.name} | simulated | | |"
    cells = [model.name, f"{ours:.2f}"]
    for run in (model.in_pytorch, in_onnx_runtime(model, device)):
        theirs = run and 1000 * min(timeit.repeat(run, number=1, repeat=RUNS + 1))
        cells.append(f"{theirs:.2f} ({theirs / ours:.2f})" if theirs else "not available")
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="the folder with bin/ and models/")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--bundled-only", action="store_true")
    options = parser.parse_args()
    tare = options.bundle / "bin" / "tare"
    bundled = Model(
        "the bundled Mask R-CNN", options.bundle / "models/shapes/model.onnx", (3, 320, 480)
    )

    rows = []
    if is_installed("torch", "torchvision", "onnx") and not options.bundled_only:
        with tempfile.TemporaryDirectory() as folder:
            models = export_models(Path(folder), options.device)
            rows = [table_row(model, tare, options.device) for model in models]
    rows.append(table_row(bundled, tare, options.device))
    print("\n| model | tare, ms | PyTorch, ms (ratio) | ONNX Runtime, ms (ratio) |")
    print("| --- | ---: | ---: | ---: |", *rows, sep="\n")


if __name__ == "__main__":
    main()
