#include "core/weights/weight_list.h"

#include <algorithm>

namespace tare::internal {

WeightTally WeightList::tally(Device device, const ValueSet& streamed) const {
  const bool is_cpu = device.kind == DeviceKind::cpu;
  const uint64_t alignment = is_cpu ? 1 : traits_of(device.kind).alignment;
  WeightTally tally{.loading_bytes = is_cpu ? made.peak_bytes : 0};
  uint64_t held = is_cpu ? made.used_bytes : 0;
  for (const ListedWeight& weight : weights) {
    if (weight.is_table || streamed.contains(weight.id)) {
      tally.streamed_bytes = checked_add(tally.streamed_bytes, weight.bytes);
      tally.loading_bytes = std::max(tally.loading_bytes, is_cpu ? held + weight.filing_bytes : 0);
    } else if (is_cpu || weight.side == Side::device) {
      tally.bytes = checked_add(tally.bytes, weight.bytes);
      tally.padding_bytes += round_up(weight.bytes, alignment) - weight.bytes;
      tally.loading_bytes =
          std::max(tally.loading_bytes, held + (is_cpu ? weight.loading_bytes : weight.bytes));
      held += is_cpu && weight.is_resident ? 0 : weight.bytes;
    }
  }
  return tally;
}

}  // namespace tare::internal
