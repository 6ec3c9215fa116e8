// Finds a decoder's caches: the inputs that come out again with more tokens.
#pragma once

#include <vector>

#include "core/graph/model.h"

namespace tare::internal {

/// Both tensors are [batch, heads, tokens, size], and one node makes the second from the first.
struct Cache {
  /// An input of the model.
  ValueId past;
  /// An output of the node's graph.
  ValueId present;
  const Node* node;
  /// Among the node's.
  size_t output;

  /// The node can leave the past where it lies, and nothing else reads its elements.
  bool may_share_memory = false;
  /// So it can, and every kernel that reads the present takes Layout::tokens_first.
  bool may_grow = false;
};

/// In the order of their nodes.
std::vector<Cache> find_caches(const Model& model, const Graph& graph);

/// For each node, whether it lies in a stretch whose shapes follow the length of a cache: from the
/// node that extends one to the last that reads it, or a rearranged copy of it.
std::vector<bool> follows_a_cache(const Graph& graph, const std::vector<Cache>& caches);

}  // namespace tare::internal
