// TopK, ArgMax and ArgMin on CUDA, with the CPU's rules for ties and NaN.
#include "ops/cuda/collective.h"
#include "ops/cuda/indexer.h"
#include "ops/cuda/sort.h"
#include "ops/elementwise/expression.h"

namespace tare::internal::cuda {
namespace {

/// The offset of a row's first element, in a tensor whose rows have `length`.
__device__ int64_t row_start(int64_t row, int64_t length, int64_t inner) {
  const int64_t within = peel(row, inner);
  return row * length * inner + within;
}

template <typename T>
__global__ void list_candidates(const T* input, AxisSplit rows, bool largest, SortItem* items) {
  for (const int64_t index : grid_range(rows.outer * rows.inner * rows.length)) {
    int64_t row = index;
    const int64_t position = peel(row, rows.length);
    const uint64_t key =
        sort_key(input[row_start(row, rows.length, rows.inner) + position * rows.inner]);
    items[index] = {largest ? ~key : key, position};
  }
}

template <typename T>
__global__ void write_best(const T* input, AxisSplit rows, const SortItem* sorted, int64_t count,
                           T* values, int64_t* indices) {
  for (int64_t row : grid_range(rows.outer * rows.inner * count)) {
    const int64_t rank = peel(row, count);
    const int64_t position = sorted[row * rows.length + rank].index;
    const int64_t at = row_start(row, count, rows.inner) + rank * rows.inner;
    values[at] = input[row_start(row, rows.length, rows.inner) + position * rows.inner];
    indices[at] = position;
  }
}

class TopKCuda final : public Kernel {
 public:
  explicit TopKCuda(const Node& node)
      : axis_(node.attribute<int64_t>("axis", -1)), largest_(node.flag("largest", true)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int axis = resolve_axis(axis_, shapes.input(0).shape().rank());
    const AxisSplit rows(shapes.input(0).shape(), axis);
    const int64_t count = shapes.output(0).shape()[axis];
    return {[this, rows, count](KernelContext& context) { run(rows, count, context); },
            sort_scratch_bytes(shapes.input(0).element_count())};
  }

 private:
  void run(const AxisSplit& rows, int64_t count, KernelContext& context) const {
    const Tensor& input = context.input(0);
    Tensor& values = context.output(0);
    auto* items = context.scratch<SortItem>(input.element_count());
    DeviceNumbers::visit(input.type(), [&]<typename T>() {
      launch_over(input.element_count(), stream_of(context), list_candidates<T>, elements<T>(input),
                  rows, largest_, items);
      const SortItem* sorted = sort_rows(context, items, input.element_count(), rows.length);
      launch_over(values.element_count(), stream_of(context), write_best<T>, elements<T>(input),
                  rows, sorted, count, elements<T>(values), elements<int64_t>(context.output(1)));
    });
  }

  int64_t axis_;
  bool largest_;
};

/// First finds the best key of a row, and then the first or the last position that has it.
template <typename Team, typename T>
__global__ void find_extreme(const T* input, AxisSplit rows, bool largest, bool last_wins,
                             int64_t* output) {
  for (const int64_t row : Team::rows(rows.outer * rows.inner)) {
    const T* values = input + row_start(row, rows.length, rows.inner);
    uint64_t own_key = 0;
    int64_t own_rank = -rows.length;
    for (const int64_t position : Team::share(rows.length)) {
      const T value = values[position * rows.inner];
      uint64_t key = largest ? sort_key(value) : ~sort_key(value);
      key = is_nan(value) ? ~uint64_t{0} : key;
      const int64_t rank = last_wins ? position : -position;
      if (key > own_key || (key == own_key && rank > own_rank)) {
        own_key = key;
        own_rank = rank;
      }
    }
    const uint64_t best_key =
        Team::reduce(own_key, [](uint64_t a, uint64_t b) { return larger(a, b); });
    const int64_t best_rank = Team::reduce(own_key == best_key ? own_rank : -rows.length,
                                           [](int64_t a, int64_t b) { return larger(a, b); });
    if (Team::leads()) {
      output[row] = last_wins ? best_rank : -best_rank;
    }
  }
}

class ArgCuda final : public Kernel {
 public:
  explicit ArgCuda(const Node& node)
      : axis_(node.attribute<int64_t>("axis", 0)),
        largest_(node.op == "ArgMax"),
        last_wins_(node.flag("select_last_index")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& shape = shapes.input(0).shape();
    const AxisSplit rows(shape, resolve_axis(axis_, shape.rank()));
    return {[this, rows](KernelContext& context) { run(rows, context); }};
  }

 private:
  void run(const AxisSplit& rows, KernelContext& context) const {
    DeviceNumbers::visit(context.input(0).type(),
                         [&]<typename T>() { this->find<T>(rows, context); });
  }

  template <typename T>
  void find(const AxisSplit& rows, KernelContext& context) const {
    const Tensor& input = context.input(0);
    with_team(rows.outer * rows.inner, rows.length, [&]<typename Team>(Team /*team*/) {
      launch(Team::grid_for(rows.outer * rows.inner), stream_of(context), find_extreme<Team, T>,
             elements<T>(input), rows, largest_, last_wins_, elements<int64_t>(context.output(0)));
    });
  }

  int64_t axis_;
  bool largest_;
  bool last_wins_;
};

TARE_CUDA_KERNEL(TopK, TopKCuda).types(DeviceNumbers::values);
TARE_CUDA_KERNEL(ArgMax, ArgCuda).types(DeviceNumbers::values);
TARE_CUDA_KERNEL(ArgMin, ArgCuda).types(DeviceNumbers::values);

}  // namespace
}  // namespace tare::internal::cuda
