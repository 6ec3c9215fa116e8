"""IOBinding: inputs and outputs that stay tied to a session's names from run to run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tare import _native
from tare._arrays import SupportsDLPack
from tare.onnxruntime._values import OrtValue, device_named, type_number


class IOBinding:
    """`InferenceSession.io_binding` makes one. Its faults are `RuntimeError`s."""

    def __init__(self, session: Any) -> None:  # noqa: ANN401
        self._input_names: Collection[str] = session._ports.keys()
        self._inputs: dict[str, OrtValue] = {}
        # A buffer, or the device on which each run is to make the output.
        self._places: dict[str, OrtValue | str] = {}
        self._results: list[OrtValue] = []

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Has each run read the value as it is then."""
        if name not in self._input_names:
            raise RuntimeError(f"the model has no input named '{name}'")
        self._inputs[name] = ortvalue

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """The same for a NumPy array."""
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(np.asarray(arr_on_cpu)))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The same for memory that the caller keeps alive."""
        device = device_named(device_type, device_id)
        self.bind_ortvalue_input(name, _value_at(buffer_ptr, element_type, shape, device))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Has each run write the output into the value, which must have its type and shape."""
        self._places[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """The same for the caller's memory. Without any, each run makes a value on that device."""
        device = device_named(device_type, device_id)
        if buffer_ptr is None:
            self._places[name] = device
        elif element_type is None or shape is None:
            raise ValueError("a buffer needs its element_type and its shape")
        else:
            self._places[name] = _value_at(buffer_ptr, element_type, shape, device)

    def get_outputs(self) -> list[OrtValue]:
        """Gives those of the last run, in the order in which they were bound."""
        if self._results:
            return list(self._results)
        return [place for place in self._places.values() if isinstance(place, OrtValue)]

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        """The same, as arrays that later runs leave alone."""
        return [np.array(value.numpy()) for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        """Lets go of the inputs."""
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        """Lets go of the outputs."""
        self._places, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """Does nothing, since a run waits for its inputs, and has ended when it returns."""

    synchronize_outputs = synchronize_inputs

    def _run(self, device: str, run: Callable[..., Mapping[str, SupportsDLPack]]) -> None:
        """`run` takes the outputs' names, the inputs, and the keywords of `tare.Session.run`."""
        if not self._places:
            raise RuntimeError("no output is bound")
        self._results = []
        buffers = {
            name: place._array
            for name, place in self._places.items()
            if isinstance(place, OrtValue) and place._device in ("cpu", device)
        }
        stays = device != "cpu" and device in self._places.values()
        made = run(self._places, self._inputs, outputs_on_device=stays, output_buffers=buffers)
        results = []
        for name, place in self._places.items():
            value = OrtValue(made[name])
            if isinstance(place, str):
                results.append(value._on(place))
                continue
            if value.shape() != place.shape():
                raise RuntimeError(
                    f"output '{name}' has the shape {value.shape()}, and its buffer {place.shape()}"
                )
            if name not in buffers:
                place.update_inplace(value)
            results.append(place)
        self._results = results


def _value_at(
    address: int, element_type: DTypeLike | int, shape: Sequence[int], device: str
) -> OrtValue:
    return OrtValue(_native.array_at(address, type_number(element_type), list(shape), device))
