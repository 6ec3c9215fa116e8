"""Writes the fuzzers' first inputs into a folder for each target, under the folder given.

The models are those that the tests left in the second folder given, and ONNX's node tests.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from support import netdef
from support.command import read_tensors

ANSWERS = Path(__file__).parents[2] / "models" / "detectron2" / "pytorch_answers_0.npz"
WORDS = {
    "shape": ["1x3x224x224", "1,3,224,224", "[1, 3]", "(3,)", "(2L, 0L)", "2 \u00d7 3", ""],
    "size": ["4096", "512MiB", "2gb", "2 GiB", "1.5g", "8Ti", "40%", "100%"],
}


def write_arrays(npy, npz, tensor):
    # The corners of a real model's answers, since short inputs fuzz best.
    arrays = {name: x[(slice(2),) * x.ndim] for name, x in np.load(ANSWERS).items()}
    arrays |= {"flag": np.array(True), "none": np.zeros((0, 4), np.float16)}
    for name, array in arrays.items():
        reordered = array.astype(array.dtype.newbyteorder(">"), order="F")
        for major, stored in enumerate([array, reordered, array], start=1):
            with (npy / f"{name}_{major}").open("wb") as file:
                np.lib.format.write_array(file, stored, (major, 0))
        raw = numpy_helper.from_array(array, name)
        typed = helper.make_tensor(name, raw.data_type, array.shape, array)
        (tensor / f"{name}_raw").write_bytes(raw.SerializeToString())
        (tensor / f"{name}_typed").write_bytes(typed.SerializeToString())
        # The fuzzer's own file is the only one that it can reach.
        external_data_helper.set_external_data(raw, "input", 0, array.nbytes)
        (tensor / f"{name}_external").write_bytes(raw.SerializeToString())
    for save in (np.savez, np.savez_compressed):
        save(npz / f"{save.__name__}_all", **arrays)
        save(npz / f"{save.__name__}_one", arrays["flag"])


LONGEST_MODEL = 12_000


def write_model(folder, content):
    if len(content) <= LONGEST_MODEL:
        (folder / hashlib.sha256(content).hexdigest()[:16]).write_bytes(content)


def with_defaults(path, inputs):
    """With its inputs as defaults, which the fuzzer can change and no pass folds."""
    try:
        model = onnx.load(path, load_external_data=False)
    except DecodeError:  # The tests damage some on purpose.
        return path.read_bytes()
    model.ir_version = max(model.ir_version, 4)
    arrays = (
        inputs
        if isinstance(inputs, dict)
        else zip((i.name for i in model.graph.input), inputs, strict=False)
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(a, name) for name, a in dict(arrays).items()
    )
    return model.SerializeToString()


def write_models(tests, onnx_folder, caffe2_folder):
    for inputs in tests.glob("*/inputs.npz"):
        arrays, net = dict(np.load(inputs)), inputs.parent / "net"
        if inputs.with_name("model.onnx").exists():
            write_model(onnx_folder, with_defaults(inputs.with_name("model.onnx"), arrays))
        if (net / "predict_net.pb").exists():
            small = {
                name: x[..., :8, :8] if x.ndim == 4 and x.size > 2000 else x
                for name, x in arrays.items()
            }
            fills = b"".join(netdef.field(2, netdef.fill(*item)) for item in small.items())
            nets = (net / "init_net.pb").read_bytes() + fills, (net / "predict_net.pb").read_bytes()
            write_model(caffe2_folder, netdef.field(1, nets[0]) + netdef.field(2, nets[1]))
    for case in (Path(onnx.__file__).parent / "backend/test/data/node").iterdir():
        ports = onnx.load(case / "model.onnx").graph.input
        if "expanded" not in case.name and all(port.type.HasField("tensor_type") for port in ports):
            inputs = read_tensors(case / "test_data_set_0", "input")
            write_model(onnx_folder, with_defaults(case / "model.onnx", inputs))


if __name__ == "__main__":
    folders = {
        name: Path(sys.argv[1]) / name
        for name in ("caffe2", "npy", "npz", "onnx", "tensor", *WORDS)
    }
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    write_arrays(folders["npy"], folders["npz"], folders["tensor"])
    write_models(Path(sys.argv[2]), folders["onnx"], folders["caffe2"])
    for target, words in WORDS.items():
        for index, word in enumerate(words):
            (folders[target] / str(index)).write_text(word, "utf-8")
