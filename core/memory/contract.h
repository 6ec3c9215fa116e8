// The rules that every allocator must keep, and a check of each.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "tare/allocator.h"

namespace tare::internal {

struct ContractRule {
  const char* name;
  /// It throws an Error that says how the allocator broke the rule. `memory_on` is where its memory
  /// lies.
  void (*check)(Allocator& allocator, Device memory_on);
  /// An allocator that hands out the same bytes twice would break this one too.
  bool needs_blocks_apart = false;
};

std::span<const ContractRule> contract_rules();

/// How the allocator breaks the rule; empty if it keeps it.
std::optional<std::string> breach_of(const ContractRule& rule, Allocator& allocator,
                                     Device memory_on);

}  // namespace tare::internal
