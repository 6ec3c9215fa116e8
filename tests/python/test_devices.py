"""Devices, allocators, plug-ins and strategies from Python, with CUDA on the simulator."""

import ctypes
import dataclasses
import gc

import numpy as np
import pytest

from support.command import SHAPES, Command, assert_same, read_tensors
from support.graphs import floats
from support.package import tare


def test_allocators_are_those_that_the_command_lists(build, tmp_path, apart):
    def script():
        print([vars(verdict) for verdict in tare.allocators()])

    # The command would load the CUDA back end only to list its allocators.
    no_cuda = {"TARE_CUDA_BACKEND": "absent.so"}
    command = Command(build / "bin" / "tare", tmp_path, environment=no_cuda)
    assert apart(script) == f"{command.json('allocators')['allocators']}\n"


def test_a_plugin_serves_until_it_is_unregistered(build, negation):
    library = build / "lib" / "guard_page_plugin.so"
    tare.load_plugin(library)
    tare.load_plugin(str(library))
    gc.collect()
    session = tare.Session(negation, allocator="guard_page")
    tare.unregister_plugin(library)
    assert "guard_page" not in [verdict.name for verdict in tare.allocators()]
    assert session.host_allocator == "guard_page"
    np.testing.assert_array_equal(session.run({"x": floats(3, 3)})["y"], -floats(3, 3))

    with pytest.raises(tare.InvalidArgumentError, match="not loaded"):
        tare.unregister_plugin(library)
    with pytest.raises(tare.InvalidArgumentError, match="plug-in"):
        tare.load_plugin(negation)


def test_strategies_without_a_gpu():
    assert dataclasses.astuple(tare.create_strategy()) == ("cpu", ("cpu",))
    with pytest.raises(tare.DeviceError, match="the back end 'tpu'"):
        tare.create_strategy(tpu_address="somewhere", num_gpus=2)
    with pytest.raises(tare.InvalidArgumentError, match="-1"):
        tare.create_strategy(num_gpus=-1)


def test_gpus_are_listed_and_measured_in_64_bits(with_gpus):
    @with_gpus
    def _():
        assert tare.list_devices() == ["cpu", "cuda:0", "cuda:1"]
        free_bytes, total_bytes = tare.memory_info("cuda:0")
        assert 1 << 32 < free_bytes <= total_bytes == 6 << 30
        winners = {verdict.name for verdict in tare.allocators("cuda") if verdict.selected}
        assert winners == {"pinned", "growth"}


def test_mask_rcnn_on_cuda_gives_pytorchs_answers(with_gpus):
    @with_gpus
    def _():
        session = tare.Session(SHAPES, device="cuda:1", memory_limit="25%")
        data_set = SHAPES / "test_data_set_4"
        outputs = session.run({"image": read_tensors(data_set, "input")[0]})
        assert_same(list(outputs.values()), read_tensors(data_set, "output"), atol=1e-4)
        assert (session.host_allocator, session.cpu_fallbacks) == ("pinned", ())
        assert session.memory().limit_bytes == 256 << 20


def test_graphs_can_be_turned_off_and_change_no_bit(with_gpus, saved):
    saved("g (float[n, m] x) => (float[n, m] y) { s = Softmax(x)  y = LogSoftmax(s) }")

    @with_gpus
    def _():
        both = [tare.Session("model.onnx", device="cuda", graphs=on) for on in (True, False)]
        for seed in range(4):
            x = np.random.default_rng(seed).random((3, 400), np.float32)
            np.testing.assert_array_equal(*(session.run({"x": x})["y"] for session in both))


