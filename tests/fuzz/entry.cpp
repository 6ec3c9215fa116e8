// What libFuzzer calls. The build names the target.
#include "tests/fuzz/fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tare::internal::TARE_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
