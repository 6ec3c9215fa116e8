// The pool for an allocator that takes back only whole blocks.
#pragma once

#include <set>
#include <tuple>

#include "core/memory/pool.h"

namespace tare::internal {

/// It never cuts a block, since the smallest piece would keep all of it. Each block is asked for at
/// its first user's size and purpose, and later serves that purpose at down to half that size.
class BlockPool final : public Pool {
 public:
  explicit BlockPool(std::shared_ptr<Allocator> upstream, PoolOptions options = {});
  ~BlockPool() override;

 private:
  struct Block {
    void* start = nullptr;
    /// The one that upstream saw.
    AllocationRequest request;
    /// If not null, work queued on this stream may still use the block, so only it may reuse it.
    mutable void* stream = nullptr;
  };
  struct ByStart {
    bool operator()(const Block& a, const Block& b) const { return std::less()(a.start, b.start); }
  };
  struct ByPurposeAndSize {
    bool operator()(const Block& a, const Block& b) const {
      return std::tie(a.request.purpose, a.request.bytes) <
             std::tie(b.request.purpose, b.request.bytes);
    }
  };

  void* reuse(const AllocationRequest& request) override;
  void* grow(const AllocationRequest& request, uint64_t room, Growth growth) override;
  void take_back(void* pointer, const AllocationRequest& request) noexcept override;
  void open_to_all(const void* stream) override;
  void release_settled() override;
  uint64_t slack_bytes() const override { return slack_bytes_; }

  /// For the next weight of that size, where a new block is costly.
  const bool keeps_freed_weights_;
  /// A block's node moves between the two, so only growing needs the process's heap.
  std::set<Block, ByStart> in_use_;
  std::multiset<Block, ByPurposeAndSize> free_;
  uint64_t slack_bytes_ = 0;
};

}  // namespace tare::internal
