// An ONNX tensor that is read is backed by its file, and all of its elements are valid.
#include <algorithm>

#include "core/import/onnx/onnx_import.h"
#include "tests/fuzz/fuzz.h"

namespace tare::internal {

void fuzz_tensor(std::string_view bytes) {
  const auto tensor =
      unless_refused([&] { return read_onnx_tensor(file_with(bytes), test_memory()).tensor; });
  if (!tensor) {
    return;
  }
  require(tensor->element_count() <= std::ssize(bytes), "each element takes a byte of the file");
  require(tensor->type() != DataType::boolean ||
              std::ranges::all_of(bytes_in(*tensor), [](uint8_t byte) { return byte <= 1; }),
          "a boolean is 0 or 1");
}

}  // namespace tare::internal
