"""ONNX's standard backend interface. This module itself can stand for the backend."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import tare

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

# ONNX's test runner passes a case's tolerances to `prepare`.
_NOT_OPTIONS = ("rtol", "atol")


class BackendRep(base.BackendRep):
    """A loaded model.

    Attributes:
        session: For all that the standard interface has no word for, such as plans.
    """

    def __init__(self, session: tare.Session) -> None:
        self.session = session
        self._outputs = base.namedtupledict("Outputs", [port.name for port in session.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes arrays by name or in order, and gives a tuple that names can index too."""
        if not isinstance(inputs, Mapping):
            inputs = self._by_name(inputs if isinstance(inputs, list | tuple) else [inputs])
        outputs = self.session.run(inputs, **kwargs)
        return self._outputs(*(outputs[port.name] for port in self.session.outputs))

    def _by_name(self, arrays: Sequence[Any]) -> dict[str, Any]:
        ports = self.session.inputs
        if len(arrays) != len(ports):
            ports = tuple(port for port in ports if not port.has_default)
        if len(arrays) != len(ports):
            names = ", ".join(port.name for port in ports)
            raise tare.InvalidArgumentError(f"got {len(arrays)} inputs; the model takes: {names}")
        return {port.name: array for port, array in zip(ports, arrays, strict=True)}


class Backend(base.Backend):
    """Devices are "CPU", "CUDA" and "CUDA:N". Other keywords are those of `tare.Session`."""

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto | str | os.PathLike[str], device: str = "CPU", **kwargs: Any
    ) -> BackendRep:
        """Loads a model. Name its file if it has external data, as one over 2 GB must."""
        options = {key: value for key, value in kwargs.items() if key not in _NOT_OPTIONS}
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(tare.Session(source, device=_device(device), **options))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Loads the model to find out. One that is invalid is an error."""
        try:
            cls.prepare(model, device, **kwargs)
        except (tare.UnsupportedError, tare.DeviceError):
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, at `opset_version` or else at ONNX's latest. It infers the outputs."""
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(names):
                raise tare.InvalidArgumentError(
                    f"got {len(inputs)} inputs; the node takes: {', '.join(names)}"
                )
            inputs = dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(array) for name, array in inputs.items()}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1} | {"": onnx.defs.onnx_opset_version()}
        opsets[node.domain] = kwargs.pop("opset_version", opsets[node.domain])
        model = helper.make_model(
            helper.make_graph([node], node.op_type, ports, results),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.run_model(model, arrays, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Says whether this machine has the device."""
        try:
            tare.memory_info(_device(device))
        except (tare.DeviceError, tare.InvalidArgumentError):
            return False
        return True


def _device(name: str) -> str:
    return "cpu" if name.lower() == "cpu:0" else name.lower()


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
