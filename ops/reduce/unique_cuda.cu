// The search behind Unique on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/reduce/unique.h"

namespace tare::internal::cuda {
namespace {

/// Merges each two sorted stretches. A slice goes behind those of both that are less than it.
struct MergeSlices {
  SliceOrder order;
  /// Null before the first merge.
  const int64_t* input;
  int64_t* output;
  int64_t count;
  int64_t stretch;

  constexpr int64_t at(int64_t place) const { return input != nullptr ? input[place] : place; }

  constexpr void operator()(int64_t place) const {
    const int64_t own = place / stretch * stretch;
    const int64_t other = std::min(own ^ stretch, count);
    int64_t low = other;
    for (int64_t high = std::min(other + stretch, count); low < high;) {
      const int64_t middle = (low + high) / 2;
      if (order(at(middle), at(place))) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    output[std::min(own, other) + (place - own) + (low - other)] = at(place);
  }
};

int64_t* merge_sort_slices(OnCuda& on, const SliceOrder& order, int64_t* slices, int64_t* spare,
                           int64_t count) {
  on.for_each(count, 1, MergeSlices{order, nullptr, slices, count, 1});
  for (int64_t stretch = 2; stretch < count; stretch *= 2) {
    on.for_each(count, 1, MergeSlices{order, slices, spare, count, stretch});
    std::swap(slices, spare);
  }
  return slices;
}

TARE_CUDA_KERNEL(tare.FindUnique, FindUniqueKernel<OnCuda, merge_sort_slices>)
    .types(NumberOrBooleanTypes::values);

}  // namespace
}  // namespace tare::internal::cuda
