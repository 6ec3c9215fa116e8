// The recurrence of RNN, GRU and LSTM on the CPU.
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/on_cpu.h"
#include "ops/cpu/right_matrix.h"
#include "ops/recurrent/recurrence.h"

namespace tare::internal {
namespace {

template <bool packs_at_load>
class PackedWeights {
 public:
  explicit PackedWeights(size_t input) : input_(input), matrix_(true, 1, input) {}

  void prepare(Preparation& preparation) {
    if (packs_at_load) {
      matrix_.prepare(preparation);
    }
  }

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

template <bool packs_at_load>
EngineBuilder recurrence() {
  return EngineBuilder("tare.Recurrence", DeviceKind::cpu,
                       create_kernel<RecurrenceKernel<OnCpu, PackedWeights<packs_at_load>>>)
      .types(Float32Type::values);
}

TARE_ENGINE = recurrence<false>();
TARE_ENGINE = recurrence<true>()
                  .named("packed", 10)
                  .packs(recurrence_input::weights)
                  .packs(recurrence_input::candidate_weights);

}  // namespace
}  // namespace tare::internal
