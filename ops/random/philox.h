// Philox4x32-10 (Salmon and others, 2011): random bits as a function of a key and a counter.
#pragma once

#include <array>
#include <cstdint>

namespace tare::internal {

using RandomBits = std::array<uint64_t, 2>;

constexpr RandomBits philox(uint64_t key, const RandomBits& counter) {
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32U); };
  std::array x{low(counter[0]), high(counter[0]), low(counter[1]), high(counter[1])};
  std::array keys{low(key), high(key)};
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * x[2];
    x = {high(second) ^ x[1] ^ keys[0], low(second), high(first) ^ x[3] ^ keys[1], low(first)};
    keys = {keys[0] + 0x9E3779B9U, keys[1] + 0xBB67AE85U};
  }
  return {uint64_t{x[1]} << 32U | x[0], uint64_t{x[3]} << 32U | x[2]};
}

}  // namespace tare::internal
