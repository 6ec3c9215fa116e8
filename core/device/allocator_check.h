// Holds registered allocators to the contract.
#pragma once

#include <functional>
#include <vector>

#include "core/memory/contract.h"

namespace tare::internal {

/// The winners for `device`, or else only the one that `forced` names.
std::vector<AllocatorVerdict> allocators_to_check(Device device, const std::string& forced);

/// With a new allocator from the entry, and nothing of tare's around it.
std::optional<std::string> breach_by(const AllocatorVerdict& entry, Device device,
                                     const ContractRule& rule);

struct RuleVerdict {
  const char* rule;
  /// False if an earlier breach would have broken this rule too.
  bool is_checked = true;
  std::optional<std::string> breach;
};

std::vector<RuleVerdict> check_each_rule(
    const std::function<std::optional<std::string>(const ContractRule&)>& breach);

}  // namespace tare::internal
