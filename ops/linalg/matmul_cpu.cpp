// MatMul and Gemm in float32, on the packed SIMD kernel.
#include <cmath>

#include "core/op/engine.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/right_matrix.h"
#include "ops/cpu/transpose.h"
#include "ops/linalg/batch_of_products_cpu.h"
#include "ops/linalg/matmul.h"

namespace tare::internal {
namespace {

/// The product of the first input and a matrix, with all but B filled in.
Gemm product_of(const KernelContext& context, int64_t rows, const PackedLayout& right) {
  return {.rows = rows,
          .depth = right.depth(),
          .columns = right.columns(),
          .a = elements<float>(context.input(0)),
          .a_stride = right.depth(),
          .c = elements<float>(context.output(0)),
          .c_stride = right.columns(),
          .epilogue = FloatEpilogue::of(context)};
}

class PackedMatMul final : public Kernel {
 public:
  explicit PackedMatMul(const Node& node) : node_(node) {}

  void prepare(Preparation& preparation) override { right_.prepare(preparation); }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const MatMulSizes sizes(shapes.input(0).shape(), shapes.input(1).shape());
    if (sizes.b_batch.element_count() > 1) {
      return bind_batch_of_products(node_, shapes);
    }
    const int64_t rows = shapes.output(0).element_count() / sizes.columns;
    const PackedLayout layout(sizes.depth, sizes.columns);
    const GemmBlocks blocks(rows, sizes.depth, sizes.columns, shapes.threads());
    const auto run = [this, rows, layout, blocks](KernelContext& context) {
      Gemm gemm = product_of(context, rows, layout);
      gemm.b = right_.packed(context, layout);
      multiply(gemm, blocks, context.threads());
    };
    return {run, right_.scratch_bytes(layout)};
  }

 private:
  const Node& node_;
  RightMatrix right_{false, 1};
};

class PackedGemm final : public Kernel {
 public:
  explicit PackedGemm(const Node& node)
      : attributes_(node), right_(attributes_.transpose_b, attributes_.alpha) {}

  void prepare(Preparation& preparation) override { right_.prepare(preparation); }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int64_t rows = shapes.output(0).shape()[0];
    const PackedLayout layout(attributes_.depth_of(shapes.input(0).shape()),
                              shapes.output(0).shape()[1]);
    const GemmBlocks blocks(rows, layout.depth(), layout.columns(), shapes.threads());
    const bool adds = shapes.inputs().has(2) && attributes_.beta != 0;
    const Strides addend = adds ? strides_within(shapes.input(2), 2) : Strides{};
    const auto run = [this, rows, layout, blocks, adds, addend](KernelContext& context) {
      Gemm gemm = product_of(context, rows, layout);
      gemm.b = right_.packed(context, layout);
      if (attributes_.transpose_a) {
        auto* upright = context.scratch<float>(gemm.rows * gemm.depth);
        // NOLINTNEXTLINE(readability-suspicious-call-argument): the stored A has `depth` rows.
        transpose(gemm.a, gemm.rows, gemm.depth, gemm.rows, upright, gemm.depth);
        gemm.a = upright;
      }
      if (adds) {
        add_to_epilogue(context.input(2), addend, gemm);
      }
      multiply(gemm, blocks, context.threads());
    };
    return {run, right_.scratch_bytes(layout) +
                     scratch_for<float>(attributes_.transpose_a ? rows * layout.depth() : 0)};
  }

 private:
  /// A plain row becomes the bias. Anything else is written to the output, as the residual.
  void add_to_epilogue(const Tensor& addend, const Strides& strides, Gemm& gemm) const {
    const float* values = elements<float>(addend);
    if (attributes_.beta == 1 && strides[0] == 0 && addend.element_count() == gemm.columns &&
        gemm.epilogue.bias == nullptr) {
      gemm.epilogue.bias = values;
      return;
    }
    const float* residual = std::exchange(gemm.epilogue.residual, gemm.c);
    for (int64_t row = 0; row < gemm.rows; ++row) {
      for (int64_t column = 0; column < gemm.columns; ++column) {
        const int64_t at = row * gemm.columns + column;
        gemm.c[at] = attributes_.beta * values[row * strides[0] + column * strides[1]] +
                     (residual != nullptr ? residual[at] : 0);
      }
    }
  }

  GemmAttributes attributes_;
  RightMatrix right_;
};

/// It is folded into B, which it must not take out of float32's range.
std::optional<std::string> unless_alpha_is_ordinary(const EngineRequest& request) {
  constexpr float largest = 0x1p32F;
  const float alpha = std::abs(GemmAttributes(request.node).alpha);
  if (alpha == 0 || (alpha >= 1 / largest && alpha <= largest)) {
    return std::nullopt;
  }
  return "takes only an alpha between 2^-32 and 2^32";
}

constexpr unsigned whole_epilogue =
    fused::bias | fused::residual | fused::activation | fused::chain;

TARE_KERNEL(MatMul, cpu, PackedMatMul)
    .named("packed", 10)
    .types(Float32Type::values)
    .packs(1)
    .accepts(whole_epilogue);
TARE_KERNEL(Gemm, cpu, PackedGemm)
    .named("packed", 10)
    .types(Float32Type::values)
    .unless(unless_alpha_is_ordinary)
    .packs(1)
    .accepts(whole_epilogue);

}  // namespace
}  // namespace tare::internal
