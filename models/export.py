"""Exports full-size models by name into models/exported/, each as a case with PyTorch's answers."""

import argparse
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import huggingface_hub
import skimage.data
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn
from torchvision.transforms import functional

from cases import write_data_set
from mask_rcnn import export_mask_rcnn, full_size_mask_rcnn, seeded_mask_rcnn, settle_batch_norms

SEEDED = "seeded weights (the pretrained ones could not be downloaded)"
SENTENCES = ("Tare is the weight of the empty container.", "We want ours near zero.")
PICTURE_AXES = {0: "batch", 2: "height", 3: "width"}
Tensors = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Network:
    """A module with one output, its data sets, and the names of its inputs' free axes."""

    module: nn.Module
    weights: str
    data_sets: list[Tensors]
    free_axes: dict[int, str]
    output: str


class FirstOutput(nn.Module):
    """Gives a Hugging Face model positional inputs and a single tensor as its answer."""

    def __init__(self, model: nn.Module, names: tuple[str, ...]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        """Runs the model on inputs in the order of `names`."""
        answer: torch.Tensor = self.model(**dict(zip(self.names, inputs, strict=True)))[0]
        return answer


def photograph() -> Image.Image:
    """Chelsea the cat, by Stefan van der Walt (CC0), from scikit-image."""
    return Image.fromarray(skimage.data.chelsea())


def _classifier_data_sets() -> list[Tensors]:
    image = functional.to_tensor(photograph().resize((224, 224), Image.Resampling.BILINEAR))
    image = functional.normalize(image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])[None]
    return [{"image": image}, {"image": torch.cat([image.flip(3), torch.randn(2, 3, 224, 224)])}]


def _resnet50() -> Network:
    data_sets = _classifier_data_sets()
    kind = transformers.ResNetForImageClassification
    try:
        model, weights = kind.from_pretrained("microsoft/resnet-50"), "microsoft/resnet-50"
    except OSError:
        model, weights = kind(transformers.ResNetConfig(num_labels=1000)), SEEDED
        settle_batch_norms(model, data_sets[1]["image"])
    return Network(
        FirstOutput(model, ("pixel_values",)), weights, data_sets, PICTURE_AXES, "logits"
    )


def _mobilenet_v2() -> Network:
    data_sets = _classifier_data_sets()
    try:
        model, weights = torchvision.models.mobilenet_v2(weights="DEFAULT"), "torchvision's weights"
    except OSError:
        model, weights = torchvision.models.mobilenet_v2(), SEEDED
        settle_batch_norms(model, data_sets[1]["image"])
    return Network(model, weights, data_sets, {0: "batch"}, "logits")


def _bert_base() -> Network:
    weights = "google-bert/bert-base-uncased"
    try:
        model = transformers.BertModel.from_pretrained(weights)
    except OSError:
        model, weights = transformers.BertModel(transformers.BertConfig()), SEEDED
    data_sets: list[Tensors] = []
    for batch, tokens, padding in ((1, 128, 0), (2, 37, 9)):
        mask = torch.ones((batch, tokens), dtype=torch.int64)
        mask[-1, tokens - padding :] = 0
        ids = torch.randint(1000, 20000, (batch, tokens))
        data_sets.append({"input_ids": ids, "attention_mask": mask})
    module = FirstOutput(model, tuple(data_sets[0]))
    return Network(module, weights, data_sets, {0: "batch", 1: "tokens"}, "hidden")


def _export_network(build: Callable[[], Network], case: Path, *, dynamo: bool) -> str:
    network = build()
    module = network.module.eval()
    for index, inputs in enumerate(network.data_sets):
        with torch.no_grad():
            write_data_set(case, index, inputs, {network.output: module(*inputs.values())})
    # The last set has no axis of size 1, which an exporter would take for fixed.
    example = network.data_sets[-1]
    export = partial(
        torch.onnx.export,
        module,
        tuple(example.values()),
        str(case / "model.onnx"),
        input_names=list(example),
        output_names=[network.output],
    )
    if dynamo:
        shapes = torch.export.ShapesCollection()
        for tensor in example.values():
            shapes[tensor] = dict.fromkeys(network.free_axes, torch.export.Dim.DYNAMIC)
        export(dynamo=True, dynamic_shapes=shapes.dynamic_shapes(module, tuple(example.values())))
    else:
        axes = dict.fromkeys(example, network.free_axes)
        export(dynamo=False, opset_version=17, dynamic_axes=axes)
    return network.weights


def _export_mask_rcnn(case: Path) -> str:
    image = functional.to_tensor(photograph().resize((640, 480), Image.Resampling.BILINEAR))
    try:
        model, weights = full_size_mask_rcnn(weights="DEFAULT"), "torchvision's weights"
    except OSError:
        model, weights = seeded_mask_rcnn(image), SEEDED
    export_mask_rcnn(model, [image], case)
    return weights


def _fetch_minilm(case: Path) -> str:
    """The publisher's own ONNX file; it has no PyTorch twin, so ONNX Runtime gives the answers."""
    # Not at the top: loaded before PyTorch, it brings in a libstdc++ that may be too old for it.
    import onnxruntime  # noqa: PLC0415

    name = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), case / "model.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = tokenizer(list(SENTENCES), padding=True, return_tensors="pt")
    session = onnxruntime.InferenceSession(case / "model.onnx")
    inputs = {item.name: tokens[item.name] for item in session.get_inputs()}
    answers = session.run(None, {key: tensor.numpy() for key, tensor in inputs.items()})
    names = [item.name for item in session.get_outputs()]
    write_data_set(case, 0, inputs, dict(zip(names, map(torch.from_numpy, answers), strict=True)))
    return f"{name}, with ONNX Runtime's answers"


NETWORKS = {"resnet50": _resnet50, "mobilenet_v2": _mobilenet_v2, "bert_base": _bert_base}
EXPORTS: dict[str, Callable[[Path], str]] = {
    "mask_rcnn": _export_mask_rcnn,
    "minilm": _fetch_minilm,
    **{
        name + suffix: partial(_export_network, build, dynamo=dynamo)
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
