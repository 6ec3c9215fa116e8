// Passes tensors to and from Python, through DLPack and without a copy.
#pragma once

#include <nanobind/nanobind.h>

#include "tare/session.h"

namespace tare::python {

namespace nb = nanobind;

enum class Access : uint8_t { read, write };

/// A view of an array, which it keeps alive. One on a GPU may still have work queued on it.
Tensor to_tensor(nb::handle object, Access access);

/// Views of a dictionary's arrays, which they keep alive. Those on a GPU are ready to be read.
/// An array on the host is copied only if it is not dense, row-major and aligned.
TensorMap to_tensors(const nb::dict& arrays);

/// The same for arrays that a run is to write to. One that would need a copy is an error.
TensorMap to_buffers(const nb::dict& arrays);

/// A NumPy array, or for a GPU's memory an object with `__dlpack__`. It shares the tensor's bytes.
nb::object to_array(const Tensor& tensor);

}  // namespace tare::python
