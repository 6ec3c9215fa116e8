"""Keeps plug-ins registered."""

import os
import threading
from pathlib import Path

from tare import _native
from tare._errors import InvalidArgumentError

_registered: dict[Path, _native.Registration] = {}
_lock = threading.Lock()


def load_plugin(library: str | os.PathLike[str]) -> None:
    """Registers what a shared library holds, for sessions that load later. Twice is as once."""
    path = Path(library).resolve()
    with _lock:
        if path not in _registered:
            _registered[path] = _native.load_plugin(path)


def unregister_plugin(library: str | os.PathLike[str]) -> None:
    """Undoes `load_plugin`. Sessions keep what they were loaded with."""
    with _lock:
        registration = _registered.pop(Path(library).resolve(), None)
    if registration is None:
        raise InvalidArgumentError(f"the plug-in {library} is not loaded")
    registration.reset()


def loaded_plugins() -> list[Path]:
    """In the order in which they were loaded."""
    with _lock:
        return list(_registered)
