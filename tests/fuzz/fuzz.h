// The fuzz targets, and what they share. Any way out of one but a refusal is a finding.
#pragma once

#include <optional>
#include <string_view>

#include "core/base/byte_size.h"
#include "core/base/file.h"
#include "core/tensor/tensor_factory.h"
#include "core/tensor/views.h"

namespace tare::internal {

void fuzz_npy(std::string_view bytes);
void fuzz_npz(std::string_view bytes);
void fuzz_shape(std::string_view text);
void fuzz_size(std::string_view text);
void fuzz_tensor(std::string_view bytes);

/// Aborts, which libFuzzer takes as a finding, unless the property holds.
void require(bool holds, const char* property);

/// What `read` gives, or nothing if it refuses its input.
template <typename Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    require(error.code() != ErrorCode::internal, "bad input is no internal error");
    return std::nullopt;
  }
}

/// It refuses a tensor of more than 16 MiB.
TensorFactory test_memory();

/// Its bytes last until the next call.
std::shared_ptr<const File> file_with(std::string_view bytes);

inline std::string_view bytes_in(const Tensor& tensor) {
  return {elements<char>(tensor), tensor.byte_count()};
}

}  // namespace tare::internal
