// Preallocated nodes for maps and sets, so that inserting into them cannot fail.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <utility>

namespace tare::internal {

/// Not thread-safe. A freed node goes back to the pool.
class NodePool final : public std::pmr::memory_resource {
 public:
  NodePool() = default;
  NodePool(const NodePool&) = delete;
  NodePool& operator=(const NodePool&) = delete;
  ~NodePool() override { shrink_to(0); }

  void shrink_to(size_t count) {
    while (count_ > count) {
      const std::unique_ptr<Block> freed(pop());
    }
  }

  void reserve(size_t count) {
    while (count_ < count) {
      push(std::make_unique<Block>().release());
    }
  }

 private:
  /// Enough for a tree's links and four words.
  union Block {
    Block* next;
    std::array<std::byte, 64> bytes;
  };

  void push(Block* block) {
    block->next = std::exchange(first_, block);
    ++count_;
  }
  Block* pop() {
    --count_;
    Block* const next = first_->next;
    return std::exchange(first_, next);
  }

  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    if (bytes > sizeof(Block)) {
      throw std::bad_alloc();
    }
    reserve(1);
    return pop();
  }
  void do_deallocate(void* node, size_t /*bytes*/, size_t /*alignment*/) override {
    push(static_cast<Block*>(node));
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Block* first_ = nullptr;
  size_t count_ = 0;
};

}  // namespace tare::internal
