"""Times each operator that lies between the big kernels beside a copy of the same bytes.

All read one tensor, in each layout, in one model that is run without optimisation so that none are
merged. A time is the least over the rounds, from the trace of `tare bench`.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx

SHAPE = (1, 64, 112, 112)
SLOW = 2
CONSTANTS = {
    "each": np.full((64, 1, 1), 0.5, np.float32),
    "channels": np.ones(64, np.float32),
    "row": np.ones(112, np.float32),
    "filters": np.ones((64, 1, 1, 1), np.float32),
    "two": np.array(2, np.float32),
    "twice": np.array([1, 1, 2, 2], np.float32),
    "second": np.array([1]),
    "last": np.array([3]),
    "border": np.array([0, 0, 1, 1] * 2),
}
UNARY = """Abs Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Log Mish Neg
    Reciprocal Relu Round Selu Sigmoid Sign Sin Softplus Sqrt Tanh
    GlobalAveragePool GlobalMaxPool"""
NODES = [
    "Split<num_outputs=1>(x)",  # The copy.
    *(f"{op}(x)" for op in UNARY.split()),
    *(
        f"{op}(x, {other})"
        for op in ("Add", "Mul", "Div", "Max", "PRelu")
        for other in ("x", "each")
    ),
    *(
        f"{op}(x, {axes})"
        for op in ("ReduceMean", "ReduceMax", "ReduceL2")
        for axes in ("second", "last")
    ),
    "Pow(x, two)",
    "Clip(x, , two)",
    "Where(mask, x, two)",
    "BatchNormalization(x, channels, channels, channels, channels)",
    "InstanceNormalization(x, channels, channels)",
    "GroupNormalization<num_groups=8>(x, channels, channels)",
    "LayerNormalization(x, row, row)",
    "Softmax(x)",
    "Softmax<axis=1>(x)",
    "LogSoftmax(x)",
    "MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)",
    "MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)",
    "AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)",
    "AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)",
    "Resize(x, , twice)",
    'Resize<mode="linear">(x, , twice)',
    "Concat<axis=1>(x, x)",
    "Pad(x, border)",
    "Transpose<perm=[0,1,3,2]>(x)",
]


def model_in(channels_last: bool) -> onnx.ModelProto:
    """A convolution is what makes the tensor channels-last."""
    first = "Conv<group=64>(image, filters)" if channels_last else "Abs(image)"
    body = "\n".join(f"y{index} = {node}" for index, node in enumerate(NODES))
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 21]>
        glue (float{list(SHAPE)} image) => (float sum) {{
            x = {first} mask = Less(x, two) {body} sum = ReduceSum<keepdims=0>(x)
        }}"""
    )
    for name, array in CONSTANTS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node, text in zip(model.graph.node[2:], NODES, strict=False):
        node.name = text
    return model


def ratios(tare: Path, channels_last: bool, threads: int, rounds: int) -> dict[str, float]:
    """Each node's time for a byte that it reads or writes, over the copy's."""
    costs = dict.fromkeys(NODES, math.inf)
    with tempfile.TemporaryDirectory() as folder:
        model, image, trace = (Path(folder) / name for name in ("m.onnx", "x.npy", "trace.json"))
        onnx.save(model_in(channels_last), model)
        np.save(image, np.random.default_rng(0).random(SHAPE, np.float32) + 0.5)
        flags = ["--no-optimize", "--runs=2", f"--threads={threads}", f"--trace={trace}"]
        for _ in range(rounds):
            subprocess.run([tare, "bench", model, image, *flags], check=True, capture_output=True)
            for event in json.loads(trace.read_text())["traceEvents"]:
                if (name := event["args"].get("node")) in costs:
                    moved = math.prod(SHAPE) + math.prod(json.loads(event["args"]["output"]))
                    costs[name] = min(costs[name], event["dur"] / moved)
    return {name: cost / costs[NODES[0]] for name, cost in costs.items()}


def main() -> None:
    """Prints a Markdown table of the slow ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parent.parent / "build" / "bin" / "tare"
    parser.add_argument("--tare", type=Path, default=default)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--all", action="store_true", help="list the fast ones too")
    options = parser.parse_args()
    rows, last = (
        ratios(options.tare, each, options.threads, options.rounds) for each in (False, True)
    )
    slow = [name for name in NODES if max(rows[name], last[name]) > SLOW]
    print(f"{len(slow)} of {len(NODES) - 1} take over {SLOW} times as long as a copy.\n")
    print("| node | row-major | channels-last |\n| --- | ---: | ---: |")
    for name in NODES if options.all else slow:
        print(f"| `{name}` | {rows[name]:.1f} | {last[name]:.1f} |")


if __name__ == "__main__":
    main()
