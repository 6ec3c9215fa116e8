// The one copy behind Transpose, Slice, Expand, Concat, Split, Pad and changes of layout.
#pragma once

#include "core/base/thread_pool.h"
#include "ops/shape/block_move.h"

namespace tare::internal {

/// A BlockMove with its loop chosen.
class StridedCopy {
 public:
  explicit StridedCopy(const BlockMove& move);

  /// Does nothing if the two have the same memory, as in a kernel that runs in place.
  void operator()(const Tensor& source, Tensor& destination, ThreadPool& threads) const;

 private:
  using Walk = BlockMove::Walk;

  // Each does the pieces of work [begin, end).
  template <typename T>
  void copy_runs(const Tensor& source, Tensor& destination, int64_t begin, int64_t end) const;
  template <typename T>
  void copy_squares(const Tensor& source, Tensor& destination, int64_t begin, int64_t end) const;

  Walk walk_;
  int64_t source_offset_;
  int64_t destination_offset_;
  /// For `copy_squares`, whose walk is over a batch of matrices with these sides.
  Walk::Axis rows_;
  Walk::Axis columns_;
  int64_t pieces_;
  int64_t piece_cost_ = 1;
  decltype(&StridedCopy::copy_runs<uint8_t>) loop_ = nullptr;
};

/// For a copy that is made only once.
inline void copy_tensor(const Tensor& source, Tensor& destination, ThreadPool& threads) {
  StridedCopy(BlockMove::whole(source, destination))(source, destination, threads);
}

/// Sets every element to the one in `value`, or to zero if that is null.
void fill_tensor(const Tensor* value, Tensor& destination, ThreadPool& threads);

}  // namespace tare::internal
