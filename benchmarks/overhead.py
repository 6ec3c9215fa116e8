"""What tare spends outside its kernels, beside ONNX Runtime, on one thread and from Python."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

import tare

Inputs = dict[str, NDArray[Any]]
STEPS = 1500
WIDTH = 16
# Each operator with the shape of its weight, in an order in which neither runtime merges any.
CHAINS: dict[str, Sequence[tuple[str, tuple[int, ...] | None]]] = {
    "elementwise": (("Add", (WIDTH,)), ("Tanh", None), ("Mul", (WIDTH,)), ("Abs", None)),
    "mixed": (("MatMul", (WIDTH, WIDTH)), ("Softmax", None), ("Sub", (WIDTH,)), ("Tanh", None)),
}
BERT = Path(__file__).parents[1] / "models" / "exported" / "tiny_bert" / "model.onnx"
ROUNDS = 15


def write_chain(kind: str, path: Path) -> None:
    """Each step has a weight of its own."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for step, (op, shape) in zip(range(STEPS), itertools.cycle(CHAINS[kind]), strict=False):
        inputs = [f"v{step}"]
        if shape:
            inputs.append(f"w{step}")
            weights.append(numpy_helper.from_array(random.random(shape, np.float32), inputs[1]))
        nodes.append(helper.make_node(op, inputs, [f"v{step + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"v{step}", TensorProto.FLOAT, [1, WIDTH])
        for step in (0, STEPS)
    )
    graph = helper.make_graph(nodes, kind, [first], [last], weights)
    onnx.save(
        helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]), path
    )


def load_peer(model: Path, optimised: Path | None = None) -> onnxruntime.InferenceSession:
    """With every optimisation, and saving their result if `optimised` is given."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = str(optimised or "")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def expect_no_merging(model: Path, command: Path) -> None:
    """Ends the program unless both runtimes run every step."""
    optimised = model.with_name("optimised.onnx")
    load_peer(model, optimised)
    plan = json.loads(subprocess.check_output([command, "plan", model, "--steps", "--json"]))
    counts = (
        sum(line.split()[0] == "launch" for line in plan["steps"]),
        len(onnx.load(optimised).graph.node),
    )
    if counts != (STEPS, STEPS):
        sys.exit(f"of {STEPS} steps, tare and ONNX Runtime run {counts}")


def mean_microseconds(run: Callable[[Inputs], object], requests: Sequence[Inputs]) -> float:
    """Of one pass through the requests."""
    start = time.perf_counter()
    for request in requests:
        run(request)
    return 1e6 * (time.perf_counter() - start) / len(requests)


def compare(name: str, model: Path, requests: Sequence[Inputs], *, fresh: bool = False) -> None:
    """Prints a row. With `fresh`, each round has new sessions, which have met no shape."""
    rounds = []
    for turn in range(ROUNDS):
        if fresh or turn == 0:
            ours, peer = tare.Session(model, threads=1), load_peer(model)
            answer = next(iter(ours.run(requests[0]).values()))
            np.testing.assert_allclose(answer, peer.run(None, requests[0])[0], rtol=1e-4, atol=1e-5)
        runs = (ours.run, lambda inputs, peer=peer: peer.run(None, inputs))
        rounds.append([mean_microseconds(run, requests) for run in runs])
    mine, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"| {name} | {mine:.0f} | {theirs:.0f} | {theirs / mine:.2f} |", flush=True)


def sentences() -> list[Inputs]:
    """Batches of 1 to 3, with 4 to 43 tokens."""
    random = np.random.default_rng(0)
    return [
        {"input_ids": random.integers(1000, size=shape), "attention_mask": np.ones(shape, np.int64)}
        for shape in itertools.product(range(1, 4), range(4, 44))
    ]


def main() -> None:
    """The runtimes take turns, and each figure is the median of the rounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, default=Path("build/bin/tare"))
    parser.add_argument("--bert", type=Path, default=BERT)
    arguments = parser.parse_args()
    print("| Work | tare, µs | ONNX Runtime, µs | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "chain.onnx"
        for kind in CHAINS:
            write_chain(kind, model)
            expect_no_merging(model, arguments.tare)
            compare(f"{kind} chain", model, 50 * [{"v0": np.ones((1, WIDTH), np.float32)}])
    compare("BERT, 120 shapes in turn", arguments.bert, sentences())
    compare("BERT, each shape for the first time", arguments.bert, sentences(), fresh=True)


if __name__ == "__main__":
    main()
