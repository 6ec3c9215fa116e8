#include "allocators/numa.h"

#include <numa.h>
#include <numaif.h>

#include <memory>

namespace tare::internal {
namespace {

using NodeMask = std::unique_ptr<bitmask, void (*)(bitmask*)>;

NodeMask mask_of(int node) {
  return {numa_bitmask_setbit(numa_allocate_nodemask(), node), numa_bitmask_free};
}

/// A preference, not a binding: a full node should slow a run down, not end it. For the same reason
/// a refusal, as in a container that forbids the call, is ignored.
void prefer(int node, void* start, uint64_t bytes) {
  if (node >= 0 && start != nullptr) {
    const NodeMask mask = mask_of(node);
    mbind(start, bytes, MPOL_PREFERRED, mask->maskp, mask->size + 1, 0);
  }
}

const Registration numa_registration =
    register_allocator(numa_entry(numa_available() < 0 ? 1 : numa_num_configured_nodes()));

}  // namespace

void* NumaAllocator::allocate(const AllocationRequest& request) {
  void* block = SystemAllocator::allocate(request);
  if (is_whole_pages(request)) {
    prefer(node_, block, request.bytes);
  }
  return block;
}

bool NumaAllocator::extend(void* end, const AllocationRequest& request) {
  const bool extended = SystemAllocator::extend(end, request);
  prefer(node_, extended ? end : nullptr, request.bytes);
  return extended;
}

AllocatorTraits NumaAllocator::traits() const {
  AllocatorTraits traits = SystemAllocator::traits();
  traits.numa_node = node_;
  return traits;
}

AllocatorEntry numa_entry(int node_count) {
  return {.name = "numa",
          .priority = 10,
          .create =
              [](const AllocatorQuery& query) {
                return std::make_shared<NumaAllocator>(query.numa_node);
              },
          .refusal =
              [node_count](const AllocatorQuery&) {
                return node_count > 1 ? std::nullopt
                                      : std::optional<std::string>("the machine has one NUMA node");
              }};
}

PreferNode::PreferNode(int node) {
  if (node >= 0 && get_mempolicy(&earlier_mode_, earlier_nodes_.data(), 8 * sizeof earlier_nodes_,
                                 nullptr, 0) == 0) {
    const auto mask = mask_of(node);
    changed_ = set_mempolicy(MPOL_PREFERRED, mask->maskp, mask->size + 1) == 0;
  }
}

PreferNode::~PreferNode() {
  if (changed_) {
    set_mempolicy(earlier_mode_, earlier_nodes_.data(), 8 * sizeof earlier_nodes_);
  }
}

}  // namespace tare::internal
