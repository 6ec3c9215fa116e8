// Caffe2's detection operators on the CPU.
#include "ops/cpu/on_cpu.h"
#include "ops/detection/box_head_kernels.h"
#include "ops/detection/kept_boxes.h"

namespace tare::internal {
namespace {

struct CpuSuppressor {
  static uint64_t scratch_bytes(int64_t rows, int64_t length) {
    return scratch_for<bool>(rows * length) +
           scratch_for<float>(KeptBoxes::floats_per_box * length);
  }

  /// For each box, whether it is kept.
  static bool* run(KernelContext& context, const RankedBoxes& ranked) {
    bool* is_kept = context.scratch<bool>(ranked.rows * ranked.length);
    auto* edges = context.scratch<float>(KeptBoxes::floats_per_box * ranked.length);
    for (int64_t first = 0; first < ranked.rows * ranked.length; first += ranked.length) {
      KeptBoxes kept(edges, ranked.length);
      for (int64_t at = first; at < first + ranked.length; ++at) {
        is_kept[at] = ranked.is_candidate[at] && kept.size() < ranked.most_kept &&
                      !kept.suppress(ranked.boxes[at], ranked.rule);
        if (is_kept[at]) {
          kept.add(ranked.boxes[at]);
        }
      }
    }
    return is_kept;
  }
};

const auto engines = with_caffe2_kernels<OnCpu, CpuSuppressor>([]<typename KernelType>(
                                                                   std::string op) {
  return EngineRegistration(EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<KernelType>)
                                .types(Float32Type::values));
});

}  // namespace
}  // namespace tare::internal
