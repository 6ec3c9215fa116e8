"""Gives the time to load 50,000 nodes over that for 5,000, for graphs of several shapes."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

node = helper.make_node
Block = Callable[[str, str], list[NodeProto]]


def _constant(name: str, *shape: int) -> NodeProto:
    return node("Constant", [], [name], value=numpy_helper.from_array(np.full(shape, 0.1, "f")))


# Each makes the value `y` from the value `x`.
BLOCKS: dict[str, Block] = {
    "chain": lambda x, y: [node("Tanh", [x], [y])],
    "residual": lambda x, y: [
        _constant(f"{y}w", 4, 4, 1, 1),
        node("Conv", [x, f"{y}w"], [f"{y}c"]),
        node("Add", [f"{y}c", x], [f"{y}s"]),
        node("Relu", [f"{y}s"], [y]),
    ],
    "shapes": lambda x, y: [
        node("Shape", [x], [f"{y}s"]),
        node("Neg", [x], [f"{y}n"]),
        node("Reshape", [f"{y}n", f"{y}s"], [y]),
    ],
    "stages": lambda x, y: [
        node("NonZero", [x], [f"{y}z"]),
        node("Size", [f"{y}z"], [f"{y}s"]),
        node("CastLike", [f"{y}s", x], [f"{y}c"]),
        node("Min", [x, f"{y}c"], [y]),
    ],
    "wide": lambda _, y: [node("Tanh", ["v0"], [y])],
}


def _graph(kind: str, count: int) -> onnx.ModelProto:
    nodes: list[NodeProto] = []
    names = ["v0"]
    while len(nodes) < count:
        names.append(f"v{len(names)}")
        nodes += BLOCKS[kind](*names[-2:])
    nodes.append(node("Sum", names[1:] if kind == "wide" else names[-1:], ["y"]))
    ports = [
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 4, 4, 4])] for n in ("v0", "y")
    ]
    graph = helper.make_graph(nodes, kind, ports[0], ports[1])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def _load_ms(tare: Path, model: Path) -> float:
    command = [str(tare), "bench", str(model), "--runs=1", "--threads=1", "--json"]
    reports = (subprocess.run(command, capture_output=True, check=True).stdout for _ in range(3))
    return min(float(json.loads(report)["load_ms"]) for report in reports)


def main() -> None:
    """Prints a table, from the best of three loads."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, default=Path("build/bin/tare"))
    parser.add_argument("kinds", nargs="*", default=BLOCKS, help=", ".join(BLOCKS))
    arguments = parser.parse_args()
    print("| Graph | 5,000 nodes, ms | 50,000 nodes, ms | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        for kind in arguments.kinds:
            times = []
            for count in (5000, 50_000):
                onnx.save(_graph(kind, count), path)
                times.append(_load_ms(arguments.tare, path))
            print(
                f"| {kind} | {times[0]:.0f} | {times[1]:.0f} | {times[1] / times[0]:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
