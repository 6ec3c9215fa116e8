// The base of allocators that add one behaviour to another allocator.
#pragma once

#include <memory>
#include <utility>

#include "tare/allocator.h"

namespace tare::internal {

/// Passes every call on.
class Adaptor : public Allocator {
 public:
  explicit Adaptor(std::shared_ptr<Allocator> upstream) : upstream_(std::move(upstream)) {}

  void* allocate(const AllocationRequest& request) override { return upstream_->allocate(request); }
  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    upstream_->deallocate(pointer, request);
  }
  bool extend(void* end, const AllocationRequest& request) override {
    return upstream_->extend(end, request);
  }
  AllocatorTraits traits() const override { return upstream_->traits(); }
  AllocatorStatistics statistics() const override { return upstream_->statistics(); }
  void trim() override { upstream_->trim(); }

 protected:
  const std::shared_ptr<Allocator>& upstream() const { return upstream_; }

 private:
  std::shared_ptr<Allocator> upstream_;
};

}  // namespace tare::internal
