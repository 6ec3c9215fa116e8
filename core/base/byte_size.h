// Reads and writes amounts of memory as people do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tare::internal {

inline constexpr uint64_t kibibyte = 1024;
inline constexpr uint64_t mebibyte = 1024 * kibibyte;
inline constexpr uint64_t gibibyte = 1024 * mebibyte;

/// Reads "512MiB", "2GB", "1.5g", plain bytes, or "40%" of `total`. KB, MB, GB and TB are powers
/// of 1000; KiB and a bare K, and so on, are powers of 1024. Case does not matter.
uint64_t parse_bytes(std::string_view text, uint64_t total);

/// As in "412.5 MiB".
std::string format_bytes(uint64_t bytes);

}  // namespace tare::internal
