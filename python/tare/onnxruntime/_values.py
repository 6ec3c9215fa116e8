"""OrtValue: an array on the host or on a GPU."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tare import _native
from tare._arrays import SupportsDLPack, shareable, writable
from tare.onnxruntime import _errors

# By ONNX's numbers, with NumPy's names.
_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
}
_NUMBERS = {name: number for number, name in _TYPES.items()}


def type_text(dtype: str) -> str:
    """Spells a type as ONNX does, as in "tensor(float)"."""
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype.replace("_", ""))
    return f"tensor({name})"


def type_number(element_type: DTypeLike | int) -> int:
    """Takes a NumPy type, or ONNX's number for one."""
    if isinstance(element_type, int):
        # ONNX Runtime packs the smaller types, so a program would misread our bytes.
        if element_type > max(_TYPES):
            raise _errors.NotImplemented(f"an OrtValue cannot have element type {element_type}")
        return element_type
    name = np.dtype(element_type).name
    if name not in _NUMBERS:
        raise _errors.NotImplemented(f"tare does not support tensors of {name}")
    return _NUMBERS[name]


def device_named(device_type: str, device_id: int) -> str:
    """Gives tare's name for a device."""
    if device_type.lower() not in ("cpu", "cuda", "gpu"):
        raise _errors.NotImplemented(f"tare has no device of the type '{device_type}'")
    return "cpu" if device_type.lower() == "cpu" else f"cuda:{device_id}"


class OrtValue:
    """A dense array. On the host it shares the memory that it was made from."""

    def __init__(self, array: SupportsDLPack) -> None:
        self._array = array
        self._facts = _native.describe_array(_for_native(array))
        self._device: str = self._facts["device"]

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """Shares a contiguous array, or copies it to a GPU."""
        dense = np.require(numpy_obj, numpy_obj.dtype.newbyteorder("="), ("C", "A"))
        return cls(dense)._on(device_named(device_type, device_id))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> Self:
        """Takes an array's bits as another type of the same size."""
        given = cls.ortvalue_from_numpy(data)
        value = cls(
            _native.array_at(given.data_ptr(), type_number(onnx_element_type), given.shape(), "cpu")
        )
        if value.tensor_size_in_bytes() != data.nbytes:
            raise _errors.InvalidArgument(f"{value.data_type()} has not the size of {data.dtype}")
        return cls(given.numpy().view(value.numpy().dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> Self:
        """Takes uninitialised memory from tare's allocator."""
        device = device_named(device_type, device_id)
        return cls(_native.empty_array(type_number(element_type), list(shape), device))

    @classmethod
    def from_dlpack(cls, data: object, /) -> Self:
        """Shares another library's array, or a DLPack capsule."""
        return cls(_native.share_array(_for_native(data) if hasattr(data, "__dlpack__") else data))

    def _on(self, device: str) -> Self:
        """Gives this value if it is there, and else a copy."""
        if device == self._device:
            return self
        copy = type(self)(_native.empty_array(self.element_type(), self.shape(), device))
        copy.update_inplace(self)
        return copy

    def numpy(self) -> NDArray[Any]:
        """Shares a value on the host, and copies one from a GPU."""
        return np.asarray(self._on("cpu")._array)

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Overwrites the elements with as many others of the same type."""
        source = data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data)
        if source.tensor_size_in_bytes() != self.tensor_size_in_bytes():
            raise RuntimeError(
                f"cannot update {self.data_type()} {self.shape()} from {source.data_type()} "
                f"{source.shape()}"
            )
        if source._device != self._device != "cpu":
            source = source._on("cpu")
        _native.copy_array(_for_native(source._array), writable({"value": self._array})["value"])

    def data_ptr(self) -> int:
        """Gives the address of the first element."""
        return int(self._facts["address"])

    def device_name(self) -> str:
        """Gives "cpu" or "cuda"."""
        return self._device.partition(":")[0]

    def shape(self) -> list[int]:
        """Gives the size of each axis."""
        return list(self._facts["shape"])

    def element_type(self) -> int:
        """Gives ONNX's number for the type."""
        return int(self._facts["element_type"])

    def data_type(self) -> str:
        """Gives the type as in "tensor(float)"."""
        return type_text(_TYPES[type_number(self.element_type())])

    def tensor_size_in_bytes(self) -> int:
        """Counts the bytes of all elements."""
        return int(self._facts["bytes"])

    def is_tensor(self) -> bool:
        """Is true."""
        return True

    def is_sparse_tensor(self) -> bool:
        """Is false."""
        return False

    has_value = is_tensor
    is_tensor_sequence = is_sparse_tensor

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(self, **options: object) -> object:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[Any, int]:
        return self._array.__dlpack_device__()


def _for_native(array: Any) -> object:  # noqa: ANN401
    return shareable({"value": array})["value"]
