// TopK, ArgMax and ArgMin on the CPU.
#include <algorithm>
#include <numeric>

#include "core/tensor/axes.h"
#include "ops/elementwise/expression.h"

namespace tare::internal {
namespace {

/// A strict order in which NaN is above every number, as in PyTorch.
template <typename T>
bool is_above(T a, T b) {
  return a > b || (is_nan(a) && !is_nan(b));
}

/// The result is always sorted, which `sorted=0` allows too. Of equals, the lower index is first.
class TopKCpu final : public Kernel {
 public:
  explicit TopKCpu(const Node& node)
      : axis_(node.attribute<int64_t>("axis", -1)), largest_(node.flag("largest", true)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int axis = resolve_axis(axis_, shapes.input(0).shape().rank());
    const AxisSplit rows(shapes.input(0).shape(), axis);
    const int64_t count = shapes.output(0).shape()[axis];
    return {[this, rows, count](KernelContext& context) { run(rows, count, context); },
            scratch_for<int64_t>(count * shapes.threads().size())};
  }

 private:
  void run(const AxisSplit& rows, int64_t count, KernelContext& context) const {
    auto* heaps = context.scratch<int64_t>(count * context.threads().size());
    NumberTypes::visit(context.input(0).type(), [&]<typename T>() {
      context.threads().for_each(rows.outer * rows.inner, [&](int64_t row, int worker) {
        const int64_t outer = row / rows.inner;
        const T* values =
            elements<T>(context.input(0)) + outer * rows.length * rows.inner + row % rows.inner;
        const std::span best(heaps + worker * count, count);
        this->select(values, rows, best);
        for (int64_t rank = 0; rank < count; ++rank) {
          const int64_t at = (outer * count + rank) * rows.inner + row % rows.inner;
          elements<T>(context.output(0))[at] = values[best[rank] * rows.inner];
          elements<int64_t>(context.output(1))[at] = best[rank];
        }
      });
    });
  }

  template <typename T>
  void select(const T* values, const AxisSplit& rows, std::span<int64_t> best) const {
    const auto beats = [largest = largest_](T a, T b) {
      return largest ? is_above(a, b) : is_above(b, a);
    };
    const auto precedes = [&](int64_t a, int64_t b) {
      const T first = values[a * rows.inner];
      const T second = values[b * rows.inner];
      return beats(first, second) || (a < b && !beats(second, first));
    };
    std::iota(best.begin(), best.end(), 0);
    std::ranges::make_heap(best, precedes);
    for (int64_t index = std::ssize(best); index < rows.length; ++index) {
      if (beats(values[index * rows.inner], values[best.front() * rows.inner])) {
        std::ranges::pop_heap(best, precedes);
        best.back() = index;
        std::ranges::push_heap(best, precedes);
      }
    }
    std::ranges::sort(best, precedes);
  }

  int64_t axis_;
  bool largest_;
};

/// NaN wins in both directions, as in NumPy.
template <bool largest>
class ArgCpu final : public Kernel {
 public:
  explicit ArgCpu(const Node& node)
      : axis_(node.attribute<int64_t>("axis", 0)), last_wins_(node.flag("select_last_index")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& shape = shapes.input(0).shape();
    const AxisSplit rows(shape, resolve_axis(axis_, shape.rank()));
    return {[this, rows](KernelContext& context) { run(rows, context); }};
  }

 private:
  void run(const AxisSplit& rows, KernelContext& context) const {
    const Tensor& input = context.input(0);
    NumberTypes::visit(input.type(), [&]<typename T>() {
      context.threads().for_ranges(
          rows.outer * rows.inner, rows.length, [&](int64_t begin, int64_t end) {
            for (int64_t row = begin; row < end; ++row) {
              elements<int64_t>(context.output(0))[row] =
                  find(elements<T>(input) + row / rows.inner * rows.length * rows.inner +
                           row % rows.inner,
                       rows);
            }
          });
    });
  }

  template <typename T>
  int64_t find(const T* values, const AxisSplit& rows) const {
    const auto beats = [](T a, T b) {
      return (largest ? a > b : a < b) || (is_nan(a) && !is_nan(b));
    };
    int64_t best = 0;
    for (int64_t index = 1; index < rows.length; ++index) {
      const T value = values[index * rows.inner];
      const T rival = values[best * rows.inner];
      if (last_wins_ ? !beats(rival, value) : beats(value, rival)) {
        best = index;
      }
    }
    return best;
  }

  int64_t axis_;
  bool last_wins_;
};

TARE_KERNEL(TopK, cpu, TopKCpu).types(NumberTypes::values);
TARE_KERNEL(ArgMax, cpu, ArgCpu<true>).types(NumberTypes::values);
TARE_KERNEL(ArgMin, cpu, ArgCpu<false>).types(NumberTypes::values);

}  // namespace
}  // namespace tare::internal
