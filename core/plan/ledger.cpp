#include "core/plan/ledger.h"

#include <algorithm>

namespace tare::internal {

void Ledger::advance_to(int64_t step, const Node* node) {
  now_ = std::max(now_, step);
  if (node != nullptr) {
    nodes_.resize(now_ + 1);
    nodes_.back() = node;
  }
}

Tensor Ledger::hold(const Tensor& tensor, const Node* node, ValueId value, int64_t first) {
  if (tensor.device() != executable_.target() || tensor.element_count() == 0) {
    return tensor;
  }
  const size_t index = entries_.size();
  entries_.push_back({{first, never, tensor.byte_count()}, node, value});
  const auto release = [this, index, elements = tensor.owner()](void* /*nothing*/) {
    entries_[index].life.end = now_ + 1;
  };
  return {tensor.type(),      tensor.shape(),  const_cast<void*>(tensor.data()),
          {nullptr, release}, tensor.device(), tensor.layout()};
}

Tensor Ledger::hold_arena(const Stage& stage, const Tensor& arena) {
  if (executable_.delegate) {
    return arena;  // It lies on the host.
  }
  std::vector<Lifetime> lives;
  lives.reserve(stage.arena_buffers.size());
  for (const auto& [value, node, life, offset] : stage.arena_buffers) {
    lives.push_back({now_ + life.first, now_ + life.end, life.bytes});
    entries_.push_back({lives.back(), node, value, offset});
  }
  if (stage.arena_bytes > arena_bytes_) {
    arena_bytes_ = stage.arena_bytes;
    lower_bound_bytes_ = peak_of(lives).bytes;
  }
  Tensor held = hold(arena, nullptr, no_value, now_);
  entries_.back().is_arena = true;
  return held;
}

void Ledger::hold_for_program(const Node& node, uint64_t bytes) {
  entries_.push_back({{now_, now_ + 1, bytes}, &node, no_value});
  arena_bytes_ = lower_bound_bytes_ = std::max(arena_bytes_, bytes);
}

uint64_t Ledger::peak_bytes(int64_t end, uint64_t alignment) const {
  std::vector<Lifetime> lives;
  for (const Entry& entry : entries_) {
    if (!entry.offset && entry.life.first < end) {
      lives.push_back({entry.life.first, entry.life.end, round_up(entry.life.bytes, alignment)});
    }
  }
  return peak_of(lives).bytes;
}

void Ledger::describe(MemoryPlan& plan) const {
  plan.arena_bytes = arena_bytes_;
  plan.lower_bound_bytes = lower_bound_bytes_;
  std::vector<Lifetime> lives;
  for (const auto& [life, node, value, offset, is_arena] : entries_) {
    if (!is_arena) {
      lives.push_back(life);
      plan.tensors.push_back({value != no_value ? executable_.model.values[value].name : "",
                              node != nullptr ? node->name : "", life.bytes, life.first,
                              std::min(life.end - 1, now_), offset});
    }
  }
  plan.peak_step = peak_of(lives).step;
  // A step that runs no kernel goes by the one before.
  for (int64_t step = std::min(plan.peak_step, std::ssize(nodes_) - 1);
       step >= 0 && plan.peak_node.empty(); --step) {
    plan.peak_node = nodes_[step] != nullptr ? nodes_[step]->name : "";
  }
}

}  // namespace tare::internal
