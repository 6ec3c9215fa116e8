// The sizes of MatMul and Gemm, for their shape rules and their kernels.
#pragma once

#include "core/graph/node.h"
#include "core/tensor/strided_walk.h"

namespace tare::internal {

/// A batch of products [rows, depth] x [depth, columns], by NumPy's rules.
struct MatMulSizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Shape a_batch;
  Shape b_batch;
  Shape batch;
  Shape output;

  MatMulSizes(const Shape& a, const Shape& b);

  /// Its offsets count whole matrices: of the output, of A and of B.
  StridedWalk<3> batch_walk() const;
};

struct GemmAttributes {
  float alpha;
  float beta;
  bool transpose_a;
  bool transpose_b;

  explicit GemmAttributes(const Node& node)
      : alpha(node.attribute("alpha", 1.0F)),
        beta(node.attribute("beta", 1.0F)),
        transpose_a(node.attribute<int64_t>("transA", 0) != 0),
        transpose_b(node.attribute<int64_t>("transB", 0) != 0) {}

  int64_t depth_of(const Shape& a) const { return a[transpose_a ? 0 : 1]; }
};

}  // namespace tare::internal
