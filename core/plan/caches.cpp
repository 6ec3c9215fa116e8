#include "core/plan/caches.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/op/engine.h"

namespace tare::internal {
namespace {

/// Each pair is the number of a past among the node's inputs, and that of its present.
std::vector<std::pair<size_t, size_t>> extended_inputs(const Node& node) {
  const auto axis = node.attribute<int64_t>("axis", 0);
  if (node.is("tare.UpdateCache") ||
      (node.is("Concat") && node.inputs.size() == 2 && (axis == 2 || axis == -2))) {
    return {{0, 0}};
  }
  if (node.is("Attention")) {
    return {{4, 1}, {5, 2}};
  }
  return {};
}

bool has_free_length(const Port& port) {
  return port.shape && port.shape->size() == 4 && !(*port.shape)[2].size;
}

bool reads_keys_by_strides(const Node& node, size_t input) {
  const bool attends = node.is("tare.Attend") || (node.is("Attention") && node.outputs.size() == 1);
  return attends && (input == 1 || input == 2);
}

/// How often the elements of a value are read, and how often by a kernel that takes any strides.
struct Readers {
  int all = 0;
  int by_strides = 0;
};

void count_readers(const Graph& graph, std::map<ValueId, Readers>& readers) {
  const auto count = [&](ValueId id, int Readers::* field, int change) {
    if (const auto found = readers.find(id); found != readers.end()) {
      found->second.*field += change;
    }
  };
  for (const Node& node : graph.nodes) {
    for_each_use(node, [&](ValueId id) { count(id, &Readers::all, 1); });
    const Schema& schema = schema_of(node);
    for (size_t index = 0; index < node.inputs.size() && !node.is_overridden; ++index) {
      if ((schema.input_flags(index) & is::shape_only) != 0) {
        count(node.inputs[index], &Readers::all, -1);
      } else if (reads_keys_by_strides(node, index)) {
        count(node.inputs[index], &Readers::by_strides, 1);
      }
    }
  }
  std::ranges::for_each(graph.outputs, [&](ValueId id) { count(id, &Readers::all, 1); });
}

void note_what_may_share(const Graph& graph, std::vector<Cache>& caches) {
  std::map<ValueId, Readers> readers;
  for (const Cache& cache : caches) {
    readers[cache.past] = readers[cache.present] = {};
  }
  count_readers(graph, readers);
  for (Cache& cache : caches) {
    const Readers& of_present = readers[cache.present];
    cache.may_share_memory = readers[cache.past].all == 1;
    // The one other reader is the caller.
    cache.may_grow = cache.may_share_memory && of_present.all == of_present.by_strides + 1 &&
                     cache.node->engine->device == DeviceKind::cpu;
  }
}

/// Whether the shape or the elements of its result tell the length of its first input.
bool hands_on_the_length(const Node& node) {
  constexpr std::array movers{"Cast", "Expand", "Mul", "Shape", "Transpose"};
  return schema_of(node).is_view || std::ranges::count(movers, node.op) > 0;
}

}  // namespace

std::vector<Cache> find_caches(const Model& model, const Graph& graph) {
  const std::vector<ValueId>& inputs = model.graph.inputs;
  std::vector<Cache> caches;
  for (const Node& node : graph.nodes) {
    for (const auto& [input, output] : extended_inputs(node)) {
      const auto past = std::ranges::find(inputs, node.input(input));
      if (past != inputs.end() && node.has_output(output) &&
          (has_free_length(model.inputs[past - inputs.begin()]) || node.is("tare.UpdateCache")) &&
          std::ranges::count(graph.outputs, node.outputs[output]) > 0) {
        caches.push_back({*past, node.outputs[output], &node, output});
      }
    }
  }
  // A nested graph's outputs are not the caller's.
  if (!caches.empty() && &graph == &model.graph) {
    note_what_may_share(graph, caches);
  }
  return caches;
}

std::vector<bool> follows_a_cache(const Graph& graph, const std::vector<Cache>& caches) {
  std::vector<bool> follows(graph.nodes.size());
  // For each such value, the first node of its stretch that is yet to be marked.
  std::map<ValueId, size_t> unmarked;
  for (const Cache& cache : caches) {
    const size_t place = cache.node - graph.nodes.data();
    follows[place] = true;
    unmarked[cache.present] = place;
  }
  for (size_t place = 0; place < graph.nodes.size() && !caches.empty(); ++place) {
    const Node& node = graph.nodes[place];
    for_each_use(node, [&](ValueId id) {
      if (const auto found = unmarked.find(id); found != unmarked.end()) {
        for (size_t& next = found->second; next <= place; ++next) {
          follows[next] = true;
        }
      }
    });
    if (unmarked.contains(node.input(0)) && hands_on_the_length(node)) {
      unmarked[node.outputs[0]] = place;
    }
  }
  return follows;
}

}  // namespace tare::internal
