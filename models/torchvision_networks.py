"""torchvision's models. Seeded weights stand in where the pretrained ones cannot be downloaded."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torchvision import models
from torchvision.models import detection

from cases import OutputTuple
from mask_rcnn import (
    damp_residual_branches,
    export_mask_rcnn,
    full_size_mask_rcnn,
    seeded_mask_rcnn,
    settle_batch_norms,
)
from networks import PICTURE_AXES, SEEDED, Network, Tensors, picture, picture_data_sets

PRETRAINED = "torchvision's weights"


def _load(build: Callable[..., nn.Module], **unweighted: None) -> tuple[nn.Module, str]:
    try:
        return build(weights="DEFAULT"), PRETRAINED
    except OSError:
        return build(weights=None, **unweighted), SEEDED


def _classifier(build: Callable[..., nn.Module]) -> Network:
    data_sets = picture_data_sets()
    model, weights = _load(build)
    if weights == SEEDED:
        settle_batch_norms(model, data_sets[1]["image"])
    return Network(model, weights, data_sets, {"image": {0: "batch"}}, ["logits"])


mobilenet_v2 = partial(_classifier, models.mobilenet_v2)
mobilenet_v3 = partial(_classifier, models.mobilenet_v3_large)
efficientnet = partial(_classifier, models.efficientnet_b0)
convnext = partial(_classifier, models.convnext_tiny)
densenet = partial(_classifier, models.densenet121)
resnext = partial(_classifier, models.resnext50_32x4d)
shufflenet = partial(_classifier, models.shufflenet_v2_x1_0)
swin = partial(_classifier, models.swin_t)


def deeplabv3() -> Network:
    """On ResNet-50, whose last stages it dilates."""
    data_sets = [picture_data_sets(320, 216)[0], picture_data_sets(128, 96)[1]]
    model, weights = _load(models.segmentation.deeplabv3_resnet50, weights_backbone=None)
    model.aux_classifier = None
    if weights == SEEDED:
        damp_residual_branches(model)
        settle_batch_norms(model, data_sets[1]["image"])
    return Network(OutputTuple(model), weights, data_sets, {"image": PICTURE_AXES}, ["classes"])


def _detector(build: Callable[..., nn.Module], scorer: str, **options: object) -> Network:
    """`scorer` names the layers that give the scores."""
    image = picture(451, 300)
    model, weights = _load(partial(build, **options), weights_backbone=None)
    if weights == SEEDED:
        damp_residual_branches(model)
        settle_batch_norms(model.backbone, model.eval().transform([image])[0].tensors)
        _sharpen_scores(model.eval(), model.get_submodule(scorer), image)
    with torch.no_grad():
        outputs = list(model.eval()([image])[0])
    data_sets: list[Tensors] = [{"image": picture(320, 256).flip(2)}, {"image": image}]
    axes = {"image": {1: "height", 2: "width"}}
    return Network(OutputTuple(model, takes_list=True), weights, data_sets, axes, outputs)


def _sharpen_scores(model: nn.Module, scorer: nn.Module, image: torch.Tensor) -> None:
    """Seeded weights give all classes nearly one score; this spreads them until some stand out."""
    with torch.no_grad():
        for _ in range(40):
            if len(model([image])[0]["boxes"]) >= 5:
                return
            for name, parameter in scorer.named_parameters():
                parameter.mul_(1.3 if name.endswith("weight") else 1)
    raise SystemExit("the seeded detector finds too few objects")


_R_CNN = {"min_size": 320, "rpn_post_nms_top_n_test": 200, "box_score_thresh": 0.7}
_BOX_SCORER = "roi_heads.box_predictor.cls_score"
faster_rcnn = partial(_detector, detection.fasterrcnn_resnet50_fpn, _BOX_SCORER, **_R_CNN)
keypoint_rcnn = partial(
    _detector, detection.keypointrcnn_resnet50_fpn, _BOX_SCORER, box_detections_per_img=10, **_R_CNN
)
retinanet = partial(
    _detector,
    detection.retinanet_resnet50_fpn,
    "head.classification_head.cls_logits",
    min_size=320,
    score_thresh=0.5,
)
ssd = partial(_detector, detection.ssd300_vgg16, "head.classification_head", score_thresh=0.9)


def export_full_size_mask_rcnn(case: Path) -> str:
    """On a picture of 640 by 480, which the model enlarges."""
    image = picture(640, 480)
    try:
        model, weights = full_size_mask_rcnn(weights="DEFAULT"), PRETRAINED
    except OSError:
        model, weights = seeded_mask_rcnn(image), SEEDED
    export_mask_rcnn(model, [image], case)
    return weights
