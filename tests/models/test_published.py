"""Files exactly as others have published them, held to ONNX Runtime."""

import json
import wave

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from support.graphs import f32, i64, peer_outputs, port
from support.published import fetch

pytestmark = pytest.mark.slow

PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
MINILM = "Xenova/all-MiniLM-L6-v2"
PHONEMES = "həlˈoʊ wˈɜːld."  # noqa: RUF001 - "Hello world.", in the phonetic alphabet.


def decibels(ours, theirs):
    """The answer's power over that of the error."""
    assert ours.shape == theirs.shape
    return 10 * np.log10(np.sum(np.float64(theirs) ** 2) / np.sum(np.float64(ours - theirs) ** 2))


def run_file(tare, file, inputs, *flags):
    np.savez(tare.folder / "inputs.npz", **inputs)
    report = tare.json("run", file, "inputs.npz", "-o", "outputs", *flags)
    assert report["cpu_fallbacks"] == []
    return tare.written(report)


def run_in_the_peer(file, inputs):
    return onnxruntime.InferenceSession(file).run(None, inputs)


def nodes_of(model, op):
    return [node for node in model.graph.node if node.op_type == op]


def show(model, *names):
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))


def replace(model, node, array):
    """Makes an input of the node's result, and gives that input."""
    model.graph.input.append(port(node.output[0], array))
    model.graph.node.remove(node)
    return {node.output[0]: array}


def piper_inputs(noise):
    ids = json.loads(fetch(PIPER[0], PIPER[1] + ".json").read_text())["phoneme_id_map"]
    spaced = [number for symbol in f"^{PHONEMES}" for number in ids[symbol] + ids["_"]] + ids["$"]
    scales = f32(0.667 * noise, 1, 0.8 * noise)
    return {"input": i64(spaced), "input_lengths": i64(len(spaced)), "scales": scales}


def test_piper_with_no_noise(each_device):
    file, inputs = fetch(*PIPER), piper_inputs(noise=0)
    assert decibels(*run_file(each_device, file, inputs), *run_in_the_peer(file, inputs)) > 70


def test_piper_says_what_the_peer_says_with_the_same_noise(tare):
    file, inputs = fetch(*PIPER), piper_inputs(noise=1)
    (sound,) = run_file(tare, file, inputs, "--seed=1")
    assert sound.tobytes() != run_file(tare, file, inputs, "--seed=2")[0].tobytes()

    model = onnx.load(file)
    draws = nodes_of(model, "RandomNormalLike")
    show(model, *(node.output[0] for node in draws))
    noises = tare.compute(model, inputs, "--seed=1")[1:]
    for node, noise in zip(draws, noises, strict=True):
        inputs |= replace(model, node, noise)
    assert decibels(sound, peer_outputs(model, inputs)[0]) > 70


def test_the_example_writes_a_sound(example):
    fetch(*PIPER)
    exec(example, {})
    with wave.open("hello.wav") as sound:
        assert 0.5 < sound.getnframes() / sound.getframerate() < 3
        assert np.frombuffer(sound.readframes(sound.getnframes()), np.int16).std() > 300


def kokoro_inputs():
    ids = json.loads(fetch(KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    tokens = i64([0, *(ids[symbol] for symbol in PHONEMES), 0])
    return {"input_ids": tokens, "style": style, "speed": f32(1)}


def spectrogram(sound):
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 512)[::128]
    return np.abs(np.fft.rfft(frames * np.hanning(512)))


def reader_of(model, op, node):
    (reader,) = (other for other in nodes_of(model, op) if node.output[0] in other.input)
    return reader


def kokoro_and_its_phases():
    """Those of empty bins are rounding error, which makes them this model's noise."""
    model = onnx.load(fetch(KOKORO, "onnx/model.onnx"))
    return model, reader_of(model, "Where", *nodes_of(model, "Atan"))


def test_kokoro_is_nearer_than_the_peer_to_how_it_sounds_with_pytorchs_phases(tare):
    """No runtime can be close: a millionth more style moves that sound by a quarter."""
    torch = pytest.importorskip("torch", reason="`make models` installs PyTorch")
    inputs = kokoro_inputs()
    (ours,) = run_file(tare, fetch(KOKORO, "onnx/model.onnx"), inputs)

    model, choice = kokoro_and_its_phases()
    show(model, nodes_of(model, "STFT")[0].input[0])
    theirs, tone = peer_outputs(model, inputs)
    spectrum = torch.tensor(tone).stft(
        20, 5, window=torch.hann_window(20), center=False, return_complex=True
    )
    meant = spectrogram(
        peer_outputs(model, inputs | replace(model, choice, spectrum.angle().numpy()))[0]
    )
    assert decibels(spectrogram(ours), meant) > decibels(spectrogram(theirs), meant) + 4


def test_kokoro_says_what_the_peer_says_from_the_same_spectrum(each_device):
    (model, choice), inputs = kokoro_and_its_phases(), kokoro_inputs()
    features = reader_of(model, "Concat", choice)
    show(model, nodes_of(model, "STFT")[0].output[0], features.output[0])
    sound, spectrum, given = peer_outputs(model, inputs)
    ours = each_device.compute(model, inputs | replace(model, features, given))
    # The tone that it analyses has added up its pitch over the whole sound, in float32.
    assert decibels(ours[1], spectrum) > 40
    assert decibels(ours[0], sound) > 70


def test_quantised_minilm_is_as_near_to_the_float_model_as_in_the_peer(each_device):
    ids = json.loads(fetch(MINILM, "tokenizer.json").read_text())["model"]["vocab"]
    text = "[CLS] the quick brown fox jumps over the lazy dog , and runs into the woods . [SEP]"
    tokens = i64([ids[word] for word in text.split()])
    inputs = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    (exact,) = run_in_the_peer(fetch(MINILM, "onnx/model.onnx"), inputs)
    file = fetch(MINILM, "onnx/model_quantized.onnx")
    (ours,), (theirs,) = run_file(each_device, file, inputs), run_in_the_peer(file, inputs)
    assert decibels(ours, exact) > decibels(theirs, exact) - 1.5
