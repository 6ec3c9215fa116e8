#include "core/weights/content_hash.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/arithmetic.h"

namespace tare::internal {

uint64_t hash_of(const void* data, uint64_t bytes) {
  return std::hash<std::string_view>()({static_cast<const char*>(data), bytes});
}

uint64_t hash_of(const File& file, uint64_t begin, uint64_t end, ThreadPool& threads) {
  constexpr uint64_t piece = uint64_t{1} << 17U;
  std::vector<uint64_t> hashes(ceil_divide(end - begin, piece));
  std::vector<std::string> buffers(threads.size());
  threads.for_each(std::ssize(hashes), [&](int64_t index, int worker) {
    const uint64_t offset = begin + index * piece;
    std::string& buffer = buffers[worker];
    buffer.resize(std::min(piece, end - offset));
    file.read(offset, buffer.size(), buffer.data());
    hashes[index] = hash_of(buffer.data(), buffer.size());
  });
  return hash_of(hashes.data(), std::span(hashes).size_bytes());
}

}  // namespace tare::internal
