"""Exports a torchvision Mask R-CNN, of any size, with PyTorch's answers."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torchvision.models.detection import MaskRCNN

from cases import write_data_set

OUTPUTS = ("boxes", "labels", "scores", "masks")


def export_mask_rcnn(model: MaskRCNN, images: Sequence[torch.Tensor], case: Path) -> None:
    """Traces `model` on the first image, which must hold a detection, and records every image."""
    model.eval()
    for index, image in enumerate(images):
        with torch.no_grad():
            answer = model([image])[0]
        write_data_set(case, index, {"image": image}, {name: answer[name] for name in OUTPUTS})
        print(f"picture {index}, {tuple(image.shape)}: {len(answer['boxes'])} detections")
    dynamic_axes = {name: {0: "detections"} for name in OUTPUTS}
    dynamic_axes["masks"] |= {2: "height", 3: "width"}
    dynamic_axes["image"] = {1: "height", 2: "width"}
    torch.onnx.export(
        model,
        ([images[0]],),
        str(case / "model.onnx"),
        input_names=["image"],
        output_names=list(OUTPUTS),
        dynamic_axes=dynamic_axes,
        opset_version=17,
        dynamo=False,  # The newer exporter cannot follow the model's data-dependent control flow.
    )
