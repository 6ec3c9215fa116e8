// The loops of the elementwise kernels. Only the innermost is compiled for each operator and type.
#pragma once

#include "core/op/engine.h"
#include "core/tensor/strided_walk.h"

namespace tare::internal {

/// Computes the elements [begin, end) of an output with the shape and layout of the first input.
/// `expression` points to whatever the loop was written for.
using MapLoop = void (*)(const void* expression, const KernelContext& context, int64_t begin,
                         int64_t end);

template <typename In, typename Function>
void map_range(const Function& function, const KernelContext& context, int64_t begin, int64_t end) {
  const In* input = elements<In>(context.input(0));
  auto* output = elements<std::invoke_result_t<Function, In>>(context.output(0));
  std::transform(input + begin, input + end, output + begin, function);
}

/// `expression` must outlive the result. `cost` is that of one element.
BoundKernel bind_map(MapLoop loop, const void* expression = nullptr, int64_t cost = 1);

/// Two operands and their result.
struct Combination {
  using Walk = StridedWalk<3>;

  const void* expression;
  void* output;
  const void* left;
  const void* right;
  /// Along a run, in which the output's step is 1.
  int64_t left_step;
  int64_t right_step;
};

/// Computes one run, which starts at those offsets in the output and in the two operands.
using CombineLoop = void (*)(const Combination& job, const Combination::Walk::Offsets& at,
                             int64_t length);

template <typename A, typename B, typename Function>
void combine_run(const Combination& job, const Combination::Walk::Offsets& at, int64_t length) {
  const Function function = *static_cast<const Function*>(job.expression);
  auto* out = static_cast<std::invoke_result_t<Function, A, B>*>(job.output) + at[0];
  const A* left = static_cast<const A*>(job.left) + at[1];
  const B* right = static_cast<const B*>(job.right) + at[2];
  const auto loop = [&](auto left_step, auto right_step) {
    for (int64_t index = 0; index < length; ++index) {
      out[index] = function(left[index * left_step], right[index * right_step]);
    }
  };
  // Steps known at compile time let the loop be vectorised; only float32 is worth the code.
  if constexpr (std::is_same_v<A, float>) {
    constexpr std::integral_constant<int64_t, 0> zero;
    constexpr std::integral_constant<int64_t, 1> one;
    if (job.left_step == 1 && job.right_step <= 1) {
      return job.right_step == 1 ? loop(one, one) : loop(one, zero);
    }
    if (job.left_step == 0 && job.right_step == 1) {
      return loop(zero, one);
    }
  }
  loop(job.left_step, job.right_step);
}

/// Combines the inputs from left to right, each in any layout and broadcast to the output.
/// `expression` must outlive the result. With `divides`, an integer 0 on the right is an error.
BoundKernel bind_combination(const KernelShapes& shapes, CombineLoop loop, const void* expression,
                             bool divides);

}  // namespace tare::internal
