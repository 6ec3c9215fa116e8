#include "core/op/kernel.h"

namespace tare::internal {

BoundKernel SimpleKernel::bind(const KernelShapes& shapes) const {
  return {[this](KernelContext& context) { run(context); }, scratch_bytes(shapes)};
}

void* KernelContext::take_scratch(uint64_t bytes) {
  TARE_CHECK_AS(internal, bytes <= scratch_.size(),
                "the kernel takes more scratch than it asked for");
  void* part = scratch_.data();
  scratch_ = scratch_.subspan(bytes);
  return part;
}

}  // namespace tare::internal
