// The test program's own operator new, which counts its blocks and can be told to fail.
#pragma once

#include <cstdint>

namespace tare::internal::counted_heap {

int64_t live_blocks();

/// The allocation after `skipped` more throws std::bad_alloc.
void fail_after(int64_t skipped);
/// Ends that, and says whether it did.
bool stop_failing();

}  // namespace tare::internal::counted_heap
