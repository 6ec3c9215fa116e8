// The loops of the elementwise kernels.
#pragma once

#include "core/op/engine.h"
#include "core/tensor/strided_walk.h"

namespace tare::internal {

/// For an output with the shape and layout of the first input.
template <typename In, typename Function>
void map_elements(KernelContext& context, const Function& function) {
  const In* input = elements<In>(context.input(0));
  auto* output = elements<std::invoke_result_t<Function, In>>(context.output(0));
  context.threads().for_ranges(
      context.output(0).element_count(), 1, [&](int64_t begin, int64_t end) {
        std::transform(input + begin, input + end, output + begin, function);
      });
}

/// Broadcasts `a` and `b`, in any layouts, to `output`.
template <typename A, typename B, typename Function>
void combine_elements(const Tensor& a, const Tensor& b, Tensor& output, ThreadPool& threads,
                      const Function& function) {
  const int rank = output.shape().rank();
  const StridedWalk<3> walk(output.shape(), {strides_within(output, rank), strides_within(a, rank),
                                             strides_within(b, rank)});
  const auto combine_run = [&](const StridedWalk<3>::Offsets& at, int64_t length) {
    auto* out = elements<std::invoke_result_t<Function, A, B>>(output) + at[0];
    const A* left = elements<A>(a) + at[1];
    const B* right = elements<B>(b) + at[2];
    const auto loop = [&](auto left_step, auto right_step) {
      for (int64_t index = 0; index < length; ++index) {
        out[index] = function(left[index * left_step], right[index * right_step]);
      }
    };
    const int64_t left_step = walk.axis(0).strides[1];
    const int64_t right_step = walk.axis(0).strides[2];
    // Steps known at compile time let the loop be vectorised; only float32 is worth the code.
    if constexpr (std::is_same_v<A, float>) {
      constexpr std::integral_constant<int64_t, 0> zero;
      constexpr std::integral_constant<int64_t, 1> one;
      if (left_step == 1 && right_step <= 1) {
        return right_step == 1 ? loop(one, one) : loop(one, zero);
      }
      if (left_step == 0 && right_step == 1) {
        return loop(zero, one);
      }
    }
    loop(left_step, right_step);
  };
  threads.for_ranges(output.element_count(), 1, [&](int64_t begin, int64_t end) {
    walk.for_each_run(begin, end, combine_run);
  });
}

}  // namespace tare::internal
