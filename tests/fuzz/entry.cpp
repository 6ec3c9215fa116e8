// What libFuzzer calls. The build names the target.
#include <algorithm>

#include "tests/fuzz/fuzz.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tare::internal::TARE_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}

/// Nearly any change of a model's bytes breaks its framing, so most changes are made by field.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  using namespace tare::internal;
  std::mt19937 random(seed);
  const std::array of_messages{&fuzz_caffe2, &fuzz_onnx, &fuzz_tensor};
  if (std::ranges::count(of_messages, &TARE_FUZZ_TARGET) > 0 && random() % 8 != 0) {
    const std::string changed = mutate_message({reinterpret_cast<const char*>(data), size}, random);
    if (!changed.empty() && changed.size() <= room) {
      std::ranges::copy(changed, data);
      return changed.size();
    }
  }
  return LLVMFuzzerMutate(data, size, room);
}
// NOLINTEND(readability-identifier-naming)
