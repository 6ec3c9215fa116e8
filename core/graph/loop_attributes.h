// What the passes tell a Loop's kernel. No model file may hold these attributes.
#pragma once

namespace tare::internal::loop_attribute {

/// Positions among the carried values. For each, the body no longer reads the value, and gives only
/// the part to be joined on to it along axis 0.
inline constexpr const char* appended = "tare.appended";

/// 1 if the loop, once begun, always reaches its trip count.
inline constexpr const char* runs_every_trip = "tare.runs_every_trip";

}  // namespace tare::internal::loop_attribute
