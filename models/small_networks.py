"""Networks that are short enough to write out, with seeded weights."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from networks import PICTURE_AXES, Network, Tensors

WEIGHTS = "seeded weights"


def upscaler() -> Network:
    """Six 3 x 3 convolutions of 48 channels with PReLU between them, and a pixel shuffle by 4.

    Its activations are many times as large as its weights.
    """
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([3, *[48] * 6]):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        nn.init.kaiming_normal_(convolution.weight, 0.25)
        layers += [convolution, nn.PReLU(outputs)]
    model = nn.Sequential(*layers[:-1], nn.PixelShuffle(4))
    shapes = (1, 3, 256, 256), (2, 3, 40, 56)
    data_sets: list[Tensors] = [{"image": torch.rand(shape)} for shape in shapes]
    return Network(model, WEIGHTS, data_sets, {"image": PICTURE_AXES}, ["larger"])


class _Sequences(nn.Module):
    """Leaves out a recurrent module's last state."""

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        sequences: torch.Tensor = self.layers(frames)[0]
        return sequences


def _recurrent(layers: nn.Module) -> Network:
    data_sets: list[Tensors] = [{"frames": torch.randn(1, steps, 128)} for steps in (200, 31)]
    return Network(_Sequences(layers), WEIGHTS, data_sets, {"frames": {1: "steps"}}, ["states"])


def lstm() -> Network:
    """Two layers of 256 units, in both directions, over 200 steps."""
    return _recurrent(nn.LSTM(128, 256, 2, batch_first=True, bidirectional=True))


def gru() -> Network:
    """Three layers of 192 units, forwards, over 200 steps."""
    return _recurrent(nn.GRU(128, 192, 3, batch_first=True))


class _ResidualBlock(nn.Module):
    """Twice a group norm, SiLU and a 3 x 3 convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for channels in (inputs, outputs):
            norm = nn.GroupNorm(32, channels)
            nn.init.uniform_(norm.weight, 0.5, 1.5)
            nn.init.normal_(norm.bias, 0, 0.2)
            self.body.extend([norm, nn.SiLU(), nn.Conv2d(channels, outputs, 3, padding=1)])
        self.skip = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.skip(x) + self.body(x)
        return result


class _PixelAttention(nn.Module):
    """Each pixel attends to all the others, in four heads."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, channels)
        self.projections = nn.ModuleList(nn.Linear(channels, channels) for _ in range(3))
        self.mix = nn.Linear(channels, channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        tokens = self.norm(x).flatten(2).transpose(1, 2)
        heads = [part(tokens).unflatten(2, (4, -1)).transpose(1, 2) for part in self.projections]
        mixed = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        result: torch.Tensor = self.mix(mixed.transpose(1, 2).flatten(2))
        return x + result.transpose(1, 2).reshape(x.shape)


class _Level(nn.Module):
    """One level of a U-Net, with all those below it."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        own, lower = widths[:2]
        self.before = _ResidualBlock(own, own)
        self.below = nn.Sequential(
            nn.Conv2d(own, lower, 3, stride=2, padding=1),
            _Level(widths[1:])
            if len(widths) > 2
            else nn.Sequential(_ResidualBlock(lower, lower), _PixelAttention(lower)),
            nn.Upsample(scale_factor=2),
        )
        self.after = _ResidualBlock(own + lower, own)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.before(x)
        result: torch.Tensor = self.after(torch.cat([x, self.below(x)], 1))
        return result


def denoiser() -> Network:
    """A U-Net like those of diffusion models, on latents of 64 by 64."""
    model = nn.Sequential(
        nn.Conv2d(4, 64, 3, padding=1), _Level([64, 128, 256]), nn.Conv2d(64, 4, 3, padding=1)
    )
    shapes = ((1, 4, 64, 64), (2, 4, 16, 24))
    data_sets: list[Tensors] = [{"latents": torch.randn(shape)} for shape in shapes]
    return Network(model, WEIGHTS, data_sets, {"latents": PICTURE_AXES}, ["noise"])
