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
