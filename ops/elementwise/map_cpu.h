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

/// `expression` must outlive the result.
BoundKernel bind_map(MapLoop loop, const void* expression = nullptr);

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
  for (int64_t index = 0; index < length; ++index) {
    out[index] = function(left[index * job.left_step], right[index * job.right_step]);
  }
}

/// Combines the inputs from left to right, each in any layout and broadcast to the output.
/// `expression` must outlive the result. With `divides`, an integer 0 on the right is an error.
BoundKernel bind_combination(const KernelShapes& shapes, CombineLoop loop, const void* expression,
                             bool divides);

}  // namespace tare::internal
