"""Exports a PyTorch module as a case, with PyTorch's own answers."""

import inspect
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch

from tare._arrays import dtype_named
from tare._containers import Tensors, refilled, tensors_in
from tare._errors import InvalidArgumentError
from tare._free_axes import axes_for_each, shapes_for_each


@contextmanager
def in_eval_mode(model: torch.nn.Module) -> Iterator[None]:
    """Afterwards each module is in the mode that it was in."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"expected a torch.nn.Module, but got {type(model).__name__}")
    # A frozen script has no mode.
    modes = {module: module.training for module in model.modules() if hasattr(module, "training")}
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


class Call(torch.nn.Module):
    """A call of a model as a module from plain tensors to plain tensors, which any exporter takes.

    Attributes:
        inputs: The tensors among the call's arguments.
        answers: What PyTorch gives for them.
    """

    def __init__(self, model: torch.nn.Module, arguments: Any, keywords: Mapping[str, Any]) -> None:
        super().__init__()
        self.model = _reloaded(model) if isinstance(model, torch.jit.ScriptModule) else model
        self.training = False
        self.inputs = tensors_in(arguments, "input") | tensors_in(keywords, "input")
        positional, more = _split(model, arguments)
        self._refill: Callable[[Iterator[torch.Tensor]], Any] = partial(
            refilled, (positional, {**more, **keywords})
        )
        with torch.no_grad():
            self.answers = self._named_outputs(self._fresh_inputs())
        if not self.answers:
            raise InvalidArgumentError("the model gives no tensor to compare")

    def forward(self, tensors: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        """Gives the outputs in the order of `answers`."""
        return tuple(self._named_outputs(tensors).values())

    def write_case(self, case: Path, options: Mapping[str, Any]) -> list[str]:
        """Fills a new folder, and gives the names that the file has for `answers`."""
        inputs = _renamed(self.inputs, options.get("input_names"))
        answers = _renamed(self.answers, options.get("output_names"))
        settings = {"verbose": False, **options, **self._free_axes(list(inputs), options)}
        settings |= {"input_names": list(inputs), "output_names": list(answers)}

        data_set = case / "test_data_set_0"
        data_set.mkdir(parents=True)
        torch.onnx.export(
            self._exportable(), (self._fresh_inputs(),), case / "model.onnx", **settings
        )
        graph = onnx.load(case / "model.onnx", load_external_data=False).graph
        # An exporter may drop an input that nothing reads.
        kept = {port.name: inputs[port.name] for port in graph.input if port.name in inputs}
        _write_tensors(data_set, "input", kept)
        _write_tensors(data_set, "output", answers)
        return list(answers)

    def _exportable(self) -> Any:
        """The exporter's tracer cannot enter a script. PyTorch's does, and keeps its branches."""
        if isinstance(self.model, torch.jit.ScriptModule):
            return torch.jit.trace(self, (self._fresh_inputs(),), check_trace=False)
        return self

    def _free_axes(self, names: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
        """The caller's options are about the model's `forward`, and the exporter sees this one."""
        shapes, axes = options.get("dynamic_shapes"), options.get("dynamic_axes")
        if not shapes and not axes:
            return {}
        if shapes and hasattr(shapes, "dynamic_shapes"):
            # A ShapesCollection knows the caller's own tensors.
            shapes = shapes.dynamic_shapes(self.model, *self._refill(iter(self.inputs.values())))
        tensors = self._fresh_inputs()
        parameters = self._by_parameter(tensors)
        restated: dict[str, Any] = {}
        if shapes:
            restated["dynamic_shapes"] = (shapes_for_each(shapes, parameters, tensors),)
        if axes:
            inputs = dict(zip(names, tensors, strict=True))
            restated["dynamic_axes"] = axes_for_each(axes, parameters, inputs)
        return restated

    def _by_parameter(self, tensors: Iterable[torch.Tensor]) -> Mapping[str, Any]:
        if isinstance(self.model, torch.jit.ScriptModule):
            return {}  # It may have no signature, and its exporter goes by `input_names` alone.
        positional, keywords = self._refill(iter(tensors))
        return inspect.signature(self.model.forward).bind(*positional, **keywords).arguments

    def _named_outputs(self, tensors: Iterable[torch.Tensor]) -> Tensors:
        positional, keywords = self._refill(iter(tensors))
        return tensors_in(self.model(*positional, **keywords), "output")

    def _fresh_inputs(self) -> tuple[torch.Tensor, ...]:
        """Copies, since a model may write to its inputs."""
        return tuple(tensor.detach().clone() for tensor in self.inputs.values())


class TappedCall(Call):
    """Its outputs are those of every module, in the order in which they end, named in words.

    They are outputs of the export too, so no guess is made as to which node a module became.
    """

    def forward(self, tensors: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        """A module that is not called during the export gives an empty tensor, which differs."""
        taps = self._named_outputs(tensors)
        return tuple(taps[name] if name in taps else torch.zeros(0) for name in self.answers)

    def _named_outputs(self, tensors: Iterable[torch.Tensor]) -> Tensors:
        if isinstance(self.model, torch.jit.ScriptModule):
            raise InvalidArgumentError("a ScriptModule takes no hooks; check it before scripting")
        taps: Tensors = {}
        calls: Counter[str] = Counter()

        def tap(label: str, _module: torch.nn.Module, _inputs: Any, output: Any) -> None:
            calls[label] += 1
            turn = f", call {calls[label]}" if calls[label] > 1 else ""
            for part, tensor in tensors_in(output, "").items():
                # A copy, since a later module may write to it.
                taps[label + turn + (f", output {part[1:]}" if part else "")] = tensor.clone()

        with ExitStack() as hooks:
            for name, module in self.model.named_modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    kind = type(module).__name__
                    label = f"'{name}' ({kind})" if name else f"the model itself ({kind})"
                    hooks.callback(module.register_forward_hook(partial(tap, label)).remove)
            super()._named_outputs(tensors)
        return taps


def _reloaded(script: torch.jit.ScriptModule) -> Any:
    """A freshly frozen script cannot be traced as part of another module, but its copy can."""
    saved = io.BytesIO()
    torch.jit.save(script, saved)
    return torch.jit.load(io.BytesIO(saved.getvalue()))


def _split(model: torch.nn.Module, arguments: Any) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    """Gives the positional and the keyword arguments.

    The exporter takes a last mapping for keywords. Here it must also fit the model's `forward`.
    """
    if isinstance(arguments, Mapping):
        return (), arguments
    if not isinstance(arguments, tuple):
        return (arguments,), {}
    if arguments and isinstance(last := arguments[-1], Mapping):
        unfilled = _parameters_of(model)[len(arguments) - 1 :]
        if last.keys() <= set(unfilled) and (last or not unfilled):
            return arguments[:-1], last
    return arguments, {}


def _parameters_of(model: torch.nn.Module) -> list[str]:
    if isinstance(model, torch.jit.ScriptModule):
        return [argument.name for argument in model.forward.schema.arguments[1:]]
    return list(inspect.signature(model.forward).parameters)


def _renamed(tensors: Tensors, names: Sequence[str] | None) -> Tensors:
    """As in the exporter, names that are given go to the first tensors."""
    given = list(names or ())
    renamed = dict(zip(given + list(tensors)[len(given) :], tensors.values(), strict=False))
    if len(given) > len(tensors) or len(renamed) != len(tensors):
        raise InvalidArgumentError(f"the names {given} do not fit the tensors {list(tensors)}")
    return renamed


def _write_tensors(data_set: Path, role: str, tensors: Tensors) -> None:
    for index, (name, tensor) in enumerate(tensors.items()):
        if tensor.dtype == torch.bfloat16:
            array = (
                tensor.resolve_neg()
                .view(torch.uint16)
                .numpy(force=True)
                .view(dtype_named("bfloat16"))
            )
        else:
            array = tensor.numpy(force=True)
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), data_set / f"{role}_{index}.pb")
