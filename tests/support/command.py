"""Runs the tare command as a user would."""

import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).parents[2]
SHAPES = ROOT / "models" / "shapes"
# A sanitizer's own choice is 1, which would pass for "answers differ".
SANITIZER_STATUS = 70


class Command:
    def __init__(self, program, folder, flags=(), environment=None, limits=None):
        self.program = program
        self.folder = folder
        self.flags = flags
        self.environment = environment or {}
        self.limits = limits or {}

    def with_flags(self, *flags):
        return Command(self.program, self.folder, flags, self.environment, self.limits)

    def with_limit(self, kind, amount):
        """Takes one of the `resource.RLIMIT_` constants."""
        return Command(self.program, self.folder, self.flags, self.environment, {kind: amount})

    def set_limits(self):
        for kind, amount in self.limits.items():
            resource.setrlimit(kind, (amount, amount))

    def __call__(self, *arguments):
        result = subprocess.run(
            [self.program, *map(str, arguments), *self.flags],
            cwd=self.folder,
            env=os.environ | self.environment,
            preexec_fn=self.set_limits if self.limits else None,
            capture_output=True,
            errors="replace",
            timeout=600,
            check=False,
        )
        assert result.returncode != SANITIZER_STATUS, result.stderr
        return result

    def succeeds(self, *arguments):
        result = self(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.succeeds(*arguments, "--json"))

    def fails(self, *arguments, status=2):
        """Gives the message, which must be the only output but the log."""
        result = self(*arguments)
        assert result.returncode == status, result.stderr or result.stdout
        assert result.stdout == ""
        lines = [line for line in result.stderr.splitlines() if not line.startswith("tare: ")]
        assert lines[0].startswith("error: ")
        return result.stderr

    def outputs(self, model, *arguments):
        return self.written(self.json("run", model, *arguments, "-o", "outputs"))

    def written(self, report):
        return [np.load(self.folder / output["file"]) for output in report["outputs"]]

    def save(self, model, inputs=None):
        """Writes a model and its inputs, and gives the arguments that name them."""
        onnx.save(model, self.folder / "model.onnx")
        if not inputs:
            return ["model.onnx"]
        np.savez(self.folder / "inputs.npz", **inputs)
        return ["model.onnx", "inputs.npz"]

    def compute(self, model, inputs, *arguments):
        return self.outputs(*self.save(model, inputs), *arguments)


def has_sanitizers(build):
    return "TARE_SANITIZERS:STRING=\n" not in (build / "CMakeCache.txt").read_text()


def tensor_files(data_set, role):
    return sorted(data_set.glob(f"{role}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))


def read_tensors(data_set, role):
    return [onnx.numpy_helper.to_array(onnx.load_tensor(f)) for f in tensor_files(data_set, role)]


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, map(np.asarray, expected), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(ours, theirs)
