"""Exports full-size models with seeded weights, side by side, on a machine with no network.

Each case also holds its PyTorch module, as module.pt, so that a benchmark can run the two.
"""

import argparse
import importlib.util
import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torchvision
from torch import nn

from cases import OutputTuple, write_data_set
from mask_rcnn import export_mask_rcnn, seeded_mask_rcnn, settle_batch_norms


def _export(module: nn.Module, name: str, batches: list[torch.Tensor], case: Path) -> None:
    for index, batch in enumerate(batches):
        with torch.no_grad():
            write_data_set(case, index, {name: batch}, {"output": module(batch)[0]})
    torch.onnx.export(
        module,
        (batches[0],),
        str(case / "model.onnx"),
        input_names=[name],
        output_names=["output"],
        dynamic_axes={name: {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


def _classifier(build: Callable[[], nn.Module], case: Path) -> nn.Module:
    model = build()
    for layer in model.modules():
        if isinstance(layer, torchvision.models.resnet.Bottleneck):
            nn.init.constant_(layer.bn3.weight, 0.2)  # For the reason in seeded_mask_rcnn.
    settle_batch_norms(model, torch.rand(4, 3, 224, 224))
    module = OutputTuple(model).eval()
    _export(module, "image", [torch.rand(batch, 3, 224, 224) for batch in (1, 32)], case)
    return module


def _bert_base(case: Path) -> nn.Module:
    import transformers  # noqa: PLC0415

    model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    module = OutputTuple(model).eval()
    _export(module, "input_ids", [torch.randint(20000, (batch, 128)) for batch in (1, 32)], case)
    return module


def _mask_rcnn(case: Path) -> nn.Module:
    image = torch.rand(3, 480, 640)
    model = seeded_mask_rcnn(image)
    export_mask_rcnn(model, [image], case)
    return OutputTuple(model, takes_list=True).eval()


CASES: dict[str, Callable[[Path], nn.Module]] = {
    "mask_rcnn": _mask_rcnn,
    "resnet50": partial(_classifier, torchvision.models.resnet50),
    "mobilenet_v2": partial(_classifier, torchvision.models.mobilenet_v2),
    **({"bert_base": _bert_base} if importlib.util.find_spec("transformers") else {}),
}


def _make(case: Path) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(max(1, torch.get_num_threads() // len(CASES)))
    torch.save(CASES[case.name](case), case / "module.pt")


def main() -> None:
    """Writes every case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with multiprocessing.get_context("fork").Pool(len(CASES)) as pool:
        pool.map(_make, [folder / name for name in CASES])


if __name__ == "__main__":
    main()
