#include "core/device/allocator_check.h"

#include "core/device/allocator_registry.h"
#include "core/device/device_traits.h"

namespace tare::internal {

std::vector<AllocatorVerdict> allocators_to_check(Device device, const std::string& forced) {
  std::vector<AllocatorVerdict> verdicts = explain_allocators(device, forced);
  for (const MemoryKind kind : {MemoryKind::host, MemoryKind::device}) {
    if (kind == MemoryKind::host || tensor_device(device).kind != DeviceKind::cpu) {
      // A tie, or a name that is unknown, is an error here and not an empty list.
      allocator_registry(kind).select(query_for(kind, device), forced_for(kind, device, forced));
    }
  }
  std::erase_if(verdicts, [&](const AllocatorVerdict& verdict) {
    return !verdict.selected || (!forced.empty() && verdict.name != forced);
  });
  return verdicts;
}

std::optional<std::string> breach_by(const AllocatorVerdict& entry, Device device,
                                     const ContractRule& rule) {
  const AllocatorQuery query = query_for(entry.kind, device);
  const auto allocator =
      create_bare_allocator(*allocator_registry(entry.kind).select(query, entry.name), query);
  return breach_of(rule, *allocator, entry.kind == MemoryKind::host ? Device() : device);
}

std::vector<RuleVerdict> check_each_rule(
    const std::function<std::optional<std::string>(const ContractRule&)>& breach) {
  std::vector<RuleVerdict> verdicts;
  bool overlaps = false;
  for (const ContractRule& rule : contract_rules()) {
    const bool is_checked = !overlaps || !rule.needs_blocks_apart;
    verdicts.push_back({rule.name, is_checked, is_checked ? breach(rule) : std::nullopt});
    overlaps = overlaps || (verdicts.back().breach && std::string_view(rule.name) == "overlap");
  }
  return verdicts;
}

}  // namespace tare::internal
