#include "core/memory/block_pool.h"

namespace tare::internal {

BlockPool::BlockPool(std::shared_ptr<Allocator> upstream, PoolOptions options)
    : Pool(std::move(upstream), std::move(options)),
      keeps_freed_weights_(traits().page_locked || keeps_until_full()) {}

BlockPool::~BlockPool() { release_free_memory(); }

void* BlockPool::reuse(const AllocationRequest& request) {
  // Slack in a weight would stay for as long as its session.
  const bool must_be_exact = is_exact() || request.purpose == Purpose::weights;
  Block largest{.request = request};
  largest.request.bytes *= must_be_exact ? 1 : 2;
  const auto end = free_.upper_bound(largest);
  for (auto fit = free_.lower_bound({.request = request}); fit != end; ++fit) {
    if ((fit->stream == nullptr || fit->stream == request.stream) &&
        fit->request.alignment >= request.alignment) {
      slack_bytes_ += fit->request.bytes - request.bytes;
      return in_use_.insert(free_.extract(fit)).position->start;
    }
  }
  return nullptr;
}

void* BlockPool::grow(const AllocationRequest& request, uint64_t room, Growth /*growth*/) {
  if (request.bytes > room) {
    return nullptr;
  }
  // The node is made first, since that may fail.
  auto node = decltype(in_use_){{.request = request}}.extract(Block());
  Block& block = node.value();
  block.request.stream = nullptr;
  block.start = take_from_upstream(block.request);
  return in_use_.insert(std::move(node)).position->start;
}

void BlockPool::take_back(void* pointer, const AllocationRequest& request) noexcept {
  auto node = in_use_.extract({.start = pointer});
  const Block& block = node.value();
  slack_bytes_ -= block.request.bytes - request.bytes;
  // No run will ask for what loading has freed, but a stream may still be at work on it.
  if (request.purpose == Purpose::weights && !keeps_freed_weights_ && request.stream == nullptr) {
    give_to_upstream(block.start, block.request);
  } else {
    block.stream = request.stream;
    free_.insert(std::move(node));
  }
}

void BlockPool::open_to_all(const void* stream) {
  for (const Block& block : free_) {
    if (stream == nullptr || block.stream == stream) {
      block.stream = nullptr;
    }
  }
}

void BlockPool::release_settled() {
  for (const Block& block : free_) {
    give_to_upstream(block.start, block.request);
  }
  free_.clear();
}

}  // namespace tare::internal
