"""Runs that write their outputs into the caller's arrays."""

import numpy as np
import pytest

from support.graphs import floats
from support.package import tare


def test_the_result_is_a_view_of_the_buffer(negation):
    buffer = np.zeros(10, np.float32)
    y = tare.Session(negation).run({"x": floats(2, 3)}, output_buffers={"y": buffer})["y"]
    assert np.shares_memory(y, buffer)
    np.testing.assert_array_equal(y, -floats(2, 3))
    np.testing.assert_array_equal(buffer, [*y.flat, 0, 0, 0, 0])


def test_an_input_may_be_its_own_buffer(negation):
    x = floats(2, 3)
    tare.Session(negation).run({"x": x}, output_buffers={"y": x})
    np.testing.assert_array_equal(x, -floats(2, 3))


@pytest.mark.parametrize(
    ("buffer", "words"),
    [
        (np.zeros(5, np.float32), "does not fit"),
        (np.zeros(6, np.float64), "does not fit"),
        (np.zeros(12, np.float32)[::2], "contiguous"),
        (np.zeros(6, ">f4"), "byte order"),
        (np.zeros(25, np.uint8)[1:].view(np.float32), "aligned"),
        (np.frombuffer(bytes(24), np.float32), "read-only"),
        ([0.0] * 6, "expected an array"),
    ],
)
def test_a_buffer_that_cannot_take_the_output_is_refused(negation, buffer, words):
    with pytest.raises(tare.InvalidArgumentError, match=f"output 'y'.*{words}"):
        tare.Session(negation).run({"x": floats(2, 3)}, output_buffers={"y": buffer})
    assert not np.any(buffer)


@pytest.mark.usefixtures("negation")
def test_a_gpu_writes_to_buffers_on_either_side(with_gpus):
    @with_gpus
    def _():
        session = tare.Session("model.onnx", device="cuda")
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        there = session.run({"x": x * 0}, outputs_on_device=True)["y"]
        session.run({"x": x}, output_buffers={"y": there})
        here = np.zeros_like(x)
        session.run({"x": there}, output_buffers={"y": here})
        np.testing.assert_array_equal(here, x)
