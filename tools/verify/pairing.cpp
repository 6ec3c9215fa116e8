#include "tools/verify/pairing.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/tensor/floats.h"
#include "tools/verify/node_changes.h"

namespace tare::internal {
namespace {

/// One graph of the older model, by all that may lead to a node's counterpart.
struct Index {
  std::unordered_map<std::string, const Node*> by_output_name;
  std::unordered_multimap<ValueId, const Node*> by_input;
  std::unordered_multimap<size_t, const Node*> by_weights;
};

class Pairer {
 public:
  Pairer(const Model& older, const Model& newer, NodeComparer& comparer, bool trusts_names)
      : older_(older),
        newer_(newer),
        comparer_(comparer),
        trusts_names_(trusts_names),
        pairing_{std::vector(newer.values.size(), no_value)},
        stands_for_(pairing_.older_of) {}

  Pairing run() && {
    const auto pair_ends = [&](const std::vector<ValueId> Graph::* ids,
                               const std::vector<Port> Model::* ports) {
      const std::vector<int64_t> positions = pair_ports(older_.*ports, newer_.*ports);
      for (size_t index = 0; index < positions.size(); ++index) {
        if (positions[index] >= 0) {
          pair_values((older_.graph.*ids)[positions[index]], (newer_.graph.*ids)[index]);
        }
      }
    };
    pair_ends(&Graph::inputs, &Model::inputs);
    pair_graphs(older_.graph, newer_.graph);
    pair_ends(&Graph::outputs, &Model::outputs);
    return std::move(pairing_);
  }

 private:
  void pair_values(ValueId older, ValueId newer) {
    if (older != no_value && newer != no_value && pairing_.older_of[newer] == no_value &&
        !older_.constant(older) && !newer_.constant(newer)) {
      pairing_.older_of[newer] = stands_for_[newer] = older;
    }
  }

  void pair_lists(const std::vector<ValueId>& older, const std::vector<ValueId>& newer) {
    for (size_t index = 0; index < std::min(older.size(), newer.size()); ++index) {
      pair_values(older[index], newer[index]);
    }
  }

  /// Small constants, such as axes, are the same all over a model.
  std::optional<size_t> weights_key(const Model& model, const Node& node) {
    const ConstantPointer weights = model.constant(node.input(1));
    return weights && weights->shape.element_count() > 16
               ? std::optional(comparer_.fingerprint(weights))
               : std::nullopt;
  }

  Index index_of(const Graph& graph) {
    Index index;
    for (const Node& node : graph.nodes) {
      if (node.has_output(0)) {
        older_producers_[node.outputs[0]] = &node;
        index.by_output_name[older_.values[node.outputs[0]].name] = &node;
      }
      for (const ValueId id : node.inputs) {
        index.by_input.emplace(id, &node);
      }
      if (const std::optional<size_t> key = weights_key(older_, node)) {
        index.by_weights.emplace(*key, &node);
      }
    }
    return index;
  }

  bool is_computed(ValueId id) const { return id != no_value && !newer_.constant(id); }

  /// With `skips`, an older node that has no counterpart may lie between.
  bool reads_the_same(const Node& older, const Node& newer, bool skips) const {
    bool has_any = false;
    for (size_t index = 0; index < newer.inputs.size(); ++index) {
      if (!is_computed(newer.inputs[index])) {
        continue;
      }
      const ValueId guess = stands_for_[newer.inputs[index]];
      const auto between = older_producers_.find(older.input(index));
      const bool follows = skips && between != older_producers_.end() &&
                           !taken_.contains(between->second) && between->second->input(0) == guess;
      if (guess == no_value || (guess != older.input(index) && !follows)) {
        return false;
      }
      has_any = true;
    }
    return has_any;
  }

  bool has_the_same_name(const Node& older, const Node& newer) const {
    return trusts_names_ && older.has_output(0) && newer.has_output(0) &&
           older_.values[older.outputs[0]].name == newer_.values[newer.outputs[0]].name;
  }

  /// 0 unless two of these agree: the operator, the inputs, the name and the weights.
  int likeness(const Node& older, const Node& newer) {
    if (only_rounds(older_, older) != only_rounds(newer_, newer)) {
      return 0;
    }
    const std::optional<size_t> key = weights_key(newer_, newer);
    const std::array<std::pair<bool, int>, 4> signs{
        {{older.op == newer.op, 4},
         {reads_the_same(older, newer, true), reads_the_same(older, newer, false) ? 4 : 1},
         {has_the_same_name(older, newer), 3},
         {key && key == weights_key(older_, older), 2}}};
    int count = 0;
    int points = 0;
    for (const auto& [agrees, worth] : signs) {
      count += agrees ? 1 : 0;
      points += agrees ? worth : 0;
    }
    return count < 2 ? 0 : points + (comparer_.are_alike(older, newer) ? 2 : 0);
  }

