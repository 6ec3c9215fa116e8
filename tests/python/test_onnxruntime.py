"""tare.onnxruntime beside the real package: one program is given each, and must see the same."""

import threading
import time
import warnings

import numpy as np
import onnxruntime as real
import pytest
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as real_errors

from support.graphs import floats, parse
from support.package import tare

ours = pytest.importorskip("tare.onnxruntime")
our_errors = ours.capi.onnxruntime_pybind11_state

GRAPH = """g (float[n, 2] x, float[2] b = {1, 2}) => (float[n, 2] y, int64[n, 2] z) {
    y = Add(x, b)
    z = Cast <to = 7> (x)
}"""
X = floats(3, 2) * 5
CPU = "CPUExecutionProvider"


def load(ort, graph=GRAPH, *arguments, **options):
    return ort.InferenceSession(parse(graph).SerializeToString(), *arguments, **options)


def plain(seen):
    """Something that `==` can compare."""
    if isinstance(seen, np.ndarray):
        return (seen.dtype.name, seen.shape, seen.tolist())
    if isinstance(seen, list | tuple):
        return [plain(item) for item in seen]
    if hasattr(seen, "data_ptr"):
        facts = ("shape", "data_type", "element_type", "device_name", "tensor_size_in_bytes")
        facts += ("is_tensor", "has_value", "is_sparse_tensor", "is_tensor_sequence", "numpy")
        return [plain(getattr(seen, fact)()) for fact in facts]
    return seen


def alike(program):
    """Makes a test of a function that takes either package, and yields what it sees."""

    def test():
        expected = plain(list(program(real)))
        assert expected
        assert plain(list(program(ours))) == expected

    return test


@alike
def test_ports_and_metadata(ort):
    model = parse("""g (float[n, ?, 2] a, bool b, double[1] c, float16[0] d, uint8[2] e = {1, 2})
        => (double[1] y) { y = Neg(c) }""")
    for _ in range(2):
        session = ort.InferenceSession(model.SerializeToString())
        ports = session.get_inputs(), session.get_overridable_initializers(), session.get_outputs()
        yield [[(port.name, port.type, port.shape) for port in group] for group in ports]
        said = session.get_modelmeta()
        yield said.producer_name, said.graph_name, said.domain, said.version
        yield said.description, said.graph_description, said.custom_metadata_map
        model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
        model.doc_string, model.graph.doc_string = "outer", "inner"
        helper.set_model_props(model, {"character": "a\n字"})


@alike
def test_runs(ort):
    session = load(ort)
    for names in (None, [], ["z"], ("z", "y", "z")):
        yield session.run(names, {"x": X})
    yield session.run(output_names=None, input_feed={"x": X, "b": X[0]}, run_options=None)
    yield session.run(None, {"x": X, "b": None})
    for x in (X.tolist(), [[1, 2]], list(X), X.T.copy().T, ort.OrtValue.ortvalue_from_numpy(X)):
        yield session.run(None, {"x": x})
    yield session.run(None, {"x": X})[0].flags.writeable
    yield session.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})


@alike
def test_a_scalar_may_come_with_an_axis(ort):
    session = load(ort, "g (int64 rate, int64[2] x) => (int64[2] y) { y = Mul(rate, x) }")
    yield session.run(None, {"rate": np.array([3]), "x": [1, 2]})


