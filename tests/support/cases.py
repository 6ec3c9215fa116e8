"""Writes cases in ONNX's test layout."""

import onnx
from onnx import numpy_helper


def write_tensors(data_set, role, arrays):
    data_set.mkdir(parents=True, exist_ok=True)
    for index, (name, array) in enumerate(arrays.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), data_set / f"{role}_{index}.pb")


def write_case(case, model, inputs, outputs):
    write_tensors(case / "test_data_set_0", "input", inputs)
    write_tensors(case / "test_data_set_0", "output", outputs)
    onnx.save(model, case / "model.onnx")
    return case
