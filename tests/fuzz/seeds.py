"""Writes the fuzzers' first inputs into a folder for each target, under the folder given."""

import sys
from pathlib import Path

import numpy as np
from onnx import external_data_helper, helper, numpy_helper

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


if __name__ == "__main__":
    folders = {name: Path(sys.argv[1]) / name for name in ("npy", "npz", "tensor", *WORDS)}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    write_arrays(folders["npy"], folders["npz"], folders["tensor"])
    for target, words in WORDS.items():
        for index, word in enumerate(words):
            (folders[target] / str(index)).write_text(word, "utf-8")