@alike
def test_asynchronous_runs(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, done, seen = load(ort, GRAPH, options), threading.Semaphore(0), []

    def note(outputs, tag, error):
        seen.append((outputs, tag, bool(error)))
        done.release()

    feeds = [{"x": X}, {"x": X.astype(np.float64)}]
    for feed in feeds:
        session.run_async(None, feed, note, "tag")
        assert done.acquire(timeout=60)
    yield seen


@alike
def test_options_and_providers(ort):
    for options in (ort.SessionOptions(), ort.RunOptions()):
        names = [name for name in dir(getattr(real, type(options).__name__)) if name[0] != "_"]
        values = [getattr(options, name, print) for name in names]
        yield [getattr(value, "value", value) for value in values if not callable(value)]
    for kind in (ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder):
        yield {name: int(member) for name, member in kind.__members__.items()}

    options = ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("mine", "7")
    options.add_free_dimension_override_by_name("n", 3)
    session = load(ort, sess_options=options, providers=[(CPU, {"arena_extend_strategy": "x"})])
    yield session.get_session_options().get_session_config_entry("mine")
    yield session.get_inputs()[0].shape, session.get_outputs()[0].shape
    yield session.get_providers(), session.get_provider_options(), session.end_profiling()
    session.set_providers([CPU], [{}])
    yield session.run(None, {"x": X})
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider"):
        yield load(ort, providers=["CoreMLExecutionProvider", CPU]).get_providers()


@alike
def test_values(ort):
    for dtype in ("f2", "f4", "f8", "i1", "u2", "i8", "?"):
        yield ort.OrtValue.ortvalue_from_numpy(X.astype(np.int64).astype(dtype))
    yield ort.OrtValue.ortvalue_from_numpy(X.T), ort.OrtValue.ortvalue_from_numpy(np.array(2))
    yield ort.OrtValue.ortvalue_from_numpy_with_onnx_type(X.view(np.int32), 1)
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    value.update_inplace(-X)
    yield array, value.data_ptr() == array.ctypes.data, np.asarray(value)
    for element_type in (np.float32, 1):
        made = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], element_type)
        made.update_inplace(X)
        yield made


@alike
def test_bindings(ort):
    session = load(ort)
    binding = session.io_binding()
    x, y = X.copy(), np.zeros_like(X)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for _ in range(2):
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        yield plain([binding.get_outputs(), binding.copy_outputs_to_cpu(), y])
        x *= 2

    binding.clear_binding_inputs()
    binding.clear_binding_outputs()
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_input("b", ort.OrtValue.ortvalue_from_numpy(X[1]))
    target = ort.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32)
    binding.bind_ortvalue_output("y", target)
    session.run_with_iobinding(binding)
    yield target, binding.get_outputs()[0].data_ptr() == target.data_ptr()


def bound(ort, name="x", x=X, output="y", buffer=None):
    session = load(ort)
    binding = session.io_binding()
    if x is not None:
        binding.bind_cpu_input(name, x)
    if buffer is not None:
        binding.bind_ortvalue_output(output, ort.OrtValue.ortvalue_from_numpy(buffer))
    elif output:
        binding.bind_output(output)
    session.run_with_iobinding(binding)


def with_options(ort, method, *arguments):
    options = ort.SessionOptions()
    getattr(options, method)(*arguments)
    return load(ort, GRAPH, options)


def terminated(ort):
    options = ort.RunOptions()
    options.terminate = True
    load(ort).run(None, {"x": X}, options)


