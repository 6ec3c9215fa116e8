// The fuzz targets, and what they share. Any way out of one but a refusal is a finding.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "core/base/byte_size.h"
#include "core/base/file.h"
#include "core/graph/model.h"
#include "core/tensor/views.h"

namespace tare::internal {

void fuzz_caffe2(std::string_view bytes);
void fuzz_npy(std::string_view bytes);
void fuzz_npz(std::string_view bytes);
void fuzz_onnx(std::string_view bytes);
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

/// Gives each tensor a heap block of its exact size, which AddressSanitizer then guards. It refuses
/// one of more than 16 MiB.
std::shared_ptr<Allocator> small_heap();
inline TensorFactory test_memory() { return {small_heap(), Purpose::output}; }

/// Its bytes last until the next call for the same `slot`, which is 0 or 1.
std::shared_ptr<const File> file_with(std::string_view bytes, size_t slot = 0);

/// Loads and runs a model under a memory limit and a timeout. `variant` chooses how.
void load_and_run(Model model, size_t variant);

/// Changes one field of a Protobuf message, at any depth, and keeps the rest readable.
std::string mutate_message(std::string_view message, std::mt19937& random);

inline std::string_view bytes_in(const Tensor& tensor) {
  return {elements<char>(tensor), tensor.byte_count()};
}

}  // namespace tare::internal
