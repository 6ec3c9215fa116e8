// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "core/base/file.h"
#include "core/base/function_ref.h"
#include "core/tensor/tensor_factory.h"

namespace tare::internal {

inline constexpr std::string_view npy_signature = "\x93NUMPY";

/// Reads exactly the next bytes into a buffer, or throws.
using ReadBytes = FunctionRef<void(void*, uint64_t)>;

/// Takes either byte order and either axis order. Nothing is allocated unless the header agrees
/// with `total_bytes`.
Tensor read_npy(ReadBytes read, uint64_t total_bytes, const TensorFactory& memory);
Tensor read_npy(const File& file, const TensorFactory& memory);

/// All that goes before the tensor's own bytes. NumPy has no bfloat16.
std::string npy_header(const Tensor& tensor);

}  // namespace tare::internal
