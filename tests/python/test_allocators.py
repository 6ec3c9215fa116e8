"""Allocators that are written in Python: the GIL, exceptions, forks and the interpreter's exit."""

import gc
import os
import signal
import threading
import time
import weakref

import numpy as np
import pytest

from support.command import SHAPES, assert_same, read_tensors
from support.package import tare
from support.python_allocator import Arrays

ONES = {"x": np.ones((4, 64), np.float32)}


@pytest.fixture
def register():
    def add(allocator):
        tare.register_allocator(allocator, name="mine", priority=60)
        return allocator

    yield add
    tare.unregister_allocator("mine")


def test_it_serves_a_session_and_gets_everything_back():
    mine = Arrays()
    tare.register_allocator(mine, name="mine", priority=60)
    assert [verdict.name for verdict in tare.allocators() if verdict.selected] == ["mine"]
    with pytest.raises(tare.InvalidArgumentError, match="registered already"):
        tare.register_allocator(mine, name="mine")
    session = tare.Session(SHAPES)
    tare.unregister_allocator("mine")
    data_set = SHAPES / "test_data_set_0"
    outputs = session.run({"image": read_tensors(data_set, "input")[0]})
    assert_same(list(outputs.values()), read_tensors(data_set, "output"), atol=1e-4)
    assert {request.purpose for request in mine.requests} == {"weights", "arena", "output"}
    assert {(request.gpu, request.stream) for request in mine.requests} == {(-1, 0)}

    live, watch = mine.live, weakref.ref(mine)
    del session, mine
    assert watch() is not None
    del outputs
    assert (live, watch()) == ({}, None)


@pytest.mark.parametrize(
    ("allocate", "kind", "words"),
    [
        (lambda request: bytearray(1 << 62), tare.OutOfMemoryError, "'mine' has no room"),
        (lambda request: 0, tare.OutOfMemoryError, "'mine' has no room"),
        (lambda request: 1 / 0, tare.InvalidArgumentError, "'mine': ZeroDivisionError"),
        (lambda request: None, tare.InvalidArgumentError, "'mine': TypeError"),
        (lambda request: -64, tare.InvalidArgumentError, "-64 is no address"),
        (lambda request: tare.allocators(), tare.InvalidArgumentError, "cannot call tare"),
    ],
)
def test_its_failure_is_an_error_and_the_session_goes_on(register, negation, allocate, kind, words):
    mine = register(Arrays())
    session = tare.Session(negation)
    mine.allocate = allocate
    with pytest.raises(kind, match=words):
        session.run(ONES)
    del mine.allocate
    assert session.run(ONES)["y"].sum() == -256


def test_an_exception_in_deallocate_is_reported_and_harms_nothing(register, negation, monkeypatch):
    reported = []
    monkeypatch.setattr("sys.unraisablehook", lambda report: reported.append(report.exc_type))
    register(Arrays()).deallocate = lambda address, request: 1 / 0
    assert tare.Session(negation).run(ONES)["y"].sum() == -256
    assert set(reported) == {ZeroDivisionError}


def test_what_is_no_allocator_is_refused():
    with pytest.raises(TypeError, match="allocate"):
        tare.register_allocator(object(), name="mine")
    with pytest.raises(tare.InvalidArgumentError, match="'gpu'"):
        tare.register_allocator(Arrays(), name="mine", kind="gpu")
    with pytest.raises(tare.InvalidArgumentError, match="'mine'"):
        tare.unregister_allocator("mine")


def test_the_check_passes_a_sound_one_and_names_a_broken_rule(register):
    from tare.testing import check_allocator  # noqa: PLC0415

    mine = register(Arrays())
    check_allocator("mine")
    mine.on_allocate = lambda request: 1 / request.bytes
    with pytest.raises(AssertionError, match=r"rules:\n  zero sizes: ZeroDivisionError.*$"):
        check_allocator("mine")


@pytest.mark.usefixtures("negation")
def test_threads_the_collector_and_forks_cannot_deadlock_it(apart):
    def script():
        from support.python_allocator import Arrays  # noqa: PLC0415

        signal.alarm(25)
        garbage = []

        def free_tares_memory(request):
            garbage.clear()
            time.sleep(0.0002)

        tare.register_allocator(Arrays(free_tares_memory), name="mine", priority=60)
        session = tare.Session("model.onnx", threads=1)

        def work():
            for size in range(1, 150):
                inputs = {"x": np.ones((size, 64), np.float32)}
                garbage.append((session.run(inputs), tare.Session("model.onnx", threads=1)))
                assert session.run(inputs)["y"].sum() == -64 * size
                session.trim()
            done.append(True)

        done, threads = [], [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                os._exit(int(session.run({"x": np.ones((1, 3), np.float32)})["y"].sum() != -3))
            assert os.waitpid(child, 0)[1] == 0
        for thread in threads:
            thread.join()
        assert len(done) == 4

    apart(script)


@pytest.mark.usefixtures("negation")
def test_the_interpreter_exits_with_sessions_outputs_and_runs_alive(apart):
    def script():
        from support.python_allocator import Arrays  # noqa: PLC0415

        tare.register_allocator(Arrays(), name="mine", priority=60)
        session = tare.Session("model.onnx")
        cycle = [session, session.run({"x": np.ones((2, 2), np.float32)})]
        cycle.append(cycle)
        gc.disable()

        def work():
            while True:
                session.run({"x": np.ones((64, 64), np.float32)})
                session.trim()

        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
        print("the end")

    assert apart(script) == "the end\n"


@pytest.mark.slow
def test_the_documented_allocator_serves_from_pytorch(example, negation):
    torch = pytest.importorskip("torch", reason="PyTorch is in the slow tier's environment only")
    from tare.testing import check_allocator  # noqa: PLC0415

    names = {}
    exec(example, names)
    try:
        check_allocator("torch")
        session = tare.Session(negation)
        output = session.run(ONES)["y"]
        assert (session.host_allocator, output.sum()) == ("torch", -256)
        assert isinstance(names["host"].tensors[output.ctypes.data], torch.Tensor)
    finally:
        tare.unregister_allocator("torch")
