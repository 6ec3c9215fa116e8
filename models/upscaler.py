"""A small upscaler, whose activations are many times as large as its weights."""

from itertools import pairwise

import torch
from torch import nn

from networks import PICTURE_AXES, SEEDED, Network, Tensors


def upscaler() -> Network:
    """Six 3 x 3 convolutions of 48 channels with PReLU between them, and a pixel shuffle by 4."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([3, *[48] * 6]):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        nn.init.kaiming_normal_(convolution.weight, 0.25)
        layers += [convolution, nn.PReLU(outputs)]
    model = nn.Sequential(*layers[:-1], nn.PixelShuffle(4))
    shapes = (1, 3, 256, 256), (2, 3, 40, 56)
    data_sets: list[Tensors] = [{"image": torch.rand(shape)} for shape in shapes]
    return Network(model, SEEDED, data_sets, {"image": PICTURE_AXES}, ["larger"])
