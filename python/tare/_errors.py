"""The exceptions, one for each of the library's error codes."""


class Error(Exception):
    """The base of all that tare raises."""


class InvalidArgumentError(Error, ValueError):
    """A bad option, file or input."""


class InvalidModelError(Error):
    """The model breaks the rules of its format."""


class UnsupportedError(Error):
    """The model is valid, but asks for something that tare lacks."""


class OutOfMemoryError(Error, MemoryError):
    """A request for memory was refused. The session stays usable.

    Attributes:
        requested_bytes: What was asked for.
        used_bytes: What was in use already.
        allowed_bytes: The limit that was met, or 0 if the system refused.
    """

    def __init__(
        self, message: str, requested_bytes: int = 0, used_bytes: int = 0, allowed_bytes: int = 0
    ) -> None:
        super().__init__(message)
        self.requested_bytes = requested_bytes
        self.used_bytes = used_bytes
        self.allowed_bytes = allowed_bytes


class DeviceError(Error):
    """A device is missing or has failed."""


class InternalError(Error):
    """A fault in tare or in a plug-in."""


class CancelledError(Error):
    """A run was told to stop, or has passed its timeout. The session stays usable."""
