// Strided copies and remaps on the device: what ops/cpu/strided_copy.h and remap.h do.
#pragma once

#include <optional>

#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/shape/block_move.h"
#include "ops/shape/remapping.h"

namespace tare::internal::cuda {

/// A batch of matrices that are read along their rows and written along their columns.
struct Transposition {
  Indexer<2> batch;
  BlockMove::Walk::Axis rows;
  BlockMove::Walk::Axis columns;
  /// The tiles of each.
  int64_t down;
  int64_t across;
};

/// A BlockMove with its kernel chosen, as far as that does not depend on the pointers' alignment.
class StridedCopy {
 public:
  explicit StridedCopy(const BlockMove& move);

  /// Does nothing if the two have the same memory, as in a kernel that runs in place.
  void operator()(const Tensor& source, Tensor& destination, CudaStream& stream) const;

 private:
  int64_t source_offset_;
  int64_t destination_offset_;
  Indexer<2> elements_;
  /// Over as many elements as a thread can move at once, if the runs are whole groups of those.
  std::optional<Indexer<2>> groups_;
  std::optional<Transposition> transposition_;
};

/// Takes each tensor's memory as that many rows, and puts the parts' rows side by side.
void join_rows(Inputs parts, int64_t rows, Tensor& output, CudaStream& stream);

void remap(KernelContext& context, const Remapping& remapping, const int64_t* tables,
           const Filler& filler);

}  // namespace tare::internal::cuda
