"""ONNX Runtime's exceptions, and which of them stands for each of tare's."""

import tare


class Fail(tare.Error):
    """A fault that has no class of its own."""


class InvalidArgument(tare.Error):
    """A bad option or input."""


class NoSuchFile(tare.Error):
    """The model's path leads nowhere."""


class RuntimeException(tare.Error):
    """A run has failed."""


class InvalidProtobuf(tare.Error):
    """The file is not a model, or is damaged."""


class InvalidGraph(tare.Error):
    """The model breaks ONNX's rules."""


class NotImplemented(tare.Error):
    """The model or an option asks for something that tare lacks."""


class EPFail(tare.Error):
    """A device is missing or has failed."""


class NoModel(tare.Error):
    """Never raised."""


class EngineError(tare.Error):
    """Never raised."""


class ModelLoaded(tare.Error):
    """Never raised."""


class NotFound(tare.Error):
    """Never raised."""


# Where one of tare's errors covers several of ONNX Runtime's, it is raised as all of them. So an
# `except` that caught the fault there catches it here.


class InvalidModel(InvalidProtobuf, InvalidGraph, InvalidArgument, Fail):
    """The file is damaged, or the model in it breaks ONNX's rules."""


class UnsupportedModel(NotImplemented, InvalidGraph, Fail):
    """The model has an operator, a type or an opset that tare lacks."""


class NodeFailure(RuntimeException, InvalidArgument, Fail):
    """A node cannot take the shapes or the values that have reached it."""


class OutOfMemory(RuntimeException, Fail, MemoryError):
    """A request for memory was refused."""


def translated(error: tare.Error) -> tare.Error:
    """Gives the exception to raise in the place of one of tare's, with the same message."""
    kind: type[tare.Error]
    match error:
        case tare.InvalidArgumentError():
            kind = NodeFailure if str(error).startswith("node '") else InvalidArgument
        case tare.InvalidModelError():
            kind = InvalidModel
        case tare.UnsupportedError():
            kind = UnsupportedModel
        case tare.OutOfMemoryError():
            kind = OutOfMemory
        case tare.DeviceError():
            kind = EPFail
        case _:
            kind = Fail
    return kind(str(error))
