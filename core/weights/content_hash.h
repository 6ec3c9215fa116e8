// A fingerprint of many bytes, which tells files and weights apart. It is no defence against
// forgery.
#pragma once

#include "core/base/file.h"
#include "core/base/thread_pool.h"

namespace tare::internal {

uint64_t hash_of(const void* data, uint64_t bytes);
/// Of the bytes from `begin` up to `end`.
uint64_t hash_of(const File& file, uint64_t begin, uint64_t end, ThreadPool& threads);

}  // namespace tare::internal
