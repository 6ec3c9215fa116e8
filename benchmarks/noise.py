"""Gives the error of each variant in quantized.py against its float model's recorded answers."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from compare import HERE
from peer import import_onnxruntime, read_inputs
from quantized import VARIANTS


def signal_to_noise(case: Path, answer: Callable[[list[str]], Any]) -> float:
    """In decibels, of the first output, over all the data sets."""
    signal = noise = 0.0
    for data_set in case.glob("test_data_set_*"):
        exact = onnx.numpy_helper.to_array(onnx.load_tensor(data_set / "output_0.pb"))
        given = answer([str(path) for path in sorted(data_set.glob("input_*.pb"))])
        signal += float(np.sum(np.square(exact, dtype=np.float64)))
        noise += float(np.sum(np.square(given - exact, dtype=np.float64)))
    return float(10 * np.log10(signal / noise))


def of_both(case: Path, tare: Path) -> tuple[float, float]:
    """Ours, and ONNX Runtime's."""
    model = str(case / "model.onnx")
    run: Callable[[Any], Any] = import_onnxruntime()(model, 2, {})

    def ours(files: list[str]) -> object:
        with tempfile.TemporaryDirectory() as folder:
            command = [str(tare), "run", model, *files, "-o", folder, "--json"]
            return np.load(json.loads(subprocess.check_output(command))["outputs"][0]["file"])

    def theirs(files: list[str]) -> object:
        return run(read_inputs(files, []))[0]

    return signal_to_noise(case, ours), signal_to_noise(case, theirs)


def main() -> None:
    """Prints a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, default=HERE.parent / "build" / "bin" / "tare")
    tare = parser.parse_args().tare
    print("| signal to noise, dB | tare | onnxruntime |\n| --- | ---: | ---: |")
    for name, workload in VARIANTS.items():
        print("| {} | {:.1f} | {:.1f} |".format(name, *of_both(workload.model, tare)))


if __name__ == "__main__":
    main()
