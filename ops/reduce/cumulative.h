// CumSum and CumProd, for both devices. Each line along the axis is one job.
#pragma once

#include "ops/reduce/reduce.h"

namespace tare::internal {

template <typename Operator, typename T>
struct AccumulateLine {
  const T* input;
  T* output;
  int64_t length;
  int64_t inner;
  bool exclusive;
  bool reverse;

  constexpr void operator()(int64_t line) const {
    const int64_t first = line / inner * length * inner + line % inner;
    reduce::Total<T> total = Operator::template start<T>();
    for (int64_t step = 0; step < length; ++step) {
      const int64_t at = first + (reverse ? length - 1 - step : step) * inner;
      const reduce::Total<T> next = Operator::add(total, reduce::Total<T>{input[at]});
      output[at] = static_cast<T>(exclusive ? total : next);
      total = next;
    }
  }
};

inline int cumulative_axis(Inputs inputs) {
  return resolve_axis(scalar_as<int64_t>(inputs[1]), inputs[0].shape().rank());
}

template <typename On, typename Operator, typename Types>
class CumulativeKernel final : public Kernel {
 public:
  explicit CumulativeKernel(const Node& node)
      : exclusive_(node.flag("exclusive")), reverse_(node.flag("reverse")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const AxisSplit lines(shapes.input(0).shape(), cumulative_axis(shapes.inputs()));
    return {[this, lines](KernelContext& context) { run(lines, context); }};
  }

 private:
  void run(const AxisSplit& lines, KernelContext& context) const {
    const Tensor& input = context.input(0);
    Types::visit(input.type(), [&]<typename T>() {
      On(context).for_each(
          lines.outer * lines.inner, lines.length,
          AccumulateLine<Operator, T>{elements<T>(input), elements<T>(context.output(0)),
                                      lines.length, lines.inner, exclusive_, reverse_});
    });
  }

  bool exclusive_;
  bool reverse_;
};

}  // namespace tare::internal
