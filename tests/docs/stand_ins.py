"""The files that the examples in the docs take a reader to have."""

import numpy as np
import onnx
from PIL import Image

from support.cases import write_case
from support.command import ROOT
from support.graphs import parse

# One detection for each picture, whose score is the picture's mean.
DETECTOR = """g (float[n, 3, 224, 224] image) => (float[n, 4] boxes, float[n] scores)
    <int64[3] axes = {1, 2, 3}, int64[1] last = {1}, float[4] corners = {20, 40, 200, 300}> {
    scores = ReduceMean<keepdims = 0>(image, axes)
    column = Unsqueeze(scores, last)
    boxes = Mul(column, corners)
}"""


def furnish(folder, build):
    links = {"build": build, "export": ROOT / "models" / "detectron2" / "caffe2"}
    for name, target in (links | {name: ROOT / name for name in ("examples", "models")}).items():
        (folder / name).symlink_to(target)
    for name in ("model", "detector", "resnet50"):
        onnx.save(parse(DETECTOR), folder / f"{name}.onnx")
    for name in ("photo", "cat", "a", "b"):
        Image.new("RGB", (224, 224), (200, 150, 100)).save(folder / f"{name}.jpg")
    batch = np.full((8, 3, 224, 224), 0.5, np.float32)
    np.save(folder / "batch.npy", batch)
    answers = {"boxes": np.float32([[10, 20, 100, 150]]), "scores": np.float32([0.5])}
    write_case(folder / "cases" / "resnet18", parse(DETECTOR), {"image": batch[:1]}, answers)
