// The length of the tests that repeat one thing to show that nothing gathers.
#pragma once

namespace tare::internal {

/// A build with AddressSanitizer is a hundred times as slow, and sees a leak in a single turn.
constexpr int soak_turns(int full_count) {
#ifdef TARE_WITH_ASAN
  return full_count / 50;
#else
  return full_count;
#endif
}

}  // namespace tare::internal
