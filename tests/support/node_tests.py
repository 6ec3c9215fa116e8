"""ONNX's node tests: their inputs and answers, and the list of those that tare does not pass."""

import re
from pathlib import Path

import onnx
from onnx import numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
CASES = sorted(FOLDER.iterdir())

LIST = Path(__file__).parents[1] / "ops" / "node_tests_not_passed.txt"
HEADING = """\
# The node tests of ONNX that tare does not pass, under its reason for refusing each.
# When test_conformance.py finds this list out of date, it writes a new one and says where.
"""
# These run, but no runtime is bound to draw the numbers that NumPy did.
RANDOM = "its recorded answer is random, so only types and shapes are compared"
# These run too, and are held to the same tolerance around the better answer.
NOISY = "its recorded answer is off by more than its tolerance, so one in float64 is compared"


def read_value(path, declared):
    """An array, a list of them for a sequence, or None for an optional that holds nothing."""
    stored = path.read_bytes()
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(stored))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(stored))
    return numpy_helper.to_array(onnx.TensorProto.FromString(stored))


def read_values(case, role):
    """The inputs or the outputs, by name."""
    ports = getattr(onnx.load(case / "model.onnx").graph, role)
    return {
        port.name: read_value(case / "test_data_set_0" / f"{role}_{index}.pb", port.type)
        for index, port in enumerate(ports)
    }


def reason_in(message):
    """An error without the names of its file, value and node."""
    reason = re.sub(r"^(/\S+: )?((value|node) '[^']*'( \([^)]*\))?: )*", "", message)
    return re.sub(r" \(node '[^']*'\)", "", reason.splitlines()[0])


def read_list():
    """The reason for each case that is listed."""
    reasons, reason = {}, None
    for line in LIST.read_text().splitlines():
        if line.startswith(" "):
            reasons[line.strip()] = reason
        elif line and not line.startswith("#"):
            reason = line
    return reasons


def list_text(reasons):
    lines = []
    for reason in sorted(set(reasons.values())):
        lines += ["", reason, *(f"  {case}" for case in sorted(reasons) if reasons[case] == reason)]
    return HEADING + "\n".join(lines) + "\n"
