// Attention for the few queries of a decoder's step, on the CPU. Packing the keys and values would
// take longer than the products, so they are read where they lie, once for all the heads that share
// them. Threads take stretches of keys, since there may be fewer heads than threads.
#pragma once

#include "ops/attention/attention_job.h"

namespace tare::internal::attention {

class FewQueries {
 public:
  static bool suits(const Problem& problem);

  explicit FewQueries(const Job& job);

  uint64_t scratch_bytes() const;
  /// `problem` is the job's, with its data.
  void attend(const Problem& problem, DataType precision, KernelContext& context) const;

 private:
  class Run;

  /// The floats of the queries, the scores, each row's factor, and each stretch's sums.
  std::array<int64_t, 4> parts() const;

  /// The heads that share their keys and values make one group.
  StridedWalk<operand_count> groups_;
  StridedWalk<operand_count>::Axis sharers_;
  /// Of a group: a row for each query of each head.
  int64_t rows_;
  int64_t stretches_;
  int64_t key_count_;
  int64_t depth_;
  int64_t value_depth_;
};

}  // namespace tare::internal::attention
