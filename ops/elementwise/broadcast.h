// How the kernels that broadcast walk their operands, on every device. The output comes first.
#pragma once

#include "core/op/kernel.h"
#include "core/tensor/strided_walk.h"

namespace tare::internal {

/// For the step that takes in input `right`. Its left is the first input, or the result so far.
inline StridedWalk<3> combination_walk(const KernelShapes& shapes, size_t right) {
  const Tensor& output = shapes.output(0);
  const int rank = output.shape().rank();
  return {
      output.shape(),
      {strides_within(output, rank), strides_within(right == 1 ? shapes.input(0) : output, rank),
       strides_within(shapes.input(right), rank)}};
}

inline StridedWalk<4> where_walk(const KernelShapes& shapes) {
  const Tensor& output = shapes.output(0);
  const int rank = output.shape().rank();
  return {output.shape(),
          {strides_within(output, rank), strides_within(shapes.input(0), rank),
           strides_within(shapes.input(1), rank), strides_within(shapes.input(2), rank)}};
}

}  // namespace tare::internal
