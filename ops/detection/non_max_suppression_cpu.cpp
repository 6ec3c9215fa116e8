// NonMaxSuppression on the CPU. A box goes only if its overlap is above the threshold, and of
// equal scores the lower index comes first.
#include <algorithm>
#include <cmath>

#include "core/op/engine.h"

namespace tare::internal {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

/// The boxes chosen so far, one array for each edge so that the search is vectorised.
class KeptBoxes {
 public:
  static constexpr int64_t floats_per_box = 4;

  KeptBoxes(float* memory, int64_t capacity)
      : tops_(memory),
        lefts_(tops_ + capacity),
        bottoms_(lefts_ + capacity),
        rights_(bottoms_ + capacity) {}

  int64_t size() const { return size_; }

  void add(const Box& box) {
    tops_[size_] = box.top;
    lefts_[size_] = box.left;
    bottoms_[size_] = box.bottom;
    rights_[size_++] = box.right;
  }

  bool suppress(const Box box, float threshold) const {
    constexpr int64_t stretch = 64;
    for (int64_t first = 0; first < size_; first += stretch) {
      const int64_t end = std::min(first + stretch, size_);
      int overlaps = 0;
      for (int64_t index = first; index < end; ++index) {
        const Box other{tops_[index], lefts_[index], bottoms_[index], rights_[index]};
        const Box common{std::max(box.top, other.top), std::max(box.left, other.left),
                         std::min(box.bottom, other.bottom), std::min(box.right, other.right)};
        const float ratio = common.area() / (box.area() + other.area() - common.area());
        overlaps += static_cast<int>(common.top < common.bottom) &
                    static_cast<int>(common.left < common.right) &
                    static_cast<int>(ratio > threshold);
      }
      if (overlaps > 0) {
        return true;
      }
    }
    return false;
  }

 private:
  float* tops_;
  float* lefts_;
  float* bottoms_;
  float* rights_;
  int64_t size_ = 0;
};

struct Limits {
  int64_t count = 0;
  float overlap = 0;
  std::optional<float> score;

  explicit Limits(Inputs inputs) {
    const auto is_given = [&](size_t index) {
      return inputs.has(index) && inputs[index].element_count() > 0;
    };
    count = is_given(2) ? scalar_as<int64_t>(inputs[2]) : 0;
    overlap = is_given(3) ? scalar_as<float>(inputs[3]) : 0;
    score = is_given(4) ? std::optional(scalar_as<float>(inputs[4])) : std::nullopt;
    TARE_CHECK(overlap >= 0 && overlap <= 1, "iou_threshold is {}; expected 0 to 1", overlap);
  }
};

class NonMaxSuppressionCpu final : public Kernel {
 public:
  explicit NonMaxSuppressionCpu(const Node& node) : centred_(node.flag("center_point_box")) {}

  uint64_t scratch_bytes(const KernelContext& context) const override {
    const Shape& boxes = context.input(0).shape();
    const Shape& scores = context.input(1).shape();
    TARE_CHECK(boxes.rank() == 3 && scores.rank() == 3 && boxes == Shape({scores[0], scores[2], 4}),
               "expected boxes of shape [N, B, 4] and scores of shape [N, C, B], but got {} and {}",
               boxes.to_string(), scores.to_string());
    return scratch_for<int64_t>(scores.element_count()) +
           scratch_for<float>(KeptBoxes::floats_per_box * scores[2]);
  }

  void run(KernelContext& context) const override {
    const Tensor& scores = context.input(1);
    const int64_t classes = scores.shape()[1];
    const int64_t count = scores.shape()[2];
    const Limits limits(context.inputs());
    // The positions in `scores` of the chosen boxes. The room behind them holds the candidates.
    auto* chosen = context.scratch<int64_t>(scores.element_count());
    auto* edges = context.scratch<float>(KeptBoxes::floats_per_box * count);
    int64_t total = 0;
    for (int64_t first = 0; first < scores.element_count(); first += count) {
      const float* boxes = elements<float>(context.input(0)) + first / count / classes * count * 4;
      KeptBoxes kept(edges, count);
      for (const int64_t position :
           rank(elements<float>(scores), first, count, limits, chosen + total)) {
        if (kept.size() >= limits.count) {
          break;
        }
        if (const Box box = read_box(boxes + (position - first) * 4);
            !kept.suppress(box, limits.overlap)) {
          kept.add(box);
          chosen[total++] = position;
        }
      }
    }
    context.output(0) = context.host().memory().make(DataType::int64, {total, 3});
    int64_t* out = elements<int64_t>(context.output(0));
    for (const int64_t position : std::span(chosen, total)) {
      *out++ = position / count / classes;
      *out++ = position / count % classes;
      *out++ = position % count;
    }
  }

 private:
  /// The positions of one class's candidates, best first. A score of NaN is no candidate.
  static std::span<int64_t> rank(const float* scores, int64_t first, int64_t count,
                                 const Limits& limits, int64_t* room) {
    int64_t* end = room;
    for (int64_t position = first; position < first + count; ++position) {
      if (limits.score ? scores[position] > *limits.score : !std::isnan(scores[position])) {
        *end++ = position;
      }
    }
    std::sort(room, end, [&](int64_t a, int64_t b) {
      return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
    });
    return {room, end};
  }

  Box read_box(const float* values) const {
    if (centred_) {
      return {values[1] - values[3] / 2, values[0] - values[2] / 2, values[1] + values[3] / 2,
              values[0] + values[2] / 2};
    }
    return {std::min(values[0], values[2]), std::min(values[1], values[3]),
            std::max(values[0], values[2]), std::max(values[1], values[3])};
  }

  bool centred_;
};

TARE_KERNEL(NonMaxSuppression, cpu, NonMaxSuppressionCpu).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
