"""Writes cases in ONNX's test layout: model.onnx beside test_data_set_N/{input,output}_K.pb."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import torch


def write_data_set(
    case: Path, index: int, inputs: Mapping[str, torch.Tensor], outputs: Mapping[str, torch.Tensor]
) -> None:
    """Stores one set of inputs with PyTorch's answers, both in the model's order."""
    folder = case / f"test_data_set_{index}"
    folder.mkdir(parents=True, exist_ok=True)
    for role, tensors in (("input", inputs), ("output", outputs)):
        for position, (name, tensor) in enumerate(tensors.items()):
            proto = onnx.numpy_helper.from_array(tensor.detach().numpy(), name)
            (folder / f"{role}_{position}.pb").write_bytes(proto.SerializeToString())


class OutputTuple(torch.nn.Module):
    """Makes a model of one input give a tuple, whether its answer is a tensor or a mapping."""

    def __init__(self, model: torch.nn.Module, *, takes_list: bool = False) -> None:
        super().__init__()
        self.model = model
        self.takes_list = takes_list

    def forward(self, tensor: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """A model that takes a list, as torchvision's detectors do, gets a list of one."""
        answer = self.model([tensor])[0] if self.takes_list else self.model(tensor)
        return tuple(answer.values()) if isinstance(answer, Mapping) else (answer,)
