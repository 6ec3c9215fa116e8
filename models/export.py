"""Exports full-size models by name into models/exported/, each as a case with PyTorch's answers."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import hub_networks
import small_networks
import torchvision_networks
from networks import Network, export_network

NETWORKS: dict[str, Callable[[], Network]] = {
    "bert_base": hub_networks.bert_base,
    "deeplabv3": torchvision_networks.deeplabv3,
    "detr": hub_networks.detr,
    "distilgpt2": hub_networks.distilgpt2,
    "efficientnet": torchvision_networks.efficientnet,
    "mobilenet_v2": torchvision_networks.mobilenet_v2,
    "resnet50": hub_networks.resnet50,
    "tiny_bert": hub_networks.tiny_bert,
    "upscaler": small_networks.upscaler,
    "vit": hub_networks.vit,
    "whisper_tiny": hub_networks.whisper_tiny,
}
# The newer exporter cannot follow their data-dependent control flow.
DETECTORS: dict[str, Callable[[], Network]] = {
    "faster_rcnn": torchvision_networks.faster_rcnn,
    "keypoint_rcnn": torchvision_networks.keypoint_rcnn,
    "retinanet": torchvision_networks.retinanet,
    "ssd": torchvision_networks.ssd,
}
# These are for the benchmarks, where one exporter is enough.
TIMED: dict[str, Callable[[], Network]] = {
    "convnext": torchvision_networks.convnext,
    "denoiser": small_networks.denoiser,
    "densenet": torchvision_networks.densenet,
    "gru": small_networks.gru,
    "long_encoder": hub_networks.long_encoder,
    "lstm": small_networks.lstm,
    "mobilenet_v3": torchvision_networks.mobilenet_v3,
    "resnext": torchvision_networks.resnext,
    "segformer": hub_networks.segformer,
    "shufflenet": torchvision_networks.shufflenet,
    "smollm2": hub_networks.smollm2,
    "swin": torchvision_networks.swin,
    "trained_mobilenet_v2": hub_networks.trained_mobilenet_v2,
    "wav2vec2": hub_networks.wav2vec2,
}
EXPORTS: dict[str, Callable[[Path], str]] = {
    "mask_rcnn": torchvision_networks.export_full_size_mask_rcnn,
    "minilm": hub_networks.fetch_minilm,
    **{
        name: partial(export_network, build, dynamo=False)
        for name, build in (DETECTORS | TIMED).items()
    },
    **{
        name + suffix: partial(export_network, build, dynamo=dynamo)
        for name, build in NETWORKS.items()
        for suffix, dynamo in (("", False), ("_dynamo", True))
    },
}


def main() -> None:
    """Exports each named model that is not there yet."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(EXPORTS)}")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "exported")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in EXPORTS]:
        parser.error(f"no model is called {unknown[0]}; choose from {', '.join(EXPORTS)}")

    for name in arguments.names or EXPORTS:
        case: Path = arguments.output / name
        note = case / "weights.txt"  # Written last, so it also marks the case as whole.
        if not note.exists():
            case.mkdir(parents=True, exist_ok=True)
            torch.manual_seed(0)
            note.write_text(EXPORTS[name](case) + "\n")
        print(f"{name}: {note.read_text().strip()}", flush=True)


if __name__ == "__main__":
    main()
