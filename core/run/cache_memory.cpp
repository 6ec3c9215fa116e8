#include "core/run/cache_memory.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>

namespace tare::internal {
namespace {

/// A cache and those before it are the starts of one block. What has been written never changes.
struct CacheBlock {
  Tensor storage;
  /// The elements of the longest cache that has been given out.
  std::atomic<int64_t> used;

  CacheBlock(Tensor room, int64_t elements) : storage(std::move(room)), used(elements) {}
};

/// The deleter of a cache's owner, by which the cache is known when it comes back.
struct BlockShare {
  std::shared_ptr<CacheBlock> block;

  void operator()(void* /*data*/) { block.reset(); }
};

Tensor cache_in(const std::shared_ptr<CacheBlock>& block, const Tensor& like) {
  void* data = block->storage.data();
  return {like.type(), like.shape(), data, {data, BlockShare{block}}, {}, Layout::tokens_first};
}

/// Null unless the room after the past was free, and is now the present's.
std::shared_ptr<CacheBlock> claim_room_after(const Tensor& past, const Tensor& present) {
  const auto* share = std::get_deleter<BlockShare>(past.owner());
  int64_t used = past.element_count();
  const int64_t wanted = present.element_count();
  return share != nullptr && share->block->storage.data() == past.data() && wanted > used &&
                 wanted <= share->block->storage.element_count() &&
                 share->block->used.compare_exchange_strong(used, wanted)
             ? share->block
             : nullptr;
}

Tensor grown(const Tensor& past, const Tensor& like, const TensorFactory& memory,
             bool leaves_room) {
  if (const std::shared_ptr<CacheBlock> block = claim_room_after(past, like)) {
    return cache_in(block, like);
  }
  // By a quarter, so that a token is copied about four times however long the text gets.
  constexpr int64_t least_room = 16;
  Shape roomy = like.shape();
  roomy[2] += leaves_room ? std::max(roomy[2] / 4, least_room) : 0;
  return cache_in(
      std::make_shared<CacheBlock>(memory.make(like.type(), roomy), like.element_count()), like);
}

bool overlap(const Tensor& one, const Tensor& other) {
  const auto starts_before_the_end = [](const Tensor& first, const Tensor& second) {
    return std::less()(elements<std::byte>(first),
                       elements<std::byte>(second) + second.byte_count());
  };
  return starts_before_the_end(one, other) && starts_before_the_end(other, one);
}

/// Whether a run may write into the past, since the caller will have it overwritten anyway.
bool is_its_own_buffer(const Tensor& past, const Tensor& buffer, const TensorMap& inputs) {
  const auto shares_memory = [&](const auto& input) { return overlap(input.second, past); };
  return buffer.data() == past.data() && buffer.type() == past.type() &&
         buffer.element_count() >= past.element_count() &&
         std::ranges::count_if(inputs, shares_memory) == 1;
}

/// The tensor under the name of the port that has the value, or null.
const Tensor* given_for(ValueId id, const std::vector<ValueId>& ids, const std::vector<Port>& ports,
                        const TensorMap& tensors) {
  const auto found = tensors.find(ports[std::ranges::find(ids, id) - ids.begin()].name);
  return found != tensors.end() ? &found->second : nullptr;
}

}  // namespace

CacheMemory::CacheMemory(const Executable& executable, const TensorMap& inputs,
                         const TensorMap& buffers, uint64_t free_bytes) {
  const Model& model = executable.model;
  for (const Cache& cache : executable.schedule->caches) {
    const Tensor* past = given_for(cache.past, model.graph.inputs, model.inputs, inputs);
    const Tensor* buffer = given_for(cache.present, model.graph.outputs, model.outputs, buffers);
    if (past == nullptr || !cache.may_share_memory || past->device() != executable.device) {
      continue;
    }
    if (past->layout() == Layout::tokens_first
            ? cache.may_grow && buffer == nullptr
            : buffer != nullptr && cache.node->is("tare.UpdateCache") &&
                  is_its_own_buffer(*past, *buffer, inputs)) {
      pasts_by_present_[cache.present] = past;
    }
  }
  std::optional<uint64_t> growing_bytes;
  for (const auto& [name, tensor] : inputs) {
    if (tensor.layout() != Layout::tokens_first) {
      continue;
    }
    const auto is_it = [&input = tensor](const auto& entry) { return entry.second == &input; };
    TARE_CHECK(tensor.shape().rank() == 4 && std::ranges::any_of(pasts_by_present_, is_it),
               "'{}' cannot grow in place, so give an ordinary tensor. That takes a session on the "
               "CPU whose model only adds tokens to it and attends to them, in float32, and gives "
               "it back with no buffer",
               name);
    growing_bytes = growing_bytes.value_or(0) + tensor.byte_count();
  }
  // Near the limit, most of a run would be done twice at each token.
  leaves_room_ = growing_bytes && *growing_bytes / 2 * 3 <= free_bytes;
}

Tensor CacheMemory::place(ValueId output, const Tensor& like, const TensorFactory& memory) const {
  const auto found = pasts_by_present_.find(output);
  if (found == pasts_by_present_.end()) {
    return {};
  }
  const Tensor& past = *found->second;
  if (past.layout() == Layout::tokens_first) {
    return grown(past, like, memory, leaves_room_);
  }
  return past.shape() == like.shape() && past.device() == like.device() ? borrow(past) : Tensor();
}

bool is_grown_cache(const Tensor& tensor) {
  return std::get_deleter<BlockShare>(tensor.owner()) != nullptr;
}

}  // namespace tare::internal
