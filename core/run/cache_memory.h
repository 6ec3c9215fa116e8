// Lets the presents of one run lie where their pasts do, so that only new tokens are written.
#pragma once

#include <map>
#include <utility>

#include "core/plan/executable.h"
#include "tare/session.h"

namespace tare::internal {

/// There are two ways. A past in Layout::tokens_first gives a present in that layout, which goes on
/// in the same block if nothing else has. And the caller may give a past of fixed size as the
/// buffer for its own present.
class CacheMemory {
 public:
  /// It is an error if an input is in Layout::tokens_first, and the model cannot grow it.
  /// `free_bytes` is what the budget has left.
  CacheMemory(const Executable& executable, const TensorMap& inputs, const TensorMap& buffers,
              uint64_t free_bytes);

  /// From now on a new block is no larger than a plan says. False if that changes nothing.
  bool stop_leaving_room() { return std::exchange(leaves_room_, false); }

  /// Memory for an output that is like the placeholder, or an absent tensor if it is no such
  /// present.
  Tensor place(ValueId output, const Tensor& like, const TensorFactory& memory) const;

 private:
  std::map<ValueId, const Tensor*> pasts_by_present_;
  bool leaves_room_ = false;
};

/// Whether the tensor is a present that has grown, and so counts against a budget already.
bool is_grown_cache(const Tensor& tensor);

}  // namespace tare::internal
