"""Trains the bundled Mask R-CNN on drawn shapes, and rewrites models/shapes with its export."""

import argparse
import random
from collections import OrderedDict
from pathlib import Path

import onnx
import torch
from torch import nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.resnet import BasicBlock

from drawn_shapes import CLASS_NAMES, draw_picture
from mask_rcnn import export_mask_rcnn

STAGE_CHANNELS = (16, 24, 32, 48)
FPN_CHANNELS = 24
SIDE = 128
# Width, height and number of shapes: square, wide, empty, odd, and small enough to be enlarged.
RECORDED_PICTURES = ((128, 128, 3), (192, 128, 4), (96, 96, 0), (101, 157, 3), (72, 64, 1))


def _stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    shortcut = nn.Sequential(
        nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
    )
    block: nn.Module = BasicBlock(inputs, outputs, stride, downsample=shortcut)
    return block


def build_model() -> MaskRCNN:
    """Torchvision's Mask R-CNN with every part narrowed, so its export has the same operators."""
    channels = STAGE_CHANNELS[0]
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv=nn.Conv2d(3, channels, 7, 2, 3, bias=False),
        norm=nn.BatchNorm2d(channels),
        relu=nn.ReLU(),
        pool=nn.MaxPool2d(3, 2, 1),
    )
    for index, outputs in enumerate(STAGE_CHANNELS):
        layers[f"layer{index + 1}"] = _stage(channels, outputs, 2 if index else 1)
        channels = outputs
    levels = {f"layer{index + 1}": str(index) for index in range(len(STAGE_CHANNELS))}
    return MaskRCNN(
        BackboneWithFPN(nn.Sequential(layers), levels, list(STAGE_CHANNELS), FPN_CHANNELS),
        min_size=SIDE,
        max_size=2 * SIDE,
        rpn_anchor_generator=AnchorGenerator(
            ((16,), (28,), (44,), (64,), (96,)), ((0.5, 1.0, 2.0),) * 5
        ),
        rpn_pre_nms_top_n_train=200,
        rpn_post_nms_top_n_train=100,
        rpn_pre_nms_top_n_test=100,
        rpn_post_nms_top_n_test=50,
        box_head=TwoMLPHead(FPN_CHANNELS * 7 * 7, 64),
        box_predictor=FastRCNNPredictor(64, len(CLASS_NAMES)),
        box_batch_size_per_image=32,
        box_score_thresh=0.5,
        box_nms_thresh=0.3,
        mask_head=MaskRCNNHeads(FPN_CHANNELS, (FPN_CHANNELS,) * 2, 1),
        mask_predictor=MaskRCNNPredictor(FPN_CHANNELS, FPN_CHANNELS, len(CLASS_NAMES)),
    )


def train(model: MaskRCNN, steps: int) -> None:
    """AdamW over one learning-rate cycle, on four new pictures a step."""
    rng = random.Random(0)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    model.train()
    for step in range(steps):
        batch = [draw_picture(rng, SIDE, SIDE, rng.randint(1, 4)) for _ in range(4)]
        losses = model([item.tensor() for item in batch], [item.target for item in batch])
        loss = torch.stack(list(losses.values())).sum()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


def main() -> None:
    """Trains, exports and records."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "shapes")
    arguments = parser.parse_args()
    case: Path = arguments.output

    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = build_model()
    train(model, arguments.steps)

    rng = random.Random(1)
    export_mask_rcnn(model, [draw_picture(rng, *size).tensor() for size in RECORDED_PICTURES], case)
    exported = onnx.load(case / "model.onnx")
    onnx.helper.set_model_props(exported, {"class_names": ",".join(CLASS_NAMES)})
    onnx.save(exported, case / "model.onnx")
    draw_picture(rng, 480, 320, 6).image.save(case / "picture.png")


if __name__ == "__main__":
    main()
