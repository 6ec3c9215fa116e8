// MatMul and Gemm in float32, on the packed SIMD kernel.
#include "core/op/engine.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/right_matrix.h"
#include "ops/cpu/transpose.h"
#include "ops/linalg/matmul.h"

namespace tare::internal {
namespace {

class PackedMatMul final : public SimpleKernel {
 public:
  void prepare(Preparation& preparation) override { right_.prepare(preparation); }

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    const MatMulSizes sizes(shapes.input(0).shape(), shapes.input(1).shape());
    const int64_t copies = sizes.b_batch.element_count() == 1 ? 1 : shapes.threads().size();
    return right_.scratch_bytes(sizes.depth, sizes.columns) * copies;
  }

  void run(KernelContext& context) const override {
    const MatMulSizes sizes(context.input(0).shape(), context.input(1).shape());
    Gemm gemm{.rows = context.output(0).element_count() / sizes.columns,
              .depth = sizes.depth,
              .columns = sizes.columns,
              .a = elements<float>(context.input(0)),
              .a_stride = sizes.depth,
              .c = elements<float>(context.output(0)),
              .c_stride = sizes.columns,
              .epilogue = FloatEpilogue::of(context.epilogue())};
    if (sizes.b_batch.element_count() == 1) {
      gemm.b = right_.packed(context, sizes.depth, sizes.columns);
      multiply(gemm, context.threads());
    } else {
      multiply_batch(context, sizes, gemm);
    }
  }

 private:
  static void multiply_batch(KernelContext& context, const MatMulSizes& sizes, const Gemm& whole) {
    const PackedLayout layout(sizes.depth, sizes.columns);
    const int64_t slot = round_up(layout.size(), 16);
    auto* scratch = context.scratch<float>(slot * context.threads().size());
    const StridedWalk<3> walk = sizes.batch_walk();
    context.threads().for_each(walk.element_count(), [&](int64_t index, int worker) {
      const FlushDenormals flush;
      walk.for_each_element(index, index + 1, [&](const StridedWalk<3>::Offsets& at) {
        float* packed = scratch + worker * slot;
        layout.pack({elements<float>(context.input(1)) + at[2] * sizes.depth * sizes.columns,
                     sizes.columns, 1},
                    packed);
        Gemm gemm = block_of(whole, {at[0] * sizes.rows, sizes.rows, 0, sizes.columns});
        gemm.a = whole.a + at[1] * sizes.rows * sizes.depth;
        gemm.b = packed;
        multiply(gemm);
      });
    });
  }

  RightMatrix right_{false, 1};
};

class PackedGemm final : public SimpleKernel {
 public:
  explicit PackedGemm(const Node& node)
      : attributes_(node), right_(attributes_.transpose_b, attributes_.alpha) {}

  void prepare(Preparation& preparation) override { right_.prepare(preparation); }

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return right_.scratch_bytes(depth_of(shapes), shapes.output(0).shape()[1]) +
           scratch_for<float>(attributes_.transpose_a ? shapes.input(0).element_count() : 0);
  }

  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    Gemm gemm{.rows = output.shape()[0],
              .depth = depth_of(context),
              .columns = output.shape()[1],
              .a = elements<float>(context.input(0)),
              .a_stride = depth_of(context),
              .c = elements<float>(output),
              .c_stride = output.shape()[1],
              .epilogue = FloatEpilogue::of(context.epilogue())};
    gemm.b = right_.packed(context, gemm.depth, gemm.columns);
    if (attributes_.transpose_a) {
      auto* upright = context.scratch<float>(gemm.rows * gemm.depth);
      // NOLINTNEXTLINE(readability-suspicious-call-argument): the stored A has `depth` rows.
      transpose(gemm.a, gemm.rows, gemm.depth, gemm.rows, upright, gemm.depth);
      gemm.a = upright;
    }
    if (context.inputs().has(2) && attributes_.beta != 0) {
      add_to_epilogue(context.input(2), gemm);
    }
    multiply(gemm, context.threads());
  }

 private:
  int64_t depth_of(const KernelShapes& shapes) const {
    return shapes.input(0).shape()[attributes_.transpose_a ? 0 : 1];
  }

  /// A plain row becomes the bias. Anything else is written to the output, as the residual.
  void add_to_epilogue(const Tensor& addend, Gemm& gemm) const {
    const Strides strides = strides_within(addend, 2);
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

constexpr unsigned whole_epilogue = fused::bias | fused::residual | fused::activation;

TARE_KERNEL(MatMul, cpu, PackedMatMul)
    .named("packed", 10)
    .types(Float32Type::values)
    .packs(1)
    .accepts(whole_epilogue);
TARE_KERNEL(Gemm, cpu, PackedGemm)
    .named("packed", 10)
    .types(Float32Type::values)
    .packs(1)
    .accepts(whole_epilogue);

}  // namespace
}  // namespace tare::internal
