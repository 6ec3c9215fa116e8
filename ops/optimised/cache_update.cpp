#include "ops/optimised/cache_update.h"

#include "ops/attention/attention.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

Shape updated_cache_shape(const Node& node, Inputs inputs) {
  const CacheSizes sizes(node, inputs);
  return {sizes.batch, sizes.heads, sizes.capacity, sizes.head_size};
}

TARE_OP(tare.UpdateCache)
    .input("past", is::optional)
    .input("fresh")
    .input("lengths", is::index)
    .input("total", is::sizes)
    .attributes<int64_t>({"heads"})
    .shape(updated_cache_shape);
TARE_KERNEL(tare.UpdateCache, cpu, UpdateCacheKernel<OnCpu>);

}  // namespace

CacheSizes::CacheSizes(const Node& node, Inputs inputs) : heads(node.required("heads")) {
  const Shape& stored = inputs[fresh].shape();
  TARE_CHECK(stored.rank() == 3,
             "expected keys and values of shape [batch, tokens, size], but got {}",
             stored.to_string());
  const Shape added = by_heads(stored, heads);
  batch = added[0];
  fresh_count = added[2];
  head_size = added[3];
  if (inputs.has(past)) {
    const Shape& earlier = inputs[past].shape();
    TARE_CHECK(earlier.rank() == 4 && earlier == Shape({batch, heads, earlier[2], head_size}),
               "a past of shape {} does not fit heads of shape {}", earlier.to_string(),
               added.to_string());
    past_count = earlier[2];
  }
  TARE_CHECK(inputs[lengths].shape() == Shape{batch}, "expected {} seqlens_k, but got {}", batch,
             inputs[lengths].element_count());
  const auto wanted = scalar_as<int64_t>(inputs[total]);
  TARE_CHECK(wanted >= fresh_count, "total_sequence_length is {}, but there are {} new tokens",
             wanted, fresh_count);
  capacity = std::max(past_count, wanted);
}

}  // namespace tare::internal
