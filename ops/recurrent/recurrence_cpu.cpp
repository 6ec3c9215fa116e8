// The plain recurrence of RNN, GRU and LSTM on the CPU: a product, and then each unit by itself.
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/on_cpu.h"
#include "ops/cpu/right_matrix.h"
#include "ops/recurrent/recurrence.h"

namespace tare::internal {
namespace {

class PackedWeights {
 public:
  explicit PackedWeights(size_t input) : input_(input), matrix_(true, 1, input) {}

  void prepare(Preparation& /*preparation*/) {}

  struct Product {
    const RightMatrix* matrix;
    int64_t rows;
    PackedLayout layout;
    GemmBlocks blocks;

    uint64_t scratch_bytes() const { return matrix->scratch_bytes(layout); }

    auto multiplier(KernelContext& context) const {
      const float* packed = matrix->packed(context, layout);
      return [this, packed, &context](const float* left, float* product) {
        multiply({rows, layout.depth(), layout.columns(), left, layout.depth(), packed, product,
                  layout.columns()},
                 blocks, context.threads());
      };
    }
  };

  Product bind(const KernelShapes& shapes, int64_t rows) const {
    const int64_t columns = shapes.input(input_).shape()[0];
    const int64_t depth = shapes.input(input_).shape()[1];
    return {&matrix_, rows, {depth, columns}, {rows, depth, columns, shapes.threads()}};
  }

 private:
  size_t input_;
  RightMatrix matrix_;
};

TARE_ENGINE = EngineBuilder("tare.Recurrence", DeviceKind::cpu,
                            create_kernel<RecurrenceKernel<OnCpu, PackedWeights>>)
                  .types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
