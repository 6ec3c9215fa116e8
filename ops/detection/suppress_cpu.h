// Greedy suppression on the CPU.
#pragma once

#include "core/op/kernel.h"
#include "ops/detection/non_max_suppression.h"

namespace tare::internal {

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

  bool suppress(const Box box, const OverlapRule rule) const {
    constexpr int64_t stretch = 64;
    for (int64_t first = 0; first < size_; first += stretch) {
      const int64_t end = std::min(first + stretch, size_);
      int overlaps = 0;
      for (int64_t index = first; index < end; ++index) {
        overlaps +=
            rule.suppresses({tops_[index], lefts_[index], bottoms_[index], rights_[index]}, box);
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

}  // namespace tare::internal
