"""Does for another runtime what `tare bench --json` does for tare."""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
Run = Callable[[Inputs], object]
Load = Callable[[str, int, Inputs], Run]


def import_onnxruntime() -> Load:
    """ONNX Runtime with its defaults, which turn on every optimisation."""
    import onnxruntime  # noqa: PLC0415

    def load(model: str, threads: int, _: Inputs) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return lambda inputs: session.run(None, inputs)

    return load


def import_tare() -> Load:
    """Our own package, so that it can be measured just as a peer is."""
    import tare  # noqa: PLC0415

    return lambda model, threads, _: tare.Session(model, threads=threads).run


def import_openvino() -> Load:
    """OpenVINO held to float32, and told the input shapes, as tare is."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It reports usage.
    import openvino  # noqa: PLC0415

    def load(model: str, threads: int, example: Inputs) -> Run:
        core = openvino.Core()
        graph = core.read_model(model)
        graph.reshape({name: list(array.shape) for name, array in example.items()})
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "PERFORMANCE_HINT": "LATENCY",
        }
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)

    return load


def read_inputs(files: list[str], shapes: list[str]) -> Inputs:
    """Recorded tensors carry their names. Seeded ones are float32."""
    tensors = map(onnx.load_tensor, files)
    inputs = {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors}
    for argument in shapes:
        name, sizes = argument.split("=")
        inputs[name] = np.random.default_rng(0).random([*map(int, sizes.split("x"))], np.float32)
    return inputs


def milliseconds(action: Callable[[], object]) -> float:
    """Times one call."""
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    """Prints the figures as JSON."""
    importers = {
        "onnxruntime": import_onnxruntime,
        "openvino": import_openvino,
        "tare": import_tare,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=importers)
    parser.add_argument("model")
    parser.add_argument("files", nargs="*")
    parser.add_argument("--shape", action="append", default=[])
    parser.add_argument("--runs", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()

    load = importers[options.peer]()
    inputs = read_inputs(options.files, options.shape)
    figures: dict[str, float] = {"baseline_kib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}
    start = time.perf_counter()
    run = load(options.model, options.threads, inputs)
    figures["load_ms"] = 1000 * (time.perf_counter() - start)
    figures["first_run_ms"] = milliseconds(lambda: run(inputs))
    figures["min_ms"] = min(milliseconds(lambda: run(inputs)) for _ in range(options.runs))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
