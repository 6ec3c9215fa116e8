// TensorScatter, which writes new rows into a cache of fixed size, for both devices.
#pragma once

#include "core/op/device_queue.h"
#include "core/op/kernel.h"
#include "ops/shape/block_move.h"

namespace tare::internal {

inline int scattered_axis(const Node& node, const Shape& cache) {
  return resolve_axis(node.attribute<int64_t>("axis", -2), cache.rank());
}

template <typename T>
struct WriteIntoCache {
  const T* update;
  /// One for each sample. May be null.
  const int64_t* starts;
  T* cache;
  AxisSplit rows;
  int64_t cache_length;
  int64_t outer_per_sample;
  bool wraps;
  Fault fault;

  constexpr void operator()(int64_t index) const {
    const int64_t outer = index / rows.inner / rows.length;
    const int64_t start = starts != nullptr ? starts[outer / outer_per_sample] : 0;
    if (!wraps && (start < 0 || start > cache_length - rows.length)) {
      fault.raise();
      return;
    }
    const int64_t row =
        (start % cache_length + cache_length + index / rows.inner % rows.length) % cache_length;
    cache[(outer * cache_length + row) * rows.inner + index % rows.inner] = update[index];
  }
};

template <typename On>
class TensorScatterKernel final : public Kernel {
 public:
  explicit TensorScatterKernel(const Node& node)
      : node_(node), wraps_(node.choice<bool>("mode", {"linear", "circular"})) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const typename On::Copy copy(BlockMove::whole(shapes.input(0), shapes.output(0)));
    return {[this, copy](KernelContext& context) {
      On on(context);
      Tensor& cache = context.output(0);
      const Tensor& update = context.input(1);
      const int axis = scattered_axis(node_, cache.shape());
      on.copy(copy, context.input(0), cache);
      visit_by_size(cache.type(), [&]<typename T>() {
        on.for_each(update.element_count(), 8,
                    WriteIntoCache<T>{
                        elements<T>(update), elements_or_null<int64_t>(context.inputs().find(2)),
                        elements<T>(cache), AxisSplit(update.shape(), axis), cache.shape()[axis],
                        count_between(cache.shape(), 1, axis), wraps_,
                        on.fault("a write index puts the update outside the cache")});
      });
    }};
  }

 private:
  const Node& node_;
  bool wraps_;
};

}  // namespace tare::internal
