// The host allocator for machines with several NUMA nodes: pages from the node nearest the device.
#pragma once

#include <array>

#include "allocators/system.h"

namespace tare::internal {

class NumaAllocator final : public SystemAllocator {
 public:
  /// With -1, each page comes from the node of the thread that first touches it.
  explicit NumaAllocator(int node) : node_(node) {}

  void* allocate(const AllocationRequest& request) override;
  bool extend(void* end, const AllocationRequest& request) override;
  AllocatorTraits traits() const override;

 private:
  int node_;
};

/// The entry for a machine with that many nodes.
AllocatorEntry numa_entry(int node_count);

/// While this lives, the pages that its thread faults in come from `node` if they can.
class PreferNode {
 public:
  /// Does nothing for -1.
  explicit PreferNode(int node);
  PreferNode(const PreferNode&) = delete;
  PreferNode& operator=(const PreferNode&) = delete;
  ~PreferNode();

 private:
  bool changed_ = false;
  int earlier_mode_ = 0;
  std::array<unsigned long, 16> earlier_nodes_{};
};

}  // namespace tare::internal
