// The adaptor that counts an allocator's work and holds it to its contract.
#pragma once

#include <string>

#include "core/base/fork.h"
#include "core/memory/adaptor.h"

namespace tare::internal {

/// Whatever `upstream` does wrong, such as a null or misaligned pointer or a foreign exception,
/// comes out as an Error that names it. A fork waits for its calls, so it may have locks too.
class Tracking final : public Adaptor {
 public:
  Tracking(std::shared_ptr<Allocator> upstream, std::string name);

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  bool extend(void* end, const AllocationRequest& request) override;
  AllocatorStatistics statistics() const override;
  void trim() override;

 private:
  void count(uint64_t bytes);

  std::string name_;
  mutable Mutex mutex_;
  AllocatorStatistics statistics_;
};

}  // namespace tare::internal
