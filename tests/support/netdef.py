"""Writes Caffe2's NetDef messages, field by field."""

import struct

import numpy as np


def varint(value):
    value &= (1 << 64) - 1
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def argument(name, value, packed=False):
    if isinstance(value, np.ndarray) and packed:
        return field(5, value.tobytes()) + field(1, name)
    if isinstance(value, list | np.ndarray):
        items = np.ravel(value).tolist()
        return field(1, name) + b"".join(field(5 + isinstance(item, int), item) for item in items)
    return field(1, name) + field({float: 2, int: 3, str: 4}[type(value)], value)


def op(kind, inputs, outputs, packed=False, **arguments):
    """`inputs` and `outputs` are names with spaces between."""
    parts = [field(1, name) for name in inputs.split()] + [
        field(2, name) for name in outputs.split()
    ]
    parts += [field(5, argument(key, value, packed)) for key, value in arguments.items()]
    return b"".join(parts) + field(4, kind)


def fill(name, array, **arguments):
    kind = {"f": "GivenTensorFill", "i": "GivenTensorInt64Fill"}[array.dtype.kind]
    return op(kind, "", name, **({"values": array, "shape": list(array.shape)} | arguments))


def net(operators, inputs=(), outputs=()):
    parts = [field(1, "test"), *(field(2, operator) for operator in operators)]
    return b"".join(
        parts + [field(7, name) for name in inputs] + [field(8, name) for name in outputs]
    )


def write_pair(folder, operators, inputs, outputs, weights=None, fills=()):
    """Under the zoo's names. It gives the arguments that name the model and its inputs."""
    weights = weights or {}
    (folder / "net").mkdir(exist_ok=True)
    (folder / "net/init_net.pb").write_bytes(
        net([*(fill(*item) for item in weights.items()), *fills])
    )
    (folder / "net/predict_net.pb").write_bytes(
        net(operators, [*weights, *inputs], outputs.split())
    )
    np.savez(folder / "inputs.npz", **inputs)
    return ["net", "inputs.npz"]
