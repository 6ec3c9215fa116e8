// One head of an attention on the CPU: where its rows lie, and how its scores become weights.
#pragma once

#include "ops/attention/attention_job.h"

namespace tare::internal::attention {

using Offsets = StridedWalk<operand_count>::Offsets;

class Head {
 public:
  /// The weights are rounded to `precision`, as on a GPU.
  Head(const Problem& problem, const Offsets& starts, DataType precision);

  template <typename T = float>
  const T* row_of(Operand operand, int64_t row) const {
    return static_cast<const T*>(problem_.data[operand]) + starts_[operand] +
           row * problem_.steps[operand].row;
  }

  int64_t keys_seen_by(int64_t query) const {
    return problem_.is_causal ? std::clamp<int64_t>(query + lead_ + 1, 0, key_limit_) : key_limit_;
  }

  /// Turns a row of scores into weights, but for a factor. That is returned, since the result has
  /// fewer elements to apply it to.
  float weigh(int64_t query, std::span<float> row) const;

 private:
  template <typename T>
  void combine_with(Operand operand, int64_t query, std::span<float> scores,
                    const auto& combine) const;
  void scale_and_mask(int64_t query, std::span<float> scores) const;

  const Problem& problem_;
  Offsets starts_;
  DataType precision_;
  int64_t key_limit_;
  /// With `is_causal`, a query sees the keys up to its own position plus this.
  int64_t lead_;
};

}  // namespace tare::internal::attention
