#include "core/passes/precision/narrow_values.h"

#include <algorithm>
#include <ranges>

#include "core/op/engine.h"
#include "core/passes/precision/policy.h"
#include "core/tensor/floats.h"

namespace tare::internal::precision {
namespace {

/// A plan reads no weight that is larger, so those are taken to fit.
constexpr int64_t most_examined_elements = 1024;

class Narrower {
 public:
  Narrower(const Model& model, const TensorFactory& memory) : model_(model), memory_(memory) {}

  ValueTypes run(const Graph& graph) && {
    for (const ValueId id : graph.outputs) {
      demands_[id].is_pinned = true;
    }
    for (const Node& node : std::views::reverse(graph.nodes)) {
      note_demands(node);
    }
    for (const Node& node : graph.nodes) {
      choose_for(node);
    }
    return std::move(narrow_);
  }

 private:
  /// What a value's readers want of it.
  struct Demand {
    bool leads_to_a_product = false;
    /// Some reader does not round it, so to store it rounded would lose something.
    bool is_read_unrounded = false;
    bool is_pinned = false;
  };

  bool is_wanted(ValueId id) {
    return id != no_value && demands_[id].leads_to_a_product && !demands_[id].is_pinned;
  }

  void note_demands(const Node& node) {
    if (!node.bodies.empty()) {
      for_each_use(node, [&](ValueId id) { demands_[id].is_pinned = true; });
      return;
    }
    const bool is_16_bit = is_half(node.precision);
    const bool passes_on =
        is_16_bit && std::ranges::any_of(node.outputs, [&](ValueId id) { return is_wanted(id); });
    const bool casts_down =
        node.op == "Cast" && model_.values[node.outputs[0]].type == node.precision;
    const auto note = [&](ValueId id, Role role) {
      if (id != no_value && role != Role::shape) {
        const bool rounds = is_16_bit && (role == Role::factor || casts_down);
        demands_[id].leads_to_a_product |= rounds || (role == Role::activation && passes_on);
        demands_[id].is_read_unrounded |= !rounds;
      }
    };
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      note(node.inputs[index], role_of(node, index));
    }
    note(node.fusion.residual, Role::activation);
  }

  bool is_narrow(ValueId id) const { return is_half(model_, id) || narrow_.contains(id); }

  bool fits(const Constant& constant, DataType type) const {
    return constant.type == DataType::float32 &&
           (constant.shape.element_count() > most_examined_elements ||
            largest_magnitude(constant.load(memory_)) <= largest_finite(type));
  }

  /// Arithmetic reads its constants in float32. A table that is only moved is itself rounded.
  bool has_narrow_activations(const Node& node) const {
    bool has_any = false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const ValueId id = node.inputs[index];
      const ConstantPointer constant = model_.constant(id);
      if (id == no_value || role_of(node, index) != Role::activation ||
          (constant && !only_moves(node))) {
        continue;
      }
      if (!is_narrow(id) && !(constant && fits(*constant, node.precision))) {
        return false;
      }
      has_any = true;
    }
    return has_any;
  }

  bool may_narrow(const Node& node, ValueId output) {
    const Kind kind = kind_of(node);
    if (kind == Kind::product) {
      return node.fusion.residual == no_value || is_narrow(node.fusion.residual);
    }
    // If all its readers round it, the node may as well do so for them.
    return (!demands_[output].is_read_unrounded && node.outputs.size() == 1) ||
           (kind == Kind::activation && has_narrow_activations(node));
  }

  void choose_for(const Node& node) {
    if (!is_half(node.precision) || !node.bodies.empty()) {
      return;
    }
    const auto is_pinned = [&](ValueId id) { return demands_[id].is_pinned; };
    const auto is_chosen = [&](ValueId id) { return is_wanted(id) && may_narrow(node, id); };
    // All the parts of a Split have one type.
    const bool takes_all = only_moves(node);
    if (takes_all && (std::ranges::any_of(node.outputs, is_pinned) ||
                      std::ranges::none_of(node.outputs, is_chosen))) {
      return;
    }
    for (const ValueId id : node.outputs) {
      if (id != no_value && model_.values[id].type == DataType::float32 &&
          (takes_all || is_chosen(id))) {
        narrow_[id] = node.precision;
      }
    }
  }

  const Model& model_;
  const TensorFactory& memory_;
  std::unordered_map<ValueId, Demand> demands_;
  ValueTypes narrow_;
};

}  // namespace

ValueTypes narrow_values(const Model& model, const Graph& graph, const TensorFactory& memory) {
  return Narrower(model, memory).run(graph);
}

bool only_moves(const Node& node) {
  return kind_of(node) == Kind::activation && node.op != "Cast" &&
         (!node.engine || (node.engine->types.empty() && !node.engine->is_external));
}

}  // namespace tare::internal::precision
