"""DFT and STFT against NumPy and ONNX Runtime, the windows, and MelWeightMatrix."""

import numpy as np
import pytest
from onnx import TensorProto

from support.command import assert_same
from support.graphs import f32, floats, single_node
from support.sweeps import Batch, combinations, sweep


def as_complex(parts):
    wide = parts.astype(np.float64)
    return wide[..., 0] + 1j * wide[..., 1] if parts.shape[-1] == 2 else wide[..., 0]


def as_parts(numbers, kind):
    parts = [numbers.real, numbers.imag] if np.iscomplexobj(numbers) else [numbers]
    return np.stack(parts, axis=-1).astype(kind)


def numpy_dft(x, length, axis, inverse, onesided):
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    return as_parts(transform(as_complex(x), length, axis % x.ndim), x.dtype)


def expect(batch, label, op, arrays, answer, **options):
    model, inputs = single_node(op, *arrays, **options)
    batch.add(model, inputs, [(str(label), answer, 1e-6)], ())


# Every radix alone and with others, and primes on both sides of a padded length.
LENGTHS = [1, 2, 3, 4, 5, 7, 8, 11, 12, 13, 17, 49, 60, 97, 210, 400, 512, 1031, 2 * 1009]


def test_dft_matches_numpy_at_every_kind_of_length(each_device):
    batch = Batch()
    for case in combinations({"length": LENGTHS, "inverse": [0, 1], "onesided": [0, 1]}):
        length, inverse, onesided = case.values()
        given = length // 2 + 1 if inverse and onesided else length
        x = floats(3, given, 1 if onesided and not inverse else 2)
        answer = numpy_dft(x, length, 1, inverse, onesided)
        expect(
            batch, case, "DFT", (x, np.int64(length)), answer, inverse=inverse, onesided=onesided
        )
    batch.run_on(each_device)


def test_dft_pads_or_cuts_any_axis_at_either_opset(each_device):
    batch = Batch()
    choices = {"axis": [0, 1, -2], "length": [None, 4, 13], "inverse": [0, 1], "onesided": [0, 1]}
    for case in combinations(choices):
        axis, length, inverse, onesided = case.values()
        x = floats(6, 5, 9, 2 if inverse else 1)
        answer = numpy_dft(x, length, axis, inverse, onesided)
        given = None if length is None else np.int32(length)
        flags = {"inverse": inverse, "onesided": onesided}
        expect(batch, case, "DFT", (x, given), answer, opset=17, axis=axis, **flags)
        expect(batch, case, "DFT", (x, given, np.int64(axis)), answer, opset=20, **flags)
    expect(batch, "axis 1", "DFT", (x,), numpy_dft(x, None, 1, 0, 0), opset=17)
    expect(batch, "axis -2", "DFT", (x,), numpy_dft(x, None, 2, 0, 0), opset=20)
    batch.run_on(each_device)


@pytest.mark.parametrize("shape", [(1, 65537, 2), (2001, 280, 1)], ids=["one prime", "many"])
def test_float64_keeps_its_digits_over_batches_and_threads(each_device, shape):
    x = floats(*shape).astype(np.float64)
    outputs = each_device.compute(*single_node("DFT", x), "--threads=3")
    assert_same(outputs, [numpy_dft(x, None, 1, 0, 0)], rtol=0, atol=1e-11)


@pytest.mark.parametrize("length", [20, 22])
def test_the_phase_at_a_real_spectrums_ends_is_numpys_in_pytorchs_spelling(each_device, length):
    x = floats(60, length, 1)
    (spectrum,) = each_device.compute(*single_node("DFT", x, onesided=1))
    real, imaginary = spectrum[:, [0, -1]].T
    phase = np.arctan(imaginary / real) + (real < 0) * np.where(imaginary > 0, np.pi, -np.pi)
    assert_same([phase], [np.angle(np.fft.rfft(as_complex(x))[:, [0, -1]].T)], atol=1e-30)


@sweep(length=[8, 20, 23], hop=[1, 5, 32], onesided=[0, 1], window=[False, True])
def test_stft(check, case):
    length = np.int64(case["length"])
    window = floats(length) if case["window"] else None
    for signal in (floats(2, 71, 1), floats(2, 71)):
        arrays = signal, np.int64(case["hop"]), window, length
        check("STFT", *arrays, onesided=case["onesided"], atol=1e-3)


def test_stft_of_a_complex_signal_takes_its_length_from_the_window(each_device):
    signal, window = floats(2, 50, 2), floats(11)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(signal), 11, axis=1)[:, ::4]
    outputs = each_device.compute(*single_node("STFT", signal, np.int64(4), window, onesided=0))
    assert_same(outputs, [as_parts(np.fft.fft(frames * window), np.float32)])


@sweep(
    op=["HannWindow", "HammingWindow", "BlackmanWindow"],
    size=[2, 9, 400, 1500],
    periodic=[0, 1],
    kind=[TensorProto.FLOAT, TensorProto.DOUBLE],
)
def test_windows(check, case):
    size = np.array(case["size"])
    check(case["op"], size, periodic=case["periodic"], output_datatype=case["kind"])


def test_a_symmetric_window_of_one_is_one_as_in_numpy(each_device):
    model = single_node("HannWindow", np.int32(1), periodic=0, output_datatype=TensorProto.FLOAT16)
    assert_same(each_device.compute(*model), [np.hanning(1).astype(np.float16)])


@sweep(bands=[1, 8, 80], length=[16, 400, 1023], edges=[(0, 8000), (125, 3800)])
def test_mel_weight_matrix(check, case):
    sizes = map(np.array, (case["bands"], case["length"], 16001))
    check("MelWeightMatrix", *sizes, *map(np.float32, case["edges"]))


ONE = np.int64(1)


@pytest.mark.parametrize(
    ("message", "op", "arrays"),
    [
        ("a last axis of 1", "DFT", (floats(4, 3),)),
        ("parts of a number", "DFT", (floats(4, 2), None, np.int64(-1))),
        ("length is 0", "DFT", (floats(4, 2), np.int64(0))),
        ("it may reach", "DFT", (floats(4, 2), np.int64(2**40))),
        ("frame_step is 0", "STFT", (floats(1, 8, 1), np.int64(0), floats(4))),
        ("shorter than a frame", "STFT", (floats(1, 3, 1), ONE, floats(4))),
        ("a window of shape [5]", "STFT", (floats(1, 8, 1), ONE, floats(4), np.int64(5))),
        ("size is -1", "HannWindow", (-ONE,)),
        ("half of the rate", "MelWeightMatrix", (ONE, 16 * ONE, 100 * ONE, *f32(0, 90))),
        ("sample_rate is 0", "MelWeightMatrix", (ONE, ONE, 0 * ONE, *f32(0, 0))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_refused(tare, message, op, arrays):
    error = tare.fails("run", *tare.save(*single_node(op, *arrays)))
    assert f"node 'under_test' ({op})" in error
    assert message in error
