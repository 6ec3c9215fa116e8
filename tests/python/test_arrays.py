"""The arrays that a session takes and gives."""

import mmap
import sys

import ml_dtypes
import numpy as np
import pytest

from support.graphs import floats, single_node
from support.package import tare

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = ["bool", "float16", "float32", "float64", ml_dtypes.bfloat16, *INTEGERS]


class Foreign:
    """An array of some other library, which speaks only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


FORMS = {
    "fortran": np.asfortranarray,
    "every other": lambda array: array[::2, ::3],
    "reversed": lambda array: array[::-1, ::-1],
    "broadcast": lambda array: np.broadcast_to(array[0], array.shape),
    "empty": lambda array: array[:0],
    "read-only": read_only,
    "misaligned": misaligned,
    "big-endian": lambda array: array.astype(">f4"),
    "field": field_of_records,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_gives_the_same_answer(negation, form):
    x = FORMS[form](floats(4, 6))
    before = x.copy()
    np.testing.assert_array_equal(tare.Session(negation).run({"x": x})["y"], -before)
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("big-endian", "field")])
def test_so_it_does_through_dlpack(negation, form):
    x = FORMS[form](floats(4, 6))
    np.testing.assert_array_equal(tare.Session(negation).run({"x": Foreign(x)})["y"], -x)


@pytest.mark.parametrize("dtype", TYPES, ids=lambda dtype: np.dtype(dtype).name)
def test_every_type_goes_in_and_comes_out(saved, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype).T
    y = tare.Session(saved(single_node("Transpose", x)[0])).run({"x0": x})["y0"]
    np.testing.assert_array_equal(y, x.T, strict=True)


@pytest.mark.parametrize("wrap", [read_only, Foreign])
def test_any_byte_but_zero_is_true_and_costs_no_more_of_the_budget(saved, wrap):
    model = saved("""g (bool[n] a, bool[n] b) => (bool[n] no, bool[n] odd, float[n] y, bool[n] c) {
        no = Not(a)  odd = Xor(a, b)  y = Cast<to=1>(a)  c = Identity(a) }""")
    stored = np.tile(np.uint8([255, 2, 1, 0, 128]), 2000)
    a, b = stored != 0, np.arange(stored.size) % 2 == 0
    limit = tare.Session(model).plan({"a": a.shape, "b": b.shape}).total_bytes
    outputs = tare.Session(model, memory_limit=limit).run({"a": wrap(stored.view(bool)), "b": b})
    for output, expected in zip(outputs.values(), [~a, a ^ b, a.astype("f"), a], strict=True):
        assert output.tobytes() == expected.tobytes()
    assert stored[0] == 255


def test_a_scalar_is_an_array_with_no_axes(saved):
    session = tare.Session(saved("g (float x) => (float y) { y = Neg(x) }"))
    y = session.run({"x": np.float32(3)})["y"]
    np.testing.assert_array_equal(y, np.array(-3, np.float32), strict=True)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_an_input_is_not_copied(saved, wrap):
    session = tare.Session(saved("g (uint8[n] x) => (int64[1] y) { y = Shape(x) }"))
    x = np.frombuffer(mmap.mmap(-1, 1 << 20, prot=0), np.uint8)  # To read it would be to crash.
    holders = sys.getrefcount(x)
    assert session.run({"x": wrap(x)})["y"] == x.size
    assert sys.getrefcount(x) == holders


def test_an_output_is_the_sessions_own_memory_until_its_last_view_goes(negation):
    session = tare.Session(negation)
    y = session.run({"x": floats(64, 64)})["y"]
    view = np.from_dlpack(y)
    assert np.shares_memory(view, y)
    assert y.flags.writeable
    del y
    assert session.memory().used_bytes == view.nbytes
    del view
    assert session.memory().used_bytes == 0


@pytest.mark.parametrize(
    ("inputs", "error", "words"),
    [
        ({"x": np.zeros((1, 1))}, tare.InvalidArgumentError, "expected float32.*got float64"),
        ({"x": floats(3)}, tare.InvalidArgumentError, r"got float32 \[3\]"),
        ({"x": floats(*[1] * 13)}, tare.Error, "input 'x'"),
        ({"x": np.array([["a"]])}, tare.InvalidArgumentError, "input 'x': arrays of <U1"),
        ({"x": np.zeros((1, 1), np.longdouble)}, tare.InvalidArgumentError, "input 'x'"),
        ({"x": Foreign(np.zeros((1, 1), complex))}, tare.InvalidArgumentError, "complex"),
        ({"x": Foreign(np.zeros((1, 1), ">f4"))}, tare.InvalidArgumentError, "DLPack"),
        ({"y": floats(1, 1)}, tare.InvalidArgumentError, "no input named 'y'"),
        ({}, tare.InvalidArgumentError, "'x' is missing"),
        ({"x": [[1.0]]}, TypeError, "input 'x'.*got list"),
        ({"x": None}, TypeError, "got NoneType"),
        ({0: floats(1, 1)}, TypeError, "must be a string"),
        (floats(1, 1), TypeError, "expected a mapping"),
    ],
)
def test_other_inputs_are_refused(negation, inputs, error, words):
    with pytest.raises(error, match=words):
        tare.Session(negation).run(inputs)


@pytest.mark.slow
def test_pytorchs_lazy_tensors_give_the_values_that_they_show_or_are_refused(negation):
    import torch  # noqa: PLC0415

    session = tare.Session(negation)
    z = torch.tensor([[1 + 2j, 3 - 4j]]).conj()
    assert z.imag.is_neg()
    assert session.run({"x": z.imag})["y"].tolist() == [[2, -4]]
    no_memory = torch._efficientzerotensor(2, 3), torch.ones(2, 3, device="meta")
    for x in (z, z.real.to_sparse(), *no_memory, no_memory[0].T):
        with pytest.raises(tare.InvalidArgumentError, match="'x'"):
            session.run({"x": x})


@pytest.mark.slow
def test_pytorchs_tensors_go_in_and_out(saved):
    import torch  # noqa: PLC0415

    session = tare.Session(saved("g (bfloat16[n, m] x) => (float[n, m] y) { y = Cast<to=1>(x) }"))
    x = torch.rand(3, 5, requires_grad=True).to(torch.bfloat16).T
    y = session.run({"x": x})["y"]
    assert torch.from_dlpack(y).data_ptr() == y.ctypes.data
    assert torch.equal(torch.from_dlpack(y), x.float())
