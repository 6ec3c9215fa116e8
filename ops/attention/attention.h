// The sizes of Attention and tare.Attend, for their shape rules and their kernels.
#pragma once

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/axes.h"

namespace tare::internal {

/// [batch, heads, tokens, size], from that form or from [batch, tokens, heads x size]. With `heads`
/// 0, only the first will do.
Shape by_heads(const Shape& x, int64_t heads);

/// tare.Attend is Softmax(Q K) V as exporters spell it, with MatMul's broadcasting. The scores are
/// scaled by `scale` and by the factors, are `filler` where they are not kept, and gain the terms.
struct AttendSizes {
  enum Input : uint8_t { queries, keys, values, factors, keeps, terms, input_count };

  /// Of Softmax's result times V, before the last Transpose.
  Shape product;
  Shape result;
  int64_t depth = 0;
  int64_t key_count = 0;
  /// So many heads in a row, on axis 1 of four, share a head of the keys and values.
  int64_t repeats = 1;
  /// After their own Transposes, on the axes of `product`; 0 along those that are broadcast.
  std::array<Strides, input_count> input_strides{};
  Strides result_strides{};

  AttendSizes(const Node& node, Inputs inputs);
};

}  // namespace tare::internal
