"""Times the refusal of the models whose limits only show at the end of a long file."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import onnx
from onnx import helper

NODE = helper.make_node("Neg", ["x"], ["y"], "a name of some length")
# A Caffe2 net's field 2 is an operator, whose fields 1, 2 and 4 are its input, output and type.
CAFFE2_OPERATOR = b"\x12\x0c\x0a\x01x\x12\x01x\x22\x04Relu"


def _onnx(graph: onnx.GraphProto, copies: int) -> dict[str, bytes]:
    """Protobuf merges a message that comes again, and joins its lists."""
    head = helper.make_model(onnx.GraphProto(), opset_imports=[helper.make_opsetid("", 21)])
    repeated = onnx.ModelProto(graph=graph).SerializeToString()
    return {"model.onnx": head.SerializeToString() + repeated * copies}


def _models() -> dict[str, dict[str, bytes]]:
    return {
        "ONNX nodes": _onnx(onnx.GraphProto(node=[NODE] * 1000), 1001),
        "ONNX fields": _onnx(onnx.GraphProto(input=[onnx.ValueInfoProto()] * 1000), 16_001),
        "Caffe2 operators": {
            "init_net.pb": b"\x0a\x04init",
            "predict_net.pb": CAFFE2_OPERATOR * 1_000_001,
        },
    }


def _refusal_seconds(tare: Path, folder: str) -> float:
    start = time.perf_counter()
    result = subprocess.run([tare, "run", folder], capture_output=True, text=True, check=False)
    if "may have at most" not in result.stderr:
        raise SystemExit(f"error: expected a limit to be passed, but got: {result.stderr}")
    return time.perf_counter() - start


def main() -> None:
    """Prints a table, from the best of three whole commands."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, default=Path("build/bin/tare"))
    tare = parser.parse_args().tare
    print("| Too many | File, MB | Refused in, s |\n| --- | ---: | ---: |")
    for name, files in _models().items():
        with tempfile.TemporaryDirectory() as folder:
            size = sum(Path(folder, file).write_bytes(content) for file, content in files.items())
            seconds = min(_refusal_seconds(tare, folder) for _ in range(3))
        print(f"| {name} | {size / 1e6:.0f} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
