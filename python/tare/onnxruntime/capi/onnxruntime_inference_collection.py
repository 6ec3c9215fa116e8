"""The classes that ONNX Runtime defines in Python."""

from tare.onnxruntime._binding import IOBinding
from tare.onnxruntime._session import InferenceSession
from tare.onnxruntime._values import OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
