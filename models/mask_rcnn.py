"""Makes torchvision's Mask R-CNN, and exports one of any size with PyTorch's answers."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torchvision.models.detection import MaskRCNN, maskrcnn_resnet50_fpn
from torchvision.models.resnet import Bottleneck

from cases import write_data_set

OUTPUTS = ("boxes", "labels", "scores", "masks")

# Under a lower threshold, seeded weights would send every box of every class through suppression,
# which no trained model does.
full_size_mask_rcnn = partial(maskrcnn_resnet50_fpn, box_score_thresh=0.5)


def settle_batch_norms(module: nn.Module, batch: torch.Tensor) -> None:
    """Gives seeded weights the statistics of one batch, so that activations keep a sane size."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(batch)


def damp_residual_branches(model: nn.Module) -> None:
    """At full strength, seeded ones magnify rounding errors until no two runtimes agree."""
    for layer in model.modules():
        if isinstance(layer, Bottleneck):
            nn.init.constant_(layer.bn3.weight, 0.2)


def seeded_mask_rcnn(image: torch.Tensor) -> MaskRCNN:
    """A full-size model with random weights, which finds as many objects in `image` as it may."""
    model = full_size_mask_rcnn(weights=None, weights_backbone=None)
    damp_residual_branches(model)
    settle_batch_norms(model.backbone, model.eval().transform([image])[0].tensors)
    with torch.no_grad():
        for _ in range(16):
            if len(model.eval()([image])[0]["boxes"]) == model.roi_heads.detections_per_img:
                return model
            model.roi_heads.box_predictor.cls_score.weight *= 1.5
    raise SystemExit("the seeded Mask R-CNN finds too few objects")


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
