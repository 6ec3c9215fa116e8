"""What a call from Python adds to a one-node model, beside the same run from C++."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import tare

GRAPH = """<ir_version: 10, opset_import: ["" : 21]>
one_node (float[1, 16] x) => (float[1, 16] y) { y = Relu(x) }"""
RUNS = 20_000
ROUNDS = 7


def median_microseconds(call: Callable[[], object]) -> float:
    """Times each call by itself, as `tare bench` does."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times) / 1e3


def from_cpp(command: Path, model: Path) -> float:
    """The median, in microseconds."""
    words = [str(command), "bench", str(model), f"--runs={RUNS}", "--threads=1", "--json"]
    return 1e3 * float(json.loads(subprocess.check_output(words))["median_ms"])


def main() -> None:
    """Takes turns among the three, so that a change in the machine's load meets them all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, default=Path("build/bin/tare"))
    command = parser.parse_args().tare
    inputs = {"x": np.ones((1, 16), np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        onnx.save(onnx.parser.parse_model(GRAPH), model)
        session, peer = tare.Session(model, threads=1), onnxruntime.InferenceSession(model)
        rounds = [
            (
                from_cpp(command, model),
                median_microseconds(lambda: session.run(inputs)),
                median_microseconds(lambda: peer.run(None, inputs)),
            )
            for _ in range(ROUNDS)
        ]
    cpp, python, peers = map(statistics.median, zip(*rounds, strict=True))
    print(f"from C++: {cpp:.1f} µs; from Python: {python:.1f} µs, which adds {python - cpp:.1f}")
    print(f"ONNX Runtime {onnxruntime.__version__} from Python: {peers:.1f} µs")


if __name__ == "__main__":
    main()
