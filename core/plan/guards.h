// What a stage assumes of the values that were there before it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/plan/run_values.h"

namespace tare::internal {

struct Guard {
  ValueId value;
  /// Otherwise it covers only what ValueFacts tells.
  bool covers_elements;

  bool operator==(const Guard&) const = default;
};

struct Guards {
  std::vector<Guard> values;
  /// Their fingerprint when the stage was lowered. They hold whenever it is the same.
  std::string expected;
};

/// Appends bytes that differ whenever anything that the guards cover does.
void append_fingerprint(std::span<const Guard> guards, const RunValues& values, std::string& bytes);

struct ValueFacts {
  /// With no elements. Absent in a plan that could not work out the shape.
  Tensor placeholder;
  bool has_mirror = false;
  bool is_known = false;
  /// It is on the session's device, and nothing else has its bytes.
  bool may_be_overwritten = false;
};

/// Lowering sees a run only through this, and each look adds a guard. So a stage cannot depend on
/// anything that its guards leave out.
class GuardedValues {
 public:
  explicit GuardedValues(const RunValues& values) : values_(values) {}

  ValueFacts facts(ValueId id);
  /// Null unless they are on the host.
  const void* elements(ValueId id);

  Guards guards() const;

 private:
  const RunValues& values_;
  /// Guard::covers_elements, by value.
  std::map<ValueId, bool> seen_;
};

}  // namespace tare::internal
