// The adaptor that counts an allocator's work and holds it to its contract.
#pragma once

#include <mutex>
#include <string>

#include "core/memory/adaptor.h"

namespace tare::internal {

/// Whatever `upstream` does wrong, such as a null or misaligned pointer or a foreign exception,
/// comes out as an Error that names it.
class Tracking final : public Adaptor {
 public:
  Tracking(std::shared_ptr<Allocator> upstream, std::string name);

  void* allocate(const AllocationRequest& request) override;
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override;
  bool extend(void* end, const AllocationRequest& request) override;
  AllocatorStatistics statistics() const override;

 private:
  void count(uint64_t bytes);

  std::string name_;
  mutable std::mutex mutex_;
  AllocatorStatistics statistics_;
};

}  // namespace tare::internal
