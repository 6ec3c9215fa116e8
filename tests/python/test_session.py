"""Sessions from Python: answers, plans, errors, threads and the interpreter's exit."""

import ctypes
import gc
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.command import SHAPES, assert_same, read_tensors
from support.graphs import floats, parse
from support.package import tare

COUNT_UP = """g (int64 trips) => (float y) <float zero = {0}, float one = {1}> {
    y = Loop(trips, "", zero) <body = b (int64 i, bool go, float a) => (bool on, float sum) {
        on = Identity(go)
        sum = Add(a, one)
    }>
}"""


def check_picture(session, index):
    data_set = SHAPES / f"test_data_set_{index}"
    outputs = session.run({"image": read_tensors(data_set, "input")[0]})
    assert list(outputs) == ["boxes", "labels", "scores", "masks"]
    assert_same(list(outputs.values()), read_tensors(data_set, "output"), atol=1e-4)


def test_threads_share_a_session_and_get_pytorchs_answers():
    session = tare.Session(SHAPES)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: check_picture(session, turn % 5), range(10)))


def test_ports_are_as_the_model_declares_them(saved):
    graph = "g (float[n, ?, 2] x, float[2] b = {1, 2}) => (float[n, ?, 2] y) { y = Add(x, b) }"
    session = tare.Session(saved(graph))
    assert session.inputs == (
        tare.Port(name="x", dtype="float32", shape=("n", None, 2), has_default=False),
        tare.Port(name="b", dtype="float32", shape=(2,), has_default=True),
    )
    assert [port.name for port in session.outputs] == ["y"]


def test_outputs_outlive_their_session(negation):
    x = floats(300, 300)
    y = tare.Session(negation).run({"x": x})["y"]
    gc.collect()
    tare.Session(negation).run({"x": x + 1})
    np.testing.assert_array_equal(y, -x)


def test_the_plan_foretells_the_peak_and_the_largest_batch(negation):
    session = tare.Session(negation, memory_limit="1MiB")
    plan = session.plan({"x": (10, 1024)})
    session.run({"x": floats(10, 1024)})
    assert (plan.exact, plan.inputs_bytes) == (True, 40960)
    assert session.memory() == tare.MemoryUsage(
        used_bytes=0, peak_bytes=plan.total_bytes, limit_bytes=1 << 20
    )

    assert session.max_batch({"x": [1, 1024]}) == 128  # The input and the output fill 1 MiB.
    with pytest.raises(tare.OutOfMemoryError) as caught:
        session.run({"x": floats(129, 1024)})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.allowed_bytes, str(error)) == (1 << 20, str(caught.value))
    assert error.requested_bytes + error.used_bytes > 1 << 20
    assert session.run({"x": floats(128, 1024)})["y"].shape == (128, 1024)


def test_precision_rounds_the_factors_of_a_product_unless_its_node_is_kept(saved):
    model = parse("g (float[1, 1] x) => (float[1, 1] y) { y = MatMul(x, x) }")
    model.graph.node[0].name = "square"
    path, x = saved(model), {"x": np.float32([[2049]])}
    assert tare.Session(path, precision="float16").run(x)["y"] == 2048**2
    assert tare.Session(path, precision="bfloat16", keep_float32=["square"]).run(x)["y"] == 2049**2
    with pytest.raises(tare.InvalidArgumentError, match="no precision 'half'"):
        tare.Session(path, precision="half")


def test_a_plan_names_the_nodes_where_data_decides():
    plan = tare.Session(SHAPES).plan({"image": (3, 128, 128)})
    assert not plan.exact
    assert list(plan.bounded_nodes) == ["/rpn/Slice_11", "/roi_heads/Slice_11"]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"device": "abacus"}, tare.InvalidArgumentError, "not a device"),
        ({"device": "cuda:99"}, tare.DeviceError, "(?i)cuda"),
        ({"memory_limit": -1}, tare.InvalidArgumentError, "not a size"),
        ({"memory_limit": 0}, tare.InvalidArgumentError, "not a size"),
        ({"memory_limit": "lots"}, ValueError, "not a size"),
        ({"memory_limit": 1000}, MemoryError, "does not fit"),
        ({"threads": -1}, tare.InvalidArgumentError, "threads"),
        ({"allocator": "nobody"}, tare.InvalidArgumentError, "nobody"),
        ({"expected_shapes": {"imago": (3, 8, 8)}}, tare.InvalidArgumentError, "imago"),
        ({"memory_limt": 1}, TypeError, "memory_limt"),
    ],
)
def test_bad_options_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        tare.Session(SHAPES, **options)


