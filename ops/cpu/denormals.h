// Keeps denormal floats, which can be a hundred times slower, out of a heavy kernel.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tare::internal {

/// While this lives, its thread reads and writes denormals as zero. The caller's mode comes back
/// afterwards. Only x86 needs it.
class FlushDenormals {
 public:
#if defined(__x86_64__)
  FlushDenormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | flush_results | flush_operands); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
#else
  FlushDenormals() {}
#endif
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x40;

  [[maybe_unused]] unsigned saved_ = 0;
};

}  // namespace tare::internal
