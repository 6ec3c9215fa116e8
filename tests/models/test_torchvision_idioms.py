"""torchvision's idioms are recognised however they are exported, and give PyTorch's answers."""

import numpy as np
import pytest

from support.command import assert_same
from support.idioms import operators_run

torch = pytest.importorskip("torch", reason="PyTorch is in the slow tier's environment only")
torchvision = pytest.importorskip("torchvision")

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

each_export = pytest.mark.parametrize(
    ("opset", "folds"), [(11, True), (11, False), (13, True), (17, False), (20, True)]
)
BOXES = torch.tensor(
    [[1.5, 2, 10, 12], [3, 3, 48.2, 39], [-4, -6, 90, 70], [7, 7, 7, 7], [20, 9, 40, 30]]
)


class Function(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.function = forward

    def forward(self, *arguments):
        return self.function(*arguments)


def check(tare, function, inputs, operator, opset, folds):
    names = [f"x{index}" for index in range(len(inputs))]
    torch.onnx.export(
        Function(function).eval(),
        inputs,
        tare.folder / "model.onnx",
        input_names=names,
        dynamic_axes={name: list(range(x.ndim)) for name, x in zip(names, inputs, strict=True)},
        opset_version=opset,
        do_constant_folding=folds,
        dynamo=False,
    )
    np.savez(tare.folder / "inputs.npz", **dict(zip(names, inputs, strict=True)))
    operators = operators_run(tare, "model.onnx", "inputs.npz")
    assert_same(tare.outputs("model.onnx", "inputs.npz"), [function(*inputs)], atol=1e-5)
    assert operators.count(operator) == 1
    return operators


@each_export
@pytest.mark.parametrize("size", [None, (50, 60)], ids=["any size", "fixed size"])
def test_pasting_masks(each_device, opset, folds, size):
    def paste(masks, boxes, image):
        paste_masks = torchvision.models.detection.roi_heads.paste_masks_in_image
        return paste_masks(masks, boxes, size or image.shape) + image

    torch.manual_seed(0)
    inputs = (torch.rand(len(BOXES), 1, 14, 14), BOXES, torch.zeros(50, 60))
    assert "Pad" not in check(each_device, paste, inputs, "tare.PasteMasks", opset, folds)


@each_export
def test_picking_masks(each_device, opset, folds):
    def pick(logits, labels):
        return torchvision.models.detection.roi_heads.maskrcnn_inference(logits, [labels])[0]

    torch.manual_seed(0)
    inputs = (torch.randn(5, 3, 4, 4), torch.tensor([2, 0, 1, 1, 2]))
    assert "Range" not in check(each_device, pick, inputs, "tare.PickMasks", opset, folds)


@each_export
@pytest.mark.parametrize("images", [1, 2])
def test_roi_align_over_a_pyramid(each_device, opset, folds, images):
    pooler = torchvision.ops.MultiScaleRoIAlign(["0", "1", "2"], 3, 2, canonical_scale=32)

    def pool(*arguments):
        features = dict(zip("012", arguments, strict=False))
        return pooler(features, list(arguments[3:]), [(64, 96)] * images)

    torch.manual_seed(0)
    features = [torch.rand(images, 4, 64 // stride, 96 // stride) for stride in (4, 8, 16)]
    inputs = (*features, *[BOXES, BOXES[1:] / 2][:images])
    assert "NonZero" not in check(each_device, pool, inputs, "tare.PyramidRoiAlign", opset, folds)


@each_export
def test_a_whole_detector_leaves_no_node_whose_shape_data_decides(each_device, opset, folds):
    detection = torchvision.models.detection
    torch.manual_seed(0)
    levels = {"0": torch.nn.Conv2d(3, 8, 4, 4), "1": torch.nn.Conv2d(3, 8, 8, 8)}
    backbone = Function(lambda x: {name: level(x) for name, level in levels.items()})
    backbone.levels, backbone.out_channels = torch.nn.ModuleDict(levels), 8
    model = detection.FasterRCNN(
        backbone,
        num_classes=3,
        min_size=64,
        max_size=96,
        rpn_anchor_generator=detection.rpn.AnchorGenerator([[16], [32]], [[0.5, 1]] * 2),
        rpn_pre_nms_top_n_test=40,
        rpn_post_nms_top_n_test=20,
        box_roi_pool=torchvision.ops.MultiScaleRoIAlign(list(levels), 3, 2, canonical_scale=32),
        box_detections_per_img=9,
    )
    model.eval().requires_grad_(False)
    inputs = (torch.rand(3, 64, 96),)
    detect = Function(lambda image: model([image])[0]["boxes"])
    detect.model = model
    operators = check(each_device, detect, inputs, "tare.GridAnchors", opset, folds)
    fused = ["DecodeBoxes", "ClipBoxes", "SuppressBoxes", "TopOfEachLevel"]
    assert [operators.count(f"tare.{name}") for name in fused] == [2, 2, 2, 1]
    assert not {"NonZero", "NonMaxSuppression", "If"}.intersection(operators)