def test_bad_models_have_errors_of_their_own(saved, tmp_path):
    with pytest.raises(tare.InvalidModelError, match="nowhere"):
        tare.Session(saved("g (float x) => (float y) { y = Neg(nowhere) }"))
    with pytest.raises(tare.UnsupportedError, match="Unheard"):
        tare.Session(saved("g (float x) => (float y) { y = Unheard(x) }"))
    with pytest.raises(tare.InvalidArgumentError, match="caf\ufffd"):
        tare.Session(tmp_path / os.fsdecode(b"caf\xe9.onnx"))


def test_other_threads_run_during_a_run(apart, saved):
    saved(COUNT_UP)

    @apart
    def _():
        session = tare.Session("model.onnx")
        inputs = {"trips": np.array(1 << 62)}
        idle = session.memory().used_bytes
        signal.alarm(60)  # With the GIL held, the run would never let this thread go on.
        threading.Thread(target=session.run, args=[inputs], daemon=True).start()
        while session.memory().used_bytes == idle:
            time.sleep(0.001)
        os._exit(0)


def test_the_interpreter_exits_while_daemon_threads_run(apart):
    def script():
        session = tare.Session(SHAPES)
        [image] = read_tensors(SHAPES / "test_data_set_0", "input")
        results = []

        def serve():
            while True:
                results.append(session.run({"image": image}))

        for _ in range(3):
            threading.Thread(target=serve, daemon=True).start()
        while not results:
            time.sleep(0.001)

    assert apart(script) == ""


@pytest.mark.usefixtures("negation")
def test_a_forked_child_opens_sessions_and_drops_those_that_it_inherits(apart):
    @apart
    def _():
        inherited = tare.Session("model.onnx", threads=3)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            signal.alarm(60)
            own = tare.Session("model.onnx", threads=3)
            del inherited
            assert own.run({"x": np.ones((1, 1), np.float32)})["y"] == -1


FOR_EVER = {"trips": np.array(2**62)}


def test_a_timeout_or_an_event_stops_a_run_and_the_session_goes_on(saved):
    session = tare.Session(saved(COUNT_UP), timeout=0.05)
    with pytest.raises(tare.CancelledError, match="timeout"):
        session.run(FOR_EVER)
    session, cancel = tare.Session(saved(COUNT_UP)), threading.Event()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(tare.CancelledError, match="cancelled"):
        session.run(FOR_EVER, cancel=cancel)
    assert session.run({"trips": np.array(3)})["y"] == 3


def test_ctrl_c_stops_an_endless_run(saved, apart):
    def interrupt():
        inputs = {"trips": np.array(2**62)}
        session = tare.Session("model.onnx")
        mirrored = tare.MirroredSession("model.onnx", tare.create_strategy())
        for run in (lambda: session.run(inputs), lambda: mirrored.run_each([inputs])):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                run()
        assert session.run({"trips": np.array(3)})["y"] == 3

    saved(COUNT_UP)
    apart(interrupt)


@pytest.mark.slow
def test_ten_thousand_runs_and_a_thousand_loads_of_a_detector_leave_memory_flat(apart):
    def soak():
        def resident_after(runs):
            for turn in range(runs):
                session.run({"image": pictures[turn % 5]})
                if turn % 10 == 0:
                    tare.Session(SHAPES, threads=1)
            ctypes.CDLL(None).malloc_trim(0)  # glibc keeps a few freed MiB now and then.
            with open("/proc/self/statm") as file:  # noqa: PTH123
                return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        session = tare.Session(SHAPES, threads=1)
        pictures = [read_tensors(SHAPES / f"test_data_set_{n}", "input")[0] for n in range(5)]
        before = resident_after(100)
        growth = resident_after(10_000) - before
        assert growth < 1 << 20, growth

    apart(soak)
