// Any array that is read can be written, and then reads the same.
#include "tools/formats/npy.h"

#include "tests/fuzz/fuzz.h"

namespace tare::internal {

void fuzz_npy(std::string_view bytes) {
  const auto first = unless_refused([&] { return read_npy(*file_with(bytes), test_memory()); });
  if (!first) {
    return;
  }
  require(bytes_in(*first).size() < bytes.size(), "an array is smaller than its file");
  const Tensor second =
      read_npy(*file_with(npy_header(*first).append(bytes_in(*first))), test_memory());
  require(second.type() == first->type() && second.shape() == first->shape() &&
              bytes_in(second) == bytes_in(*first),
          "an array survives being written");
}

}  // namespace tare::internal
