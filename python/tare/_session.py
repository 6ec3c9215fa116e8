"""Loads a model once, and runs it from any number of threads."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from tare import _native, _sequences
from tare._arrays import Inputs, Outputs, SupportsDLPack, shareable, writable
from tare._devices import Strategy, configure_device, to_bytes
from tare._errors import InvalidArgumentError, UnsupportedError

Shapes: TypeAlias = Mapping[str, Sequence[int]]
Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview


@dataclass(frozen=True, kw_only=True)
class Port:
    """An input or output, as the model declares it.

    Attributes:
        name: Its key in a run's inputs or outputs.
        dtype: NumPy's name for its type.
        shape: For each axis a size, or if it is free its name or None. None if the rank is free.
        has_default: It is an input that may be left out.
        is_sequence: It is a list of arrays, of any shapes.
        is_optional: It may be None.
    """

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None
    has_default: bool
    is_sequence: bool = False
    is_optional: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    """What a model says about itself. What it leaves out is empty, or None.

    `properties` has ONNX's `metadata_props`, or the arguments of a Caffe2 net.
    """

    producer_name: str
    producer_version: str
    domain: str
    version: int | None
    description: str
    graph_name: str
    graph_description: str
    properties: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class MemoryUsage:
    """What a session has taken from its budget."""

    used_bytes: int
    peak_bytes: int
    limit_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class MemoryPlan:
    """The memory that a run will take of its device.

    Attributes:
        weights_bytes: Those that stay in memory, as the chosen engines pack them.
        inputs_bytes: The inputs count against the budget during a run.
        arena_bytes: That of the stage with the largest one.
        lower_bound_bytes: The most bytes alive at once in that arena.
        loading_bytes: The peak while the weights load.
        total_bytes: The limit to give: the peak of loading and of one run.
        least_bytes: The part of that peak that comes whatever the data.
        exact: False if data decides a size.
        bounded_nodes: The total takes their outputs at their largest.
        unbounded_nodes: The total leaves out their outputs, and all that is made from those.
        lean_nodes: They give up speed to fit.
        peak_node: Where the most bytes are alive.
        streamed_bytes: With `fit`, the weights that are brought in only as a run needs them.
        banded_nodes: With `fit`, they run on one band of their rows at a time.
    """

    weights_bytes: int
    inputs_bytes: int
    arena_bytes: int
    lower_bound_bytes: int
    loading_bytes: int
    total_bytes: int
    least_bytes: int
    exact: bool
    bounded_nodes: tuple[str, ...]
    unbounded_nodes: tuple[str, ...]
    lean_nodes: tuple[str, ...]
    peak_node: str
    streamed_bytes: int = 0
    banded_nodes: tuple[str, ...] = ()


class Options(TypedDict, total=False):
    """The keywords that every kind of session takes; `Session` explains them."""

    memory_limit: int | str | None
    allow_growth: bool | None
    threads: int
    allocator: str | None
    expected_shapes: Shapes | None
    optimize: bool
    allow_tf32: bool
    timeout: float | None
    graphs: bool
    precision: str
    keep_float32: Sequence[str]
    fit: bool
    weights_cache: str | os.PathLike[str] | None
    map_weights: bool
    seed: int | None
    outputs: Sequence[str] | None


def _settle(devices: Sequence[str], options: Options) -> _native.SessionOptions:
    """Applies the options that belong to the devices, and gives those of the session."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"a session has no option called {', '.join(sorted(unknown))}")
    seed, outputs = options.get("seed"), options.get("outputs")
    if seed is not None and not 0 <= seed < 1 << 64:
        raise InvalidArgumentError(f"expected a seed from 0 to 2**64 - 1, but got {seed}")
    if isinstance(outputs, str) or (outputs is not None and not outputs):
        raise InvalidArgumentError(f"expected a list of one or more outputs, but got {outputs!r}")
    limit, grows = options.get("memory_limit"), options.get("allow_growth")
    budgets = [budget for device in devices if (budget := to_bytes(limit, device))]
    settled = _native.SessionOptions(
        threads=options.get("threads", 0),
        memory_limit=min(budgets, default=None),
        allocator=options.get("allocator") or "",
        expected_shapes=options.get("expected_shapes") or {},
        optimize=options.get("optimize", True),
        allow_tf32=options.get("allow_tf32", False),
        timeout=options.get("timeout"),
        graphs=options.get("graphs", True),
        precision=options.get("precision", "float32"),
        keep_float32=options.get("keep_float32", ()),
        fit=options.get("fit", False),
        weights_cache=options.get("weights_cache"),
        map_weights=options.get("map_weights", False),
        seed=seed,
        outputs=outputs or (),
    )
    for device in devices:
        if grows is not None and device != "cpu":
            # Or a session with a small budget would take the whole of the GPU.
            sets_limit = not grows and _native.device_info(device)["limit_bytes"] is None
            configure_device(device, memory_limit=limit if sets_limit else None, allow_growth=grows)
    return settled


