// ScatterElements and ScatterND on CUDA. The updates are sorted by target, and one thread applies
// all those of a target in order. So a repeated index gives the CPU's answer, with no atomics.
#include <utility>

#include "ops/cuda/copy.h"
#include "ops/cuda/sort.h"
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

class ScatterCuda : public SimpleKernel {
 public:
  explicit ScatterCuda(const Node& node) : reduction_(scatter_reduction(node)) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const final {
    const int64_t updates = shapes.input(2).element_count();
    return updates == 0 ? 0 : sort_scratch_bytes(updates / block_size(shapes));
  }

  void run(KernelContext& context) const final {
    const Tensor& updates = context.input(2);
    Tensor& output = context.output(0);
    StridedCopy(BlockMove::whole(context.input(0), output))(context.input(0), output,
                                                            stream_of(context));
    if (updates.element_count() == 0) {
      return;
    }
    const int64_t size = block_size(context);
    const int64_t count = updates.element_count() / size;
    auto* items = context.scratch<SortItem>(count);
    list_targets(context, items, count);
    const SortItem* sorted = sort_rows(context, items, count, count);
    const auto apply = [&]<typename T>() {
      launch_over(updates.element_count(), stream_of(context), apply_updates<T>, sorted, count,
                  size, reduction_, elements<T>(updates), elements<T>(output));
    };
    if (reduction_ == ScatterReduction::none) {
      visit_by_size(output.type(), apply);
    } else {
      DeviceNumbers::visit(output.type(), apply);
    }
  }

  static std::optional<std::string> refusal(const EngineRequest& request) {
    if (scatter_reduction(request.node) != ScatterReduction::none &&
        std::ranges::count(DeviceNumbers::values, main_type(request.model, request.node)) == 0) {
      return "reduces only float32, int32 and int64";
    }
    return std::nullopt;
  }

 private:
  /// How many neighbouring updates share one index.
  virtual int64_t block_size(const KernelShapes& shapes) const = 0;
  virtual void list_targets(KernelContext& context, SortItem* items, int64_t count) const = 0;

  ScatterReduction reduction_;
};

class ScatterElementsCuda final : public ScatterCuda {
 public:
  explicit ScatterElementsCuda(const Node& node)
      : ScatterCuda(node), axis_(node.attribute<int64_t>("axis", 0)) {}

 private:
  int64_t block_size(const KernelShapes& shapes) const override {
    const ScatterWalk scatter(shapes.inputs(), axis_);
    return scatter.moves_runs() ? scatter.walk.axis(0).size : 1;
  }

  void list_targets(KernelContext& context, SortItem* items, int64_t count) const override {
    ScatterWalk scatter(context.inputs(), axis_);
    if (scatter.moves_runs()) {
      scatter.walk.take_axis(0);
    }
    launch_over(count, stream_of(context), find_targets<AxisLookup>,
                {Indexer<3>(scatter.walk), Indices(context), scatter.size, scatter.stride}, items,
                count);
  }

  int64_t axis_;
};

class ScatterNdCuda final : public ScatterCuda {
 public:
  explicit ScatterNdCuda(const Node& node) : ScatterCuda(node) {}

 private:
  int64_t block_size(const KernelShapes& shapes) const override {
    const Shape& updates = shapes.input(2).shape();
    return count_between(updates, shapes.input(1).shape().rank() - 1, updates.rank());
  }

  void list_targets(KernelContext& context, SortItem* items, int64_t count) const override {
    launch_over(count, stream_of(context), find_targets<TupleLookup>, TupleLookup(context, 0),
                items, count);
  }
};

TARE_CUDA_KERNEL(ScatterElements, ScatterElementsCuda).in_place().unless(ScatterCuda::refusal);
TARE_CUDA_ENGINE =
    engine_of<ScatterElementsCuda>("tare.ScatterExpanded").in_place().unless(ScatterCuda::refusal);
TARE_CUDA_KERNEL(ScatterND, ScatterNdCuda).in_place().unless(ScatterCuda::refusal);

}  // namespace
}  // namespace tare::internal::cuda
