// What TensorScatter means, and its kernel on the CPU.
#include "ops/state/tensor_scatter.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

Shape scattered_cache_shape(const Node& node, Inputs inputs) {
  const Shape& cache = inputs[0].shape();
  const Shape& update = inputs[1].shape();
  const int axis = scattered_axis(node, cache);
  TARE_CHECK(axis > 0, "its axis is that of the batch");
  Shape fitting = cache;
  fitting[axis] = update.rank() == cache.rank() ? std::min(update[axis], cache[axis]) : 0;
  TARE_CHECK(update == fitting, "cannot write {} into {} along axis {}", update.to_string(),
             cache.to_string(), axis);
  TARE_CHECK(!inputs.has(2) ||
                 (inputs[2].type() == DataType::int64 && inputs[2].shape() == Shape{cache[0]}),
             "expected write indices of int64 [{}], but got {}", cache[0], describe(inputs[2]));
  return cache;
}

TARE_OP(TensorScatter)
    .since(24)
    .input("past_cache")
    .input("update")
    .input("write_indices", is::index | is::optional)
    .attributes<int64_t>({"axis"})
    .attributes<std::string>({"mode"})
    .shape(scattered_cache_shape);
TARE_KERNEL(TensorScatter, cpu, TensorScatterKernel<OnCpu>).in_place();

}  // namespace
}  // namespace tare::internal