def _source(model: Source) -> str | NDArray[np.uint8]:
    """Gives a path as text, and a file's content as an array."""
    if not isinstance(model, bytes | bytearray | memoryview):
        return os.fspath(model)
    # Python also spells paths as bytes. No model starts as one does, with a letter or a slash.
    if isinstance(model, bytes) and model[:1] > b"\x1f" and os.path.exists(model):  # noqa: PTH110
        return os.fsdecode(model)
    return np.frombuffer(model, np.uint8)


class Session:
    """A loaded model. It never changes, and releases the GIL while it loads, plans and runs.

    Args:
        path: An ONNX file, or a folder that holds one or a Caffe2 pair. Or the bytes of an ONNX
            file with no external data, which are needed only during the call.
        device: "cpu", "cuda" or "cuda:N".
        memory_limit: The session's budget on its device: bytes, or text such as "2GiB" or "40%".
        allow_growth: False takes a GPU's memory at the start: `memory_limit` if this is the
            device's first use, which that is then the limit of. It is the same for all GPUs.
        threads: By default, every core that the process may use.
        allocator: The name of one to use whatever its priority.
        expected_shapes: Input shapes to choose engines for. Others still run correctly.
        optimize: False runs the graph node by node, as the file has it.
        allow_tf32: Lets a GPU round the inputs of matrix products, which is faster.
        timeout: The seconds after which a run stops with `CancelledError`.
        graphs: False launches a GPU's kernels one by one, and not as CUDA graphs.
        precision: "float16" or "bfloat16" stores weights and activations in that type where it is
            safe. Inputs and outputs keep their types, and a CPU rounds where a GPU would.
        keep_float32: The names of nodes that stay in float32 even so.
        fit: Trades time for memory until `memory_limit` holds, with the same answers.
        weights_cache: A folder to keep packed weights in, for later sessions of this model.
        map_weights: Uses the pages of that cache where they lie, so that processes share them.
        seed: Makes the random operators give the same numbers from one session to the next.
        outputs: The names of those to give, in this order. The nodes and weights that only the
            others need are left out.

    Attributes:
        inputs: In the model's order.
        outputs: In the model's order, or as they were chosen.
        metadata: What the model says about itself.
        host_allocator: The name of the allocator that its host memory comes from.
        cpu_fallbacks: The nodes that run on the CPU because its GPU has no kernel for them.
    """

    def __init__(self, path: Source, *, device: str = "cpu", **options: Unpack[Options]) -> None:
        model = _source(path)
        self._session = _native.Session(model, device, _settle([device], options))
        self.metadata = ModelMetadata(**self._session.metadata())
        self.inputs = tuple(Port(**port) for port in _sequences.as_declared(self._session.inputs()))
        self.outputs = tuple(
            Port(**port) for port in _sequences.as_declared(self._session.outputs())
        )
        self._containers_in = [x for x in self.inputs if x.is_sequence or x.is_optional]
        self._containers_out = [x for x in self.outputs if x.is_sequence or x.is_optional]
        self.host_allocator = self._session.host_allocator()
        self.cpu_fallbacks = tuple(self._session.cpu_fallbacks())

    @overload
    def run(
        self,
        inputs: Inputs,
        *,
        outputs_on_device: Literal[False] = False,
        output_buffers: Mapping[str, NDArray[Any]] | None = None,
        cancel: threading.Event | None = None,
    ) -> Outputs: ...

    @overload
    def run(
        self,
        inputs: Inputs,
        *,
        outputs_on_device: bool = False,
        output_buffers: Mapping[str, SupportsDLPack] | None = None,
        cancel: threading.Event | None = None,
    ) -> dict[str, SupportsDLPack]: ...

    def run(
        self,
        inputs: Inputs,
        *,
        outputs_on_device: bool = False,
        output_buffers: Mapping[str, SupportsDLPack] | None = None,
        cancel: threading.Event | None = None,
    ) -> Mapping[str, object]:
        """Gives every output by name, in the order of `outputs`.

        Args:
            inputs: NumPy arrays or any with `__dlpack__`, on the host or on the session's GPU.
                They are only read, and must have the types that the model declares. A sequence is
                a list of arrays on the host, and an optional may be None. A past that is a `Cache`
                gives a present that is one too.
            outputs_on_device: Leaves the outputs on the session's GPU, for a `from_dlpack`.
            output_buffers: The caller's contiguous arrays for any of the outputs, on the host or on
                that GPU. Each must have the output's type and room enough, and the result is a
                view of it with the true shape.
            cancel: Set it from any thread, and the run stops with `CancelledError`.

        Returns:
            Arrays that may outlive the session. They count against its budget until dropped.
        """
        buffers = writable(output_buffers) if output_buffers else {}
        if outputs_on_device and self._containers_out:
            name = self._containers_out[0].name
            raise UnsupportedError(f"output '{name}': only a tensor can stay on the device")
        arrays = self._flattened(inputs) if self._containers_in else inputs
        outputs = self._session.run(shareable(arrays), outputs_on_device, buffers, cancel)
        for port in self._containers_out:
            _sequences.restore(port.name, outputs, is_sequence=port.is_sequence)
        return outputs

    def _flattened(self, inputs: Inputs) -> Inputs:
        arrays: dict[str, Any] = dict(inputs)
        for port in self._containers_in:
            if arrays.get(port.name) is None:
                arrays.pop(port.name, None)
            elif port.is_sequence:
                arrays |= _sequences.flatten(port.name, port.dtype, arrays[port.name])
        return arrays

    def plan(self, shapes: Shapes | None = None) -> MemoryPlan:
        """Says what a run with inputs of these shapes will take.

        An input may be left out if it has a default, or if only its first axis is free.
        """
        return MemoryPlan(**self._session.plan(shapes or {}))

    def max_batch(self, shapes: Shapes | None = None) -> int:
        """Gives the largest free first axis that fits the budget, or else the free memory."""
        return self._session.max_batch(shapes or {})

    def memory(self) -> MemoryUsage:
        """Says what the session has taken from its budget."""
        return MemoryUsage(**self._session.memory())

    def trim(self) -> None:
        """Hands cached memory on the session's device back to the system."""
        self._session.trim()


class MirroredSession:
    """A model with its weights on each of a strategy's devices. Arrays are on the host.

    It takes the options of `Session`, and `memory_limit` holds for each device.
    """

    def __init__(
        self, path: str | os.PathLike[str], strategy: Strategy, **options: Unpack[Options]
    ) -> None:
        settled = _settle(strategy.devices, options)
        self._session = _native.MirroredSession(os.fspath(path), strategy.devices, settled)

    def run_each(self, requests: Iterable[Inputs]) -> list[Outputs]:
        """Shares out whole requests, and gives their results in order."""
        return self._session.run_each([shareable(request) for request in requests])

    def run_split(self, batch: Inputs, axis: int) -> Outputs:
        """Splits every input along an axis whose positions the model treats apart."""
        return self._session.run_split(shareable(batch), axis)
