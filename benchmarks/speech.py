"""Measures two published voices and the Fourier operators beside ONNX Runtime.

The voices are fetched from Hugging Face. Piper's noise is off, so that both say as much.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import numpy_helper

from compare import HERE, Workload, compare, print_table

Inputs = dict[str, NDArray[Any]]
Case = tuple[Path | onnx.ModelProto, Inputs]

SENTENCE = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001 - Phonemes.


def piper() -> Case:
    """The LJSpeech voice."""
    names = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    settings = Path(hf_hub_download(names[0], names[1] + ".json"))
    ids = json.loads(settings.read_text())["phoneme_id_map"]
    spaced = [number for symbol in f"^{SENTENCE}" for number in ids[symbol] + ids["_"]] + ids["$"]
    return Path(hf_hub_download(*names)), {
        "input": np.array([spaced]),
        "input_lengths": np.array([len(spaced)]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def kokoro() -> Case:
    """With a seeded style in the place of a voice."""
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    tokenizer = Path(hf_hub_download(repository, "tokenizer.json"))
    ids = json.loads(tokenizer.read_text())["model"]["vocab"]
    return Path(hf_hub_download(repository, "onnx/model.onnx")), {
        "input_ids": np.array([[0, *(ids[symbol] for symbol in SENTENCE), 0]]),
        "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }


def on_signal(node: str, *shape: int) -> Case:
    """One node, which may use the constants of Whisper's spectrogram."""
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 20]>
        g (float[?, ?, ?] x) => (y) <int64 hop = {{160}}, int64 size = {{400}}> {{
            window = HannWindow(size)
            y = {node} }}""")
    return model, {"x": np.random.default_rng(0).random(shape, np.float32)}


VOICES = {"piper": piper, "kokoro": kokoro}
CASES: dict[str, Callable[[], Case]] = {
    **VOICES,
    "stft": lambda: on_signal("STFT(x, hop, window, size)", 1, 480_000, 1),
    "dft_1024": lambda: on_signal("DFT(x)", 256, 1024, 2),
    "dft_prime": lambda: on_signal("DFT(x)", 1, 65537, 2),
}


def write_case(folder: Path, case: Case) -> Workload:
    """In ONNX's test layout."""
    model, inputs = case
    (folder / "test_data_set_0").mkdir(parents=True)
    if isinstance(model, Path):
        (folder / "model.onnx").symlink_to(model)
    else:
        onnx.save(model, folder / "model.onnx")
    for index, (name, array) in enumerate(inputs.items()):
        file = folder / "test_data_set_0" / f"input_{index}.pb"
        onnx.save_tensor(numpy_helper.from_array(array, name), file)
    return Workload(folder, runs=2)


def main() -> None:
    """Prints one table for each measure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--tare", type=Path, default=HERE.parent / "build" / "bin" / "tare")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.set_defaults(peers=["onnxruntime"], from_python=False)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        results = {
            name: compare(write_case(Path(folder, name), CASES[name]()), options)
            for name in options.names or CASES
        }
    print_table("run, ms", results, options.peers)
    # A child's peak starts from this process's own, which is more than one node takes.
    if voices := {name: results[name] for name in VOICES if name in results}:
        print_table("file to first answer, ms", voices, options.peers)
        print_table("peak resident, MiB", voices, options.peers)


if __name__ == "__main__":
    main()