  const Node* counterpart_of(const Node& node, const Index& index) {
    std::vector<const Node*> candidates;
    const auto add = [&](const auto& range) {
      std::for_each(range.first, range.second,
                    [&](const auto& item) { candidates.push_back(item.second); });
    };
    if (node.has_output(0)) {
      add(index.by_output_name.equal_range(newer_.values[node.outputs[0]].name));
    }
    if (const auto input =
            std::ranges::find_if(node.inputs, [&](ValueId id) { return is_computed(id); });
        input != node.inputs.end() && stands_for_[*input] != no_value) {
      const auto readers = index.by_input.equal_range(stands_for_[*input]);
      add(readers);
      std::for_each(readers.first, readers.second, [&](const auto& reader) {
        if (!taken_.contains(reader.second) && reader.second->has_output(0)) {
          add(index.by_input.equal_range(reader.second->outputs[0]));
        }
      });
    }
    if (const std::optional<size_t> key = weights_key(newer_, node)) {
      add(index.by_weights.equal_range(*key));
    }
    std::ranges::sort(candidates);  // Into the graph's order, which settles a tie.
    const Node* best = nullptr;
    int best_points = 0;
    for (const Node* candidate : candidates) {
      if (const int points = taken_.contains(candidate) ? 0 : likeness(*candidate, node);
          points > best_points) {
        best = candidate;
        best_points = points;
      }
    }
    return best;
  }

  void note(const Node& node, std::string kind, std::string text) {
    const ValueId value = kind != "removed" && node.has_output(0) ? node.outputs[0] : no_value;
    pairing_.changes.push_back({std::move(kind), node.name, node.op, std::move(text), value});
  }

  void pair_nodes(const Node& older, const Node& newer) {
    taken_.insert(&older);
    ++(has_the_same_name(older, newer) ? pairing_.nodes_by_name : pairing_.nodes_by_structure);
    pair_lists(older.inputs, newer.inputs);
    pair_lists(older.outputs, newer.outputs);
    for (const auto& [kind, text] : comparer_.differences(older, newer)) {
      note(newer, kind, text);
    }
    for (size_t index = 0; index < newer.inputs.size(); ++index) {
      const ValueId was = older.input(index);
      if (const ValueId id = newer.inputs[index]; is_computed(id) && was != no_value &&
                                                  !older_.constant(was) &&
                                                  pairing_.older_of[id] != was) {
        note(newer, "inputs",
             fmt::format("it reads '{}' in place of '{}'", newer_.values[id].name,
                         older_.values[was].name));
      }
    }
    for (const Graph& body : newer.bodies) {
      if (const auto twin = std::ranges::find(older.bodies, body.role, &Graph::role);
          twin != older.bodies.end()) {
        pair_lists(twin->inputs, body.inputs);
        pair_graphs(*twin, body);
        pair_lists(twin->outputs, body.outputs);
      }
    }
  }

  void pair_graphs(const Graph& older, const Graph& newer) {
    const Index index = index_of(older);
    for (const Node& node : newer.nodes) {
      if (const Node* counterpart = counterpart_of(node, index)) {
        pair_nodes(*counterpart, node);
        continue;
      }
      if (only_rounds(newer_, node)) {
        ++pairing_.roundings;
      } else {
        note(node, "added", "it is new");
      }
      // If it has been put between two old nodes, the second can still be found from its input.
      if (node.has_output(0) && is_computed(node.input(0))) {
        stands_for_[node.outputs[0]] = stands_for_[node.inputs[0]];
      }
    }
    for (const Node& node : older.nodes) {
      if (!taken_.contains(&node) && only_rounds(older_, node)) {
        ++pairing_.roundings;
      } else if (!taken_.contains(&node)) {
        note(node, "removed", "it is gone");
      }
    }
  }

  const Model& older_;
  const Model& newer_;
  NodeComparer& comparer_;
  bool trusts_names_;
  Pairing pairing_;
  /// The counterparts, and guesses for values that have none.
  std::vector<ValueId> stands_for_;
  std::unordered_map<ValueId, const Node*> older_producers_;
  std::unordered_set<const Node*> taken_;
};

}  // namespace

bool only_rounds(const Model& model, const Node& node) {
  return node.op == "QuantizeLinear" || node.op == "DequantizeLinear" ||
         (node.op == "Cast" && is_float(model.values[node.inputs[0]].type) &&
          is_float(model.values[node.outputs[0]].type));
}

std::vector<int64_t> pair_ports(std::span<const Port> older, std::span<const Port> newer) {
  std::vector<int64_t> positions;
  auto next = older.begin();
  for (const Port& port : newer) {
    auto found = std::ranges::find(older, port.name, &Port::name);
    if (found == older.end()) {
      found = std::find_if(next, older.end(), [&](const Port& other) {
        return std::ranges::count(newer, other.name, &Port::name) == 0;
      });
      next = found == older.end() ? found : found + 1;
    }
    positions.push_back(found == older.end() ? -1 : found - older.begin());
  }
  return positions;
}

Pairing pair_models(const Model& older, const Model& newer, const TensorFactory& memory) {
  NodeComparer comparer(older, newer, memory);
  const Pairing by_name = Pairer(older, newer, comparer, true).run();
  const Pairing by_structure = Pairer(older, newer, comparer, false).run();
  return by_name.changes.size() <= by_structure.changes.size() ? by_name : by_structure;
}

}  // namespace tare::internal
