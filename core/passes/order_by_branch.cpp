// Undoes a breadth-first order of nodes, such as ONNX Runtime's tools leave in a file. There the
// branches take turns, so all of their tensors are alive at once and no two steps form a chain.
#include <algorithm>
#include <numeric>

#include "core/base/monotonic_table.h"
#include "core/op/schema.h"
#include "core/passes/passes.h"

namespace tare::internal {
namespace {

/// Who reads whom among a graph's nodes, by their positions.
class Dependencies {
 public:
  explicit Dependencies(const Graph& graph)
      : readers_(graph.nodes.size()), use_counts_(graph.nodes.size()) {
    MonotonicMap<ValueId, size_t> makers(graph.nodes.size());
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      for_each_use(graph.nodes[index], [&](ValueId id) {
        if (const auto maker = makers.find(id); maker != makers.end()) {
          readers_[maker->second].push_back(index);
          ++use_counts_[index];
        }
      });
      for (const ValueId id : graph.nodes[index].outputs) {
        makers[id] = index;
      }
    }
  }

  /// How many nodes come right after one that they read.
  size_t count_neighbours(std::span<const size_t> order) const {
    size_t count = 0;
    for (size_t place = 1; place < order.size(); ++place) {
      count += std::ranges::binary_search(readers_[order[place - 1]], order[place]) ? 1 : 0;
    }
    return count;
  }

  /// After each node comes the first of its readers that is ready and may move, if there is one.
  std::vector<size_t> depth_first(FunctionRef<bool(size_t)> may_move) const {
    std::vector<size_t> order;
    std::vector<size_t> waits_for = use_counts_;
    std::vector<bool> is_placed(readers_.size());
    for (size_t start = 0; start < readers_.size(); ++start) {
      for (size_t node = start; !is_placed[node];) {
        is_placed[node] = true;
        order.push_back(node);
        const std::vector<size_t>& readers = readers_[node];
        std::ranges::for_each(readers, [&](size_t reader) { --waits_for[reader]; });
        const auto next = std::ranges::find_if(
            readers, [&](size_t reader) { return waits_for[reader] == 0 && may_move(reader); });
        node = next != readers.end() ? *next : node;
      }
    }
    return order;
  }

 private:
  /// In order, once for each use.
  std::vector<std::vector<size_t>> readers_;
  std::vector<size_t> use_counts_;
};

/// Such a node is not moved forward, since it would cut short a stage that had more to do.
bool may_end_a_stage(const Model& model, const Node& node) {
  const Schema& schema = schema_of(node);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if ((schema.input_flags(index) & is::shape_source) != 0 && node.inputs[index] != no_value &&
        !model.constant(node.inputs[index])) {
      return true;
    }
  }
  return !schema.shape_rule;
}

}  // namespace

void order_by_branch(Model& model) {
  // An exporter's order is that of the program, whose author may have had memory in mind. It is
  // kept unless the gain shows that it has been lost.
  constexpr size_t least_gain = 16;
  constexpr size_t nodes_for_each_gain = 5;
  for_each_graph(model.graph, [&](Graph& graph) {
    const Dependencies dependencies(graph);
    std::vector<size_t> given(graph.nodes.size());
    std::iota(given.begin(), given.end(), size_t{0});
    const std::vector<size_t> order = dependencies.depth_first(
        [&](size_t index) { return !may_end_a_stage(model, graph.nodes[index]); });
    const size_t needed = std::max(least_gain, given.size() / nodes_for_each_gain);
    if (dependencies.count_neighbours(order) < dependencies.count_neighbours(given) + needed) {
      return;
    }
    std::vector<Node> nodes;
    nodes.reserve(order.size());
    for (const size_t index : order) {
      nodes.push_back(std::move(graph.nodes[index]));
    }
    graph.nodes = std::move(nodes);
  });
}

}  // namespace tare::internal
