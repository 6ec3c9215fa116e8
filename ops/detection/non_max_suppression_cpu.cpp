// NonMaxSuppression on the CPU.
#include <algorithm>

#include "core/op/engine.h"
#include "ops/detection/suppress_cpu.h"

namespace tare::internal {
namespace {

class NonMaxSuppressionCpu final : public SimpleKernel {
 public:
  explicit NonMaxSuppressionCpu(const Node& node) : centred_(node.flag("center_point_box")) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<int64_t>(shapes.input(1).element_count()) +
           scratch_for<float>(KeptBoxes::floats_per_box * Suppression(shapes.inputs()).boxes);
  }

  void run(KernelContext& context) const override {
    const Tensor& scores = context.input(1);
    const Suppression job(context.inputs());
    const int64_t count = job.boxes;
    // The positions in `scores` of the chosen boxes. The room behind them holds the candidates.
    auto* chosen = context.scratch<int64_t>(scores.element_count());
    auto* edges = context.scratch<float>(KeptBoxes::floats_per_box * count);
    int64_t total = 0;
    for (int64_t first = 0; first < scores.element_count(); first += count) {
      const float* boxes =
          elements<float>(context.input(0)) + first / count / job.classes * count * 4;
      KeptBoxes kept(edges, count);
      for (const int64_t position : rank(elements<float>(scores), first, job, chosen + total)) {
        if (kept.size() >= job.most_kept) {
          break;
        }
        if (const Box box = Box::read(boxes + (position - first) * 4, centred_);
            !kept.suppress(box, {job.most_overlap})) {
          kept.add(box);
          chosen[total++] = position;
        }
      }
    }
    context.output(0) = context.host().memory().make(DataType::int64, {total, 3});
    for (int64_t index = 0; index < total; ++index) {
      write_selection(chosen[index], job.classes, count,
                      elements<int64_t>(context.output(0)) + 3 * index);
    }
  }

 private:
  /// The positions of one class's candidates, best first.
  static std::span<int64_t> rank(const float* scores, int64_t first, const Suppression& job,
                                 int64_t* room) {
    int64_t* end = room;
    for (int64_t position = first; position < first + job.boxes; ++position) {
      if (job.is_candidate(scores[position])) {
        *end++ = position;
      }
    }
    std::sort(room, end, [&](int64_t a, int64_t b) {
      return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
    });
    return {room, end};
  }

  bool centred_;
};

TARE_KERNEL(NonMaxSuppression, cpu, NonMaxSuppressionCpu).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
