// MatMul and Gemm in StableHLO.
#include "ops/linalg/matmul.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

Array write_matmul(FormContext& c) {
  if (c[1].rank() <= 2) {
    return dot(c[0], c[0].rank() - 1, c[1], 0);
  }
  const MatMulSizes sizes(c[0].shape, c[1].shape);
  const int batch_axes = sizes.batch.rank();
  const Array a = broadcast(c[0], concatenate(sizes.batch, {sizes.rows, sizes.depth}));
  const Array b = broadcast(c[1], concatenate(sizes.batch, {sizes.depth, sizes.columns}));
  return dot(a, batch_axes + 1, b, batch_axes, batch_axes);
}

Array write_gemm(FormContext& c) {
  const GemmAttributes gemm(c.node);
  const Array product =
      dot(c[0], gemm.transpose_a ? 0 : 1, c[1], gemm.transpose_b ? 1 : 0) * gemm.alpha;
  return c.has(2) && gemm.beta != 0 ? product + convert_to(product.type, c[2]) * gemm.beta
                                    : product;
}

TARE_STABLEHLO("MatMul", write_matmul).types(Float32Type::values).mixes_floats();
TARE_STABLEHLO("Gemm", write_gemm).types(Float32Type::values).mixes_floats();

}  // namespace
}  // namespace tare::internal::hlo
