"""InferenceSession, over `tare.Session`."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import tare
from tare._arrays import SupportsDLPack
from tare.onnxruntime import _errors, _options, _providers
from tare.onnxruntime._binding import IOBinding
from tare.onnxruntime._options import RunOptions, SessionOptions
from tare.onnxruntime._providers import ProviderOptions, Providers
from tare.onnxruntime._values import OrtValue, type_text

Feed: TypeAlias = Mapping[str, Any]

# What ONNX Runtime gives for a model that has no version.
_NO_VERSION = (1 << 63) - 1


@dataclass(frozen=True)
class NodeArg:
    """An input or output. Each axis has its size, or if it is free its name or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    """What a model says about itself."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def _has_initializer(port: tare.Port) -> bool:
    return port.has_default and not port.is_optional


def set_seed(seed: int, /) -> None:
    """Seeds the random operators of the sessions that load from now on."""
    InferenceSession._seed = seed % (1 << 64)


class InferenceSession:
    """A loaded model, which any number of threads may run.

    Args:
        path_or_bytes: An ONNX file, or the bytes of one that has no external data.
        sess_options: They are read now, and later changes have no effect.
        providers: Names, or pairs of a name and its options. The first that is available decides
            the device, and by default that is the CPU.
        provider_options: Their options, if `providers` has only names.
        **_: ONNX Runtime's other keywords concern its own optimisers and its falling back.
    """

    _seed: int | None = None

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **_: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"expected a path or bytes, but got {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"expected tare's SessionOptions, but got {type(sess_options)}")
        # Programs read these two, though they are private in ONNX Runtime too.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = sess_options or SessionOptions()
        self._load(providers, provider_options)

    def _load(self, providers: Providers | None, provider_options: ProviderOptions | None) -> None:
        chosen = _providers.choose(providers, provider_options)
        device, keywords = _providers.device_and_keywords(chosen)
        keywords |= _options.session_keywords(self._sess_options) | {"seed": self._seed}
        path = self._model_path
        if path is not None and not (path and Path(path).exists()):
            raise _errors.NoSuchFile(f"cannot load the model: {path} does not exist")
        try:
            source = path or memoryview(self._model_bytes or b"")
            session = tare.Session(source, device=device, **keywords)
        except tare.Error as error:
            raise _errors.translated(error) from error
        if _options.forbids_fallback(self._sess_options) and (
            device == "cpu" or session.cpu_fallbacks
        ):
            nodes = ", ".join(session.cpu_fallbacks) or "every node"
            raise _errors.Fail(
                f"falling back to the CPU is turned off, but {nodes} would run there"
            )
        self._session, self._device, self._providers = session, device, chosen
        self._fixed_sizes = dict(self._sess_options._fixed_sizes)
        self._ports = {port.name: port for port in session.inputs}
        self._required = [port.name for port in session.inputs if not port.has_default]
        self._output_names = [port.name for port in session.outputs]

    def _describe(self, port: tare.Port) -> NodeArg:
        shape = [
            self._fixed_sizes.get(size, size) if isinstance(size, str) else size
            for size in port.shape or ()
        ]
        text = f"seq({type_text(port.dtype)})" if port.is_sequence else type_text(port.dtype)
        return NodeArg(port.name, f"optional({text})" if port.is_optional else text, shape)

    def get_inputs(self) -> list[NodeArg]:
        """Describes the inputs that have no initializer."""
        return [self._describe(x) for x in self._session.inputs if not _has_initializer(x)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Describes those that have one."""
        return [self._describe(x) for x in self._session.inputs if _has_initializer(x)]

    def get_outputs(self) -> list[NodeArg]:
        """Describes the outputs, with the shapes that the model declares."""
        return [self._describe(port) for port in self._session.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        """Gives what the model says about itself."""
        said = self._session.metadata
        return ModelMetadata(
            producer_name=said.producer_name,
            graph_name=said.graph_name,
            graph_description=said.graph_description,
            domain=said.domain,
            description=said.description,
            version=_NO_VERSION if said.version is None else said.version,
            custom_metadata_map=dict(said.properties),
        )

    def get_session_options(self) -> SessionOptions:
        """Gives those that it was made with."""
        return self._sess_options

    def get_providers(self) -> list[str]:
        """Names those that serve. The first is the device."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Gives their options, with CUDA's `device_id` even if it was left out."""
        defaults = {_providers.CUDA: {"device_id": "0"}}
        return {name: defaults.get(name, {}) | given for name, given in self._providers.items()}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Loads the model again, for these."""
        self._load(providers, provider_options)

    def disable_fallback(self) -> None:
        """Does nothing, since a session whose GPU fails never moves to the CPU."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Gives no file's name, since there is no profile."""
        return ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives the outputs of these names, or else all, as NumPy arrays.

        An input is an array, an `OrtValue`, or a list, which is converted to the input's type.
        """
        names = output_names or self._output_names
        outputs = self._run(run_options, names, input_feed)
        return [outputs[name] for name in names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """The same, with the outputs as values on the host."""
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which calls back with the outputs, `user_data` and any error."""
        feed = dict(input_feed)

        def serve() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=serve).start()

    def io_binding(self) -> IOBinding:
        """Gives a binding with nothing in it."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Runs from the binding's inputs to its outputs."""
        try:
            iobinding._run(self._device, functools.partial(self._run, run_options))
        except (tare.Error, ValueError) as error:
            raise RuntimeError(str(error)) from error

    def _run(
        self,
        options: RunOptions | None,
        names: Iterable[str],
        feed: Feed,
        *,
        outputs_on_device: bool = False,
        output_buffers: Mapping[str, SupportsDLPack] | None = None,
    ) -> Mapping[str, SupportsDLPack]:
        if missing := [name for name in self._required if name not in feed]:
            raise ValueError(f"the inputs {missing} are missing from the feed, {list(feed)}")
        if names is not self._output_names and (unknown := set(names) - set(self._output_names)):
            raise _errors.InvalidArgument(
                f"the model has no output named {sorted(unknown)}; it gives {self._output_names}"
            )
        inputs = {
            name: self._input(name, given) for name, given in feed.items() if given is not None
        }
        try:
            return self._session.run(
                inputs,
                outputs_on_device=outputs_on_device,
                output_buffers=output_buffers,
                cancel=options._cancel if options else None,
            )
        except tare.Error as error:
            raise _errors.translated(error) from error

    def _input(self, name: str, given: Any) -> Any:  # noqa: ANN401
        port = self._ports.get(name)
        if port is None:
            raise _errors.InvalidArgument(
                f"the model has no input named '{name}'; it takes {list(self._ports)}"
            )
        if port.is_sequence:
            return given
        if isinstance(given, OrtValue):
            given = given._on("cpu" if given._device != self._device else self._device)._array
        elif isinstance(given, list | tuple):
            given = np.array(given, port.dtype)
        # ONNX Runtime does not hold an input that is declared as a scalar to its rank.
        if port.shape == () and isinstance(given, np.ndarray) and given.size == 1:
            given = given.reshape(())
        if self._fixed_sizes:
            shape = OrtValue(given).shape()
            for declared, size in zip(port.shape or (), shape, strict=False):
                if isinstance(declared, str) and self._fixed_sizes.get(declared, size) != size:
                    raise _errors.InvalidArgument(
                        f"input '{name}': expected {self._describe(port).shape}, but got {shape}"
                    )
        return given
