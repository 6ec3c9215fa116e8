"""The fixtures of the Python package's tests."""

import sys

import onnx
import pytest

from support.command import ROOT
from support.graphs import parse
from support.programs import body_of, output_of

PRELUDE = """
import ctypes, gc, os, signal, threading, time
import numpy as np, pytest, tare
from support.command import SHAPES, assert_same, read_tensors
"""


@pytest.fixture
def saved(tmp_path):
    """Writes a model, or a graph in ONNX's text syntax, as model.onnx."""

    def save(model):
        onnx.save(parse(model) if isinstance(model, str) else model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


@pytest.fixture
def negation(saved):
    return saved("g (float[n, m] x) => (float[n, m] y) { y = Neg(x) }")


@pytest.fixture
def apart(build, tmp_path):
    """Runs a function's body in a new interpreter, for what is settled once in a process."""

    def run(function, environment=None):
        script = tmp_path / "script.py"
        script.write_text(PRELUDE + body_of(function))
        paths = {"PYTHONPATH": f"{build / 'package'}:{ROOT / 'tests'}"}
        return output_of(sys.executable, script, cwd=tmp_path, env=paths | (environment or {}))

    return run


@pytest.fixture
def with_gpus(apart, simulator):
    return lambda function: apart(function, simulator)