@pytest.mark.usefixtures("negation")
def test_without_growth_the_limit_is_taken_at_the_start(with_gpus):
    @with_gpus
    def _():
        before = tare.memory_info("cuda").free_bytes
        first = tare.Session("model.onnx", device="cuda", memory_limit="64MiB", allow_growth=False)
        assert 64 << 20 <= before - tare.memory_info("cuda").free_bytes < 128 << 20
        second = tare.Session("model.onnx", device="cuda", memory_limit="8MiB", allow_growth=False)
        assert [session.memory().limit_bytes >> 20 for session in (first, second)] == [64, 8]
        with pytest.raises(tare.InvalidArgumentError, match="growth cannot be on"):
            tare.Session("model.onnx", device="cuda", allow_growth=True)
        with pytest.raises(tare.InvalidArgumentError, match="32 MiB"):
            tare.configure_device("cuda", memory_limit="32MiB")


@pytest.mark.usefixtures("negation")
def test_device_arrays_pass_from_run_to_run_and_outlive_their_session(with_gpus):
    @with_gpus
    def _():
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        y = tare.Session("model.onnx", device="cuda:1").run({"x": x}, outputs_on_device=True)["y"]
        gc.collect()
        assert y.__dlpack_device__() == (2, 1)
        again = tare.Session("model.onnx", device="cuda:1").run({"x": y})["y"]
        np.testing.assert_array_equal(again, x)
        for device in ("cpu", "cuda:0"):
            with pytest.raises(tare.InvalidArgumentError, match="host memory"):
                tare.Session("model.onnx", device=device).run({"x": y})


@pytest.mark.usefixtures("negation")
def test_a_mirrored_session_keeps_the_order(with_gpus):
    @with_gpus
    def _():
        assert tare.create_strategy(num_gpus=1).kind == "one_gpu"
        strategy = tare.create_strategy(num_gpus=2)
        assert strategy == tare.Strategy(kind="mirrored", devices=("cuda:0", "cuda:1"))
        with pytest.raises(tare.DeviceError, match="has 2"):
            tare.create_strategy(num_gpus=3)

        session = tare.MirroredSession("model.onnx", strategy)
        x = np.arange(30, dtype=np.float32).reshape(5, 2, 3)
        results = session.run_each({"x": matrix} for matrix in x)
        np.testing.assert_array_equal([result["y"] for result in results], -x)
        np.testing.assert_array_equal(session.run_split({"x": x[0]}, axis=1)["y"], -x[0])


@pytest.mark.usefixtures("negation")
def test_work_on_another_librarys_stream_is_waited_for(with_gpus):
    @with_gpus
    def _():
        session = tare.Session("model.onnx", device="cuda")
        ones = {"x": np.ones((2, 2), np.float32)}
        shared = session.run(ones, outputs_on_device=True)["y"]
        zeros = session.run({"x": ones["x"] * 0}, outputs_on_device=True)["y"]

        # The simulator runs this stream's work only when something waits for it.
        cuda = ctypes.CDLL("libcudasim.so")
        stream, non_blocking, within_device = ctypes.c_void_p(), 1, 3
        assert cuda.cudaStreamCreateWithFlags(ctypes.byref(stream), non_blocking) == 0
        unwrap = ctypes.pythonapi.PyCapsule_GetPointer
        unwrap.restype = ctypes.POINTER(ctypes.c_void_p)
        target, source = (
            ctypes.c_void_p(unwrap(ctypes.py_object(capsule), b"dltensor")[0])
            for capsule in (shared.__dlpack__(), zeros.__dlpack__())
        )

        def queue_zeros():
            size = ctypes.c_size_t(16)
            assert cuda.cudaMemcpyAsync(target, source, size, within_device, stream) == 0

        queue_zeros()
        np.testing.assert_array_equal(session.run({"x": shared})["y"], 0)

        # Late, these would land in the next run's output, which takes the same memory.
        queue_zeros()
        del shared
        later = session.run(ones, outputs_on_device=True)["y"]
        assert cuda.cudaStreamSynchronize(stream) == 0
        np.testing.assert_array_equal(session.run({"x": later})["y"], 1)
        assert cuda.cudaStreamDestroy(stream) == 0
