"""tare.onnxruntime's CUDA provider, on the simulator, held to the real package on the CPU."""

# ruff: noqa: PLC0415

import numpy as np
import pytest

from support.command import assert_same
from support.package import tare

pytestmark = pytest.mark.usefixtures("two_outputs")


@pytest.fixture
def two_outputs(saved):
    saved("g (float[n, m] x) => (float[n, m] y, float[n, m] z) { y = Neg(x)  z = Softmax(x) }")


def test_the_providers_options_are_honoured_or_refused(with_gpus):
    @with_gpus
    def _():
        import tare.onnxruntime as ort
        from tare.onnxruntime.capi import onnxruntime_pybind11_state as errors

        cuda, cpu = ort.get_available_providers()
        assert (cuda, ort.get_device()) == ("CUDAExecutionProvider", "GPU")
        assert ort.InferenceSession("model.onnx").get_providers() == [cpu]

        def load(**options):
            return ort.InferenceSession("model.onnx", providers=[(cuda, options)])

        free = tare.memory_info("cuda:1").free_bytes
        session = load(device_id=1, gpu_mem_limit=4 << 20, arena_extend_strategy="kNextPowerOfTwo")
        assert session.get_providers() == [cuda, cpu]
        assert session.get_provider_options()[cuda]["gpu_mem_limit"] == str(4 << 20)
        large = np.ones((1024, 1024), np.float32)
        with pytest.raises(errors.RuntimeException, match="does not fit in 4 MiB on cuda:1"):
            session.run(None, {"x": large})
        assert session.run(["y"], {"x": [[1]]}) == [-1]
        assert tare.memory_info("cuda:1").free_bytes < free
        assert load(gpu_mem_limit=2**64 - 1).run(["y"], {"x": large})[0].max() == -1

        with pytest.raises(errors.NotImplemented, match="gpu_external_alloc"):
            load(gpu_external_alloc=1)
        with pytest.raises(errors.InvalidArgument, match="whole number"):
            load(gpu_mem_limit="2GB")
        with pytest.raises(errors.EPFail, match="cuda:7"):
            load(device_id=7)


def test_values_and_buffers_may_lie_on_any_device(with_gpus):
    @with_gpus
    def _():
        import itertools

        import onnxruntime

        import tare.onnxruntime as ort

        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        expected = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})
        places = [("cpu", 0), ("cuda", 0), ("cuda", 1)]
        for provider in ort.get_available_providers():
            session = ort.InferenceSession("model.onnx", providers=[provider])
            for source, buffer, made in itertools.product(places, repeat=3):
                given = ort.OrtValue.ortvalue_from_numpy(x * 0, *source)
                y = ort.OrtValue.ortvalue_from_shape_and_type(x.shape, np.float32, *buffer)
                binding = session.io_binding()
                binding.bind_input("x", *source, np.float32, x.shape, given.data_ptr())
                binding.bind_output("y", *buffer, np.float32, x.shape, y.data_ptr())
                binding.bind_output("z", *made)
                given.update_inplace(x)
                session.run_with_iobinding(binding)
                z = binding.get_outputs()[1]
                assert z.__dlpack_device__() == (1 if made[0] == "cpu" else 2, made[1])
                assert_same([y.numpy(), z.numpy()], expected)
                assert_same(binding.copy_outputs_to_cpu(), expected)
                assert_same(session.run(None, {"x": ort.OrtValue.from_dlpack(given)}), expected)