PAIR = "g (float[n] x, float[m] w, int64[1] i) => (y) {{ y = {} }}"
PAIR_INPUTS = {"x": floats(2), "w": floats(3), "i": np.array([4])}
FAULTS = {
    "no_file": lambda ort: ort.InferenceSession("absent.onnx"),
    "not_a_path": lambda ort: ort.InferenceSession(3),
    "junk": lambda ort: ort.InferenceSession(b"junk"),
    "empty": lambda ort: ort.InferenceSession(b""),
    "a_path_as_bytes": lambda ort: ort.InferenceSession(__file__.encode()),
    "cut_off": lambda ort: ort.InferenceSession(parse(GRAPH).SerializeToString()[:50]),
    "undefined_value": lambda ort: load(ort, PAIR.format("Neg(nowhere)")),
    "unknown_operator": lambda ort: load(ort, PAIR.format("Unheard(x)")),
    "declared_type": lambda ort: load(ort, "g (float[1] x) => (int64[1] y) { y = Neg(x) }"),
    "no_broadcast": lambda ort: load(ort, PAIR.format("Add(x, w)")).run(None, PAIR_INPUTS),
    "bad_index": lambda ort: load(ort, PAIR.format("Gather(x, i)")).run(None, PAIR_INPUTS),
    "missing_input": lambda ort: load(ort).run(None, {}),
    "extra_input": lambda ort: load(ort).run(None, {"x": X, "q": X}),
    "input_type": lambda ort: load(ort).run(None, {"x": X.astype(np.float64)}),
    "input_rank": lambda ort: load(ort).run(None, {"x": X[0]}),
    "input_size": lambda ort: load(ort).run(None, {"x": X.T}),
    "unknown_output": lambda ort: load(ort).run(["q"], {"x": X}),
    "terminated": terminated,
    "fixed_size": lambda ort: with_options(ort, "add_free_dimension_override_by_name", "n", 4).run(
        None, {"x": X}
    ),
    "no_fallback": lambda ort: with_options(
        ort, "add_session_config_entry", "session.disable_cpu_ep_fallback", "1"
    ),
    "unknown_option": lambda ort: setattr(ort.SessionOptions(), "threads", 1),
    "unknown_entry": lambda ort: ort.SessionOptions().get_session_config_entry("absent"),
    "provider_options": lambda ort: load(ort, GRAPH, None, [CPU], [{}, {}], enable_fallback=0),
    "update_size": lambda ort: ort.OrtValue.ortvalue_from_numpy(X.copy()).update_inplace(X[0]),
    "bound_name": lambda ort: bound(ort, name="q"),
    "bound_no_input": lambda ort: bound(ort, x=None),
    "bound_no_output": lambda ort: bound(ort, output=None),
    "bound_output_name": lambda ort: bound(ort, output="q"),
    "bound_type": lambda ort: bound(ort, x=X.astype(np.float64)),
    "bound_small_buffer": lambda ort: bound(ort, buffer=np.zeros((2, 2), np.float32)),
    "bound_large_buffer": lambda ort: bound(ort, buffer=np.zeros((4, 2), np.float32)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_what_catches_a_fault_there_catches_it_here(fault):
    with pytest.raises(Exception, match=r".") as caught:
        FAULTS[fault](real)
    name = caught.type.__name__
    with pytest.raises(getattr(our_errors, name) if hasattr(real_errors, name) else caught.type):
        FAULTS[fault](ours)


@pytest.mark.parametrize(
    "call",
    [
        ("add_session_config_entry", "optimization.enable_gelu_approximation", "1"),
        ("add_session_config_entry", "session.load_model_format", "ORT"),
        ("add_session_config_entry", "session.of_a_later_release", "1"),
        ("add_initializer", "b", None),
        ("add_external_initializers", ["b"], [None]),
        ("add_free_dimension_override_by_denotation", "DATA_BATCH", 1),
        ("register_custom_ops_library", "library.so"),
    ],
    ids=lambda call: f"{call[0]}-{call[1]}",
)
def test_an_option_that_could_change_answers_is_refused(call):
    with pytest.raises(our_errors.NotImplemented, match="tare does not support"):
        with_options(ours, *call)


def test_options_reach_the_session(monkeypatch):
    calls, session = [], tare.Session
    monkeypatch.setattr(tare, "Session", lambda _, **given: calls.append(given) or session(_))
    monkeypatch.setattr(ours.InferenceSession, "_seed", None)
    with_options(ours, "add_session_config_entry", "session.disable_quant_qdq", "1")
    ours.set_seed(5)
    options = ours.SessionOptions()
    options.intra_op_num_threads = 3
    load(ours, GRAPH, options)
    options.graph_optimization_level = ours.GraphOptimizationLevel.ORT_DISABLE_ALL
    load(ours, GRAPH, options)
    assert [(call["threads"], call["optimize"], call["seed"]) for call in calls] == [
        (0, False, None),
        (3, True, 5),
        (3, False, 5),
    ]


@pytest.mark.parametrize(
    ("option", "value"), [("enable_profiling", True), ("optimized_model_filepath", "better.onnx")]
)
def test_a_file_that_will_not_be_written_is_a_warning_at_the_callers_line(option, value):
    options = ours.SessionOptions()
    setattr(options, option, value)
    with warnings.catch_warnings(record=True, action="always") as caught:
        load(ours, GRAPH, options)
    assert [warning.filename for warning in caught] == [__file__]


def test_another_thread_terminates_a_run_and_the_options_then_serve_again():
    session = load(
        ours,
        """g (int64 trips) => (float y) <float one = {1}> {
        y = Loop(trips, "", one) <body = b (int64 i, bool go, float a) => (bool on, float sum) {
            on = Identity(go)
            sum = Add(a, one) }> }""",
    )
    options = ours.RunOptions()
    threading.Thread(target=lambda: time.sleep(0.05) or setattr(options, "terminate", True)).start()
    with pytest.raises(our_errors.Fail, match="cancelled"):
        session.run(None, {"trips": np.array(2**62)}, options)
    options.terminate = False
    assert session.run(None, {"trips": np.array(2)}, options) == [3]
