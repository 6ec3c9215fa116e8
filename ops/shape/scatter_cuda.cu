// ScatterElements and ScatterND on CUDA. The updates are sorted by target, and one thread applies
// all those of a target in order. So a repeated index gives the CPU's answer, with no atomics.
#include "ops/cuda/on_cuda.h"
#include "ops/shape/copy_kernels.h"
#include "ops/shape/indices_cuda.h"
#include "ops/shape/scatter.h"

namespace tare::internal::cuda {
namespace {

constexpr uint64_t no_target = ~uint64_t{0};

template <typename Lookup>
__global__ void find_targets(const __grid_constant__ Lookup lookup, SortItem* items,
                             int64_t count) {
  for (const int64_t block : grid_range(count)) {
    items[block] = {static_cast<uint64_t>(lookup(block)), block};
  }
}

template <typename T>
__global__ void apply_updates(const SortItem* items, int64_t count, int64_t block_size,
                              ScatterReduction reduction, const T* updates, T* output) {
  for (int64_t item : grid_range(count * block_size)) {
    const int64_t within = peel(item, block_size);
    const uint64_t target = items[item].key;
    // With no reduction only a target's last update counts; otherwise its first takes in the rest.
    const int64_t neighbour = reduction == ScatterReduction::none ? item + 1 : item - 1;
    if (target == no_target ||
        (neighbour >= 0 && neighbour < count && items[neighbour].key == target)) {
      continue;
    }
    T value = output[target + within];
    for (; item < count && items[item].key == target; ++item) {
      value = apply_reduction(reduction, value, updates[items[item].index * block_size + within]);
    }
    output[target + within] = value;
  }
}

/// The output holds the data already. `block_size` neighbouring updates share one index.
template <typename Lookup>
void scatter(KernelContext& context, Lookup lookup, int64_t block_size,
             ScatterReduction reduction) {
  const Tensor& updates = context.input(2);
  Tensor& output = context.output(0);
  const int64_t count = updates.element_count() / block_size;
  auto* items = context.scratch<SortItem>(count);
  lookup.indices = Indices(context);
  launch_over(count, stream_of(context), find_targets<Lookup>, lookup, items, count);
  const SortItem* sorted = sort_rows(context, items, count, count);
  const auto apply = [&]<typename T>() {
    launch_over(updates.element_count(), stream_of(context), apply_updates<T>, sorted, count,
                block_size, reduction, elements<T>(updates), elements<T>(output));
  };
  if (reduction == ScatterReduction::none) {
    visit_by_size(output.type(), apply);
  } else {
    DeviceNumbers::visit(output.type(), apply);
  }
}

template <typename Lookup>
BoundKernel bind_scatter(const KernelShapes& shapes, const Lookup& lookup, int64_t block_size,
                         ScatterReduction reduction) {
  const BlockMove data = BlockMove::whole(shapes.input(0), shapes.output(0));
  const int64_t updates = shapes.input(2).element_count();
  if (updates == 0) {
    return bind_copy<OnCuda>(data);
  }
  const auto run = [=, copy = StridedCopy(data)](KernelContext& context) {
    copy(context.input(0), context.output(0), stream_of(context));
    scatter(context, lookup, block_size, reduction);
  };
  return {run, sort_scratch_bytes(updates / block_size)};
}

class ScatterElementsCuda final : public Kernel {
 public:
  explicit ScatterElementsCuda(const Node& node)
      : axis_(node.attribute<int64_t>("axis", 0)), reduction_(scatter_reduction(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    ScatterWalk blocks(shapes.inputs(), axis_);
    const int64_t block_size = blocks.moves_runs() ? blocks.walk.take_axis(0).size : 1;
    return bind_scatter(shapes, AxisLookup{Indexer<3>(blocks.walk), blocks.size, blocks.stride},
                        block_size, reduction_);
  }

 private:
  int64_t axis_;
  ScatterReduction reduction_;
};

class ScatterNdCuda final : public Kernel {
 public:
  explicit ScatterNdCuda(const Node& node) : reduction_(scatter_reduction(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const TupleLookup lookup(shapes.inputs(), 0);
    return bind_scatter(shapes, lookup, lookup.block_size, reduction_);
  }

 private:
  ScatterReduction reduction_;
};

std::optional<std::string> unless_it_reduces_device_numbers(const EngineRequest& request) {
  if (scatter_reduction(request.node) != ScatterReduction::none &&
      std::ranges::count(DeviceNumbers::values, main_type(request.model, request.node)) == 0) {
    return "reduces only float32, int32 and int64";
  }
  return std::nullopt;
}

TARE_CUDA_KERNEL(ScatterElements, ScatterElementsCuda)
    .in_place()
    .unless(unless_it_reduces_device_numbers);
TARE_CUDA_ENGINE = engine_of<ScatterElementsCuda>("tare.ScatterExpanded")
                       .in_place()
                       .unless(unless_it_reduces_device_numbers);
TARE_CUDA_KERNEL(ScatterND, ScatterNdCuda).in_place().unless(unless_it_reduces_device_numbers);

}  // namespace
}  // namespace tare::internal::cuda
