"""Exports a module with either of PyTorch's exporters, as a case with PyTorch's answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import skimage.data
import torch
from PIL import Image
from torch import nn
from torchvision.transforms import functional

from cases import write_data_set

SEEDED = "seeded weights (the pretrained ones could not be downloaded)"
PICTURE_AXES = {0: "batch", 2: "height", 3: "width"}
Tensors = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Network:
    """A module that gives a tensor or a tuple, and the names of each input's free axes."""

    module: nn.Module
    weights: str
    data_sets: list[Tensors]
    free_axes: Mapping[str, dict[int, str]]
    outputs: Sequence[str]


def photograph() -> Image.Image:
    """Chelsea the cat, by Stefan van der Walt (CC0), from scikit-image."""
    return Image.fromarray(skimage.data.chelsea())


def picture(width: int, height: int) -> torch.Tensor:
    """The photograph at that size, in [0, 1]."""
    tensor: torch.Tensor = functional.to_tensor(
        photograph().resize((width, height), Image.Resampling.BILINEAR)
    )
    return tensor


def picture_data_sets(width: int = 224, height: int = 224) -> list[Tensors]:
    """The photograph with ImageNet's normalisation: alone, and mirrored in a batch of three."""
    mean, deviation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    image = functional.normalize(picture(width, height), mean, deviation)[None]
    batch = torch.cat([image.flip(3), torch.randn(2, 3, height, width)])
    return [{"image": image}, {"image": batch}]


def export_network(build: Callable[[], Network], case: Path, *, dynamo: bool) -> str:
    """Writes the case, and says where its weights came from."""
    network = build()
    module = network.module.eval()
    for index, inputs in enumerate(network.data_sets):
        with torch.no_grad():
            answer = module(*inputs.values())
        answers = answer if isinstance(answer, tuple) else (answer,)
        write_data_set(case, index, inputs, dict(zip(network.outputs, answers, strict=True)))
    # The last set has no free axis of size 1, which an exporter would take for fixed.
    example = network.data_sets[-1]
    export = partial(
        torch.onnx.export,
        module,
        tuple(example.values()),
        str(case / "model.onnx"),
        input_names=list(example),
        output_names=list(network.outputs),
    )
    if dynamo:
        shapes = torch.export.ShapesCollection()
        for name, axes in network.free_axes.items():
            shapes[example[name]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        export(dynamo=True, dynamic_shapes=shapes.dynamic_shapes(module, tuple(example.values())))
    else:
        export(dynamo=False, opset_version=17, dynamic_axes=network.free_axes)
    return network.weights
