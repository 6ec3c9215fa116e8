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

  uint64_t scratch_bytes(const KernelShapes& shapes) const {
    const Shape& shape = shapes.input(input_).shape();
    return matrix_.scratch_bytes(shape[1], shape[0]);
  }

  auto multiplier(KernelContext& context) const {
    const int64_t columns = context.input(input_).shape()[0];
    const int64_t depth = context.input(input_).shape()[1];
    const float* packed = matrix_.packed(context, depth, columns);
    return [=, &context](const float* left, int64_t rows, float* product) {
      multiply({rows, depth, columns, left, depth, packed, product, columns}, context.threads());
    };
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
