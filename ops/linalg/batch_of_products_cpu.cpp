#include "ops/linalg/batch_of_products_cpu.h"

#include "core/op/engine.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"
#include "ops/cpu/transpose.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/transposed.h"

namespace tare::internal {
namespace {

class BatchOfProducts {
 public:
  BatchOfProducts(const Transposed& a, const Transposed& b, const MatMulSizes& sizes, int threads)
      : walk_(sizes.batch,
              {strides_of(sizes.batch), batch_strides(a, sizes), batch_strides(b, sizes)}),
        left_(view_of(a, {nullptr, 0, a.strides[0]})),
        right_(view_of(b, {nullptr, b.strides[0], 0})),
        layout_(sizes.depth, sizes.columns),
        rows_(sizes.rows) {
    const double cost =
        static_cast<double>(sizes.output.element_count()) * static_cast<double>(sizes.depth);
    workers_ = cost >= least_task_cost ? threads : 1;
    parts_ = std::min(ceil_divide(workers_, walk_.element_count()), ceil_divide(rows_, block_rows));
    const int64_t upright = is_upright() ? 0 : checked_multiply(block_rows, sizes.depth);
    slot_ = round_up(layout_.size() + upright, 16);
  }

  uint64_t scratch_bytes() const { return scratch_for<float>(checked_multiply(slot_, workers_)); }

  void operator()(KernelContext& context) const {
    const Gemm whole{.depth = layout_.depth(),
                     .columns = layout_.columns(),
                     .c = elements<float>(context.output(0)),
                     .c_stride = layout_.columns(),
                     .epilogue = FloatEpilogue::of(context)};
    auto* scratch = context.scratch<float>(slot_ * workers_);
    const int64_t count = walk_.element_count();
    if (workers_ == 1) {
      walk_.for_each_element(0, count, [&](const Offsets& at) {
        multiply_rows(whole, context, at, 0, rows_, scratch);
      });
      return;
    }
    context.threads().for_each(count * parts_, [&](int64_t task, int worker) {
      const int64_t part = task % parts_;
      walk_.for_each_element(task / parts_, task / parts_ + 1, [&](const Offsets& at) {
        multiply_rows(whole, context, at, rows_ * part / parts_, rows_ * (part + 1) / parts_,
                      scratch + worker * slot_);
      });
    });
  }

 private:
  /// The output's counts matrices, and the operands' count elements.
  using Offsets = StridedWalk<3>::Offsets;
  static constexpr int64_t block_rows = 96;

  static Strides batch_strides(const Transposed& operand, const MatMulSizes& sizes) {
    return operand.strides_among(sizes.batch.rank() + 2);
  }

  /// With no data yet.
  static MatrixView view_of(const Transposed& operand, const MatrixView& as_a_vector) {
    const int rank = operand.shape.rank();
    return rank > 1 ? MatrixView{nullptr, operand.strides[rank - 2], operand.strides[rank - 1]}
                    : as_a_vector;
  }

  /// Whether the kernel can read the left matrix where it lies.
  bool is_upright() const { return left_.column_stride == 1 || layout_.depth() <= 1; }

  void multiply_rows(const Gemm& whole, const KernelContext& context, const Offsets& at,
                     int64_t begin, int64_t end, float* scratch) const {
    const int64_t depth = whole.depth;
    layout_.pack(
        {elements<float>(context.input(1)) + at[2], right_.row_stride, right_.column_stride},
        scratch);
    float* const upright = scratch + layout_.size();
    for (int64_t row = begin; row < end; row += block_rows) {
      Gemm gemm =
          block_of(whole, {at[0] * rows_ + row, std::min(block_rows, end - row), 0, whole.columns});
      const float* first = elements<float>(context.input(0)) + at[1] + row * left_.row_stride;
      if (!is_upright() && left_.row_stride == 1) {
        // NOLINTNEXTLINE(readability-suspicious-call-argument): the stored A has `depth` rows.
        transpose(first, left_.column_stride, depth, gemm.rows, upright, depth);
      } else {
        for (int64_t index = 0; !is_upright() && index < gemm.rows * depth; ++index) {
          upright[index] =
              first[index / depth * left_.row_stride + index % depth * left_.column_stride];
        }
      }
      gemm.a = is_upright() ? first : upright;
      gemm.a_stride = is_upright() ? left_.row_stride : depth;
      gemm.b = scratch;
      multiply_and_chain(gemm);
    }
  }

  StridedWalk<3> walk_;
  MatrixView left_;
  MatrixView right_;
  PackedLayout layout_;
  int64_t rows_;
  int64_t workers_ = 1;
  /// With fewer matrices than threads, each one's rows are shared out.
  int64_t parts_ = 1;
  /// The floats of scratch for each worker.
  int64_t slot_ = 0;
};

class StridedMatMul final : public Kernel {
 public:
  explicit StridedMatMul(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_batch_of_products(node_, shapes);
  }

 private:
  const Node& node_;
};

TARE_ENGINE = EngineBuilder("tare.StridedMatMul", DeviceKind::cpu, create_kernel<StridedMatMul>)
                  .named("packed", 10)
                  .types(Float32Type::values)
                  .layouts(Reads::any_everywhere, Writes::row_major)
                  .accepts(fused::residual | fused::activation | fused::chain);

}  // namespace

BoundKernel bind_batch_of_products(const Node& node, const KernelShapes& shapes) {
  const Transposed a(node, "a_perm", shapes.input(0));
  const Transposed b(node, "b_perm", shapes.input(1));
  const BatchOfProducts batch(a, b, {a.shape, b.shape}, shapes.threads().size());
  return {batch, batch.scratch_bytes()};
}

}  // namespace tare::internal
