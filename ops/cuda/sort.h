// A sort with one right answer: for TopK, NonMaxSuppression and the Scatters.
#pragma once

#include "ops/cuda/kernel.h"
#include "ops/reduce/sort_item.h"

namespace tare::internal::cuda {

/// For the items, and as many again to merge into.
inline uint64_t sort_scratch_bytes(int64_t count) { return 2 * scratch_for<SortItem>(count); }

/// Sorts each row of `length` among `count` items. It takes the spare half of the scratch, and
/// gives whichever half the result is in.
const SortItem* sort_rows(KernelContext& context, SortItem* items, int64_t count, int64_t length);

}  // namespace tare::internal::cuda
