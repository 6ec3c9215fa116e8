"""Draws pictures of circles, squares and triangles, with the boxes and masks to learn from."""

import random
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image, ImageDraw

CLASS_NAMES = ("background", "circle", "square", "triangle")
Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Picture:
    """An RGB picture and torchvision's training target for it."""

    image: Image.Image
    target: dict[str, torch.Tensor]

    def tensor(self) -> torch.Tensor:
        """The pixels as floats in [0, 1], channels first."""
        return torch.from_numpy(np.array(self.image)).permute(2, 0, 1).contiguous() / 255


def _outline(label: int, box: Box, size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", size)
    pen = ImageDraw.Draw(mask)
    left, top, right, bottom = box[0], box[1], box[2] - 1, box[3] - 1
    if CLASS_NAMES[label] == "circle":
        pen.ellipse((left, top, right, bottom), fill=255)
    elif CLASS_NAMES[label] == "square":
        pen.rectangle((left, top, right, bottom), fill=255)
    else:
        pen.polygon([((left + right) / 2, top), (right, bottom), (left, bottom)], fill=255)
    return mask


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _place(rng: random.Random, width: int, height: int, count: int) -> list[Box]:
    """Up to `count` square boxes that do not overlap."""
    short = min(width, height)
    boxes: list[Box] = []
    for _ in range(20 * count):
        side = rng.randint(short // 6, short * 2 // 5)
        left, top = rng.randint(0, width - side), rng.randint(0, height - side)
        box = (left, top, left + side, top + side)
        if len(boxes) < count and not any(_overlap(box, other) for other in boxes):
            boxes.append(box)
    return boxes


def draw_picture(rng: random.Random, width: int, height: int, count: int) -> Picture:
    """Bright shapes on a dark ground."""
    image = Image.new("RGB", (width, height), tuple(rng.randint(0, 70) for _ in range(3)))
    boxes = _place(rng, width, height, count)
    labels = [rng.randrange(1, len(CLASS_NAMES)) for _ in boxes]
    masks = torch.zeros((len(boxes), height, width), dtype=torch.uint8)
    for index, (label, box) in enumerate(zip(labels, boxes, strict=True)):
        mask = _outline(label, box, image.size)
        image.paste(tuple(rng.randint(110, 255) for _ in range(3)), mask=mask)
        masks[index] = torch.from_numpy(np.array(mask)) // 255
    target = {
        "boxes": torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        "labels": torch.tensor(labels, dtype=torch.int64),
        "masks": masks,
    }
    return Picture(image, target)
