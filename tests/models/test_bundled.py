"""The bundled Mask R-CNN against PyTorch's answers."""

import pytest

from support.command import SHAPES, assert_same, read_tensors, tensor_files


@pytest.mark.parametrize(
    "flags",
    [(), ("--threads", "3"), ("--no-optimize",), ("--engine", "plain"), ("--engine", "winograd4")],
    ids=" ".join,
)
@pytest.mark.parametrize(("picture", "detections"), list(enumerate([3, 4, 0, 3, 1])))
def test_it_matches_pytorch(tare, picture, detections, flags):
    data_set = SHAPES / f"test_data_set_{picture}"
    outputs = tare.outputs(SHAPES, *tensor_files(data_set, "input"), *flags)
    assert len(outputs[0]) == detections
    assert_same(outputs, read_tensors(data_set, "output"), rtol=1e-5, atol=1e-4)


def test_it_is_small():
    assert (SHAPES / "model.onnx").stat().st_size < 2_000_000
