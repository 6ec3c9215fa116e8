// Reads a sequence's tensors where they are made, if the graph itself says which they are. The
// sequence is then dead code, and the model runs and is planned as if it had never had one.
#include <map>

#include "core/op/engine.h"
#include "core/op/expander.h"
#include "core/passes/check.h"
#include "core/passes/passes.h"
#include "core/passes/pattern.h"

namespace tare::internal {
namespace {

/// Each sequence on the way to a long one has a list of its own here.
constexpr size_t longest_resolved = 1024;

class SequenceResolver {
 public:
  SequenceResolver(Model& model, const TensorFactory& memory) : model_(model), memory_(memory) {}

  /// After the graphs around it.
  void resolve(Graph& graph) {
    if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return is_of_interest(node); })) {
      return;
    }
    std::vector<Node> nodes;
    for (Node& node : graph.nodes) {
      bool is_replaced = false;
      if (is_of_interest(node)) {
        Expander e(model_, node);
        is_replaced = replace_reader(e);
        note_maker(e);
        for (Node& part : std::move(e).take_nodes()) {
          check_node(model_, part);
          nodes.push_back(std::move(part));
        }
      }
      if (!is_replaced) {
        nodes.push_back(std::move(node));
      }
    }
    graph.nodes = std::move(nodes);
  }

 private:
  using List = std::vector<ValueId>;

  bool is_sequence(ValueId id) const {
    return id != no_value && model_.values[id].container.is_sequence;
  }

  bool is_of_interest(const Node& node) const {
    return (is_sequence(node.input(0)) || is_sequence(node.outputs[0])) &&
           !has_external_engine(node.op);
  }

  /// Empty unless it is constant and between -`length` and `last`. A run reports one that is not.
  std::optional<int64_t> position_in(const Node& node, size_t input, int64_t length, int64_t last,
                                     int64_t fallback) const {
    const std::optional<double> position =
        node.input(input) == no_value ? static_cast<double>(fallback)
                                      : constant_scalar(model_, node.inputs[input], memory_);
    if (!position || *position < static_cast<double>(-length) ||
        *position > static_cast<double>(last)) {
      return std::nullopt;
    }
    return static_cast<int64_t>(*position) + (*position < 0 ? length : 0);
  }

  void note_maker(Expander& e) {
    const Node& node = e.node();
    if (node.op == "Identity" && splits_.contains(node.inputs[0])) {
      splits_[node.outputs[0]] = splits_[node.inputs[0]];
    } else if (std::optional<List> list = list_made_by(e);
               list && list->size() <= longest_resolved) {
      lists_[node.outputs[0]] = std::move(*list);
    } else if (node.op == "SplitToSequence") {
      splits_[node.outputs[0]] = node;
    }
  }

  std::optional<List> list_made_by(Expander& e) {
    const Node& node = e.node();
    if (node.op == "SequenceEmpty" || node.op == "SequenceConstruct") {
      return node.inputs;
    }
    if (node.op == "SplitToSequence") {
      const ConstantPointer sizes = e.constant(1);
      const size_t count = sizes && sizes->shape.rank() == 1 ? sizes->shape[0] : 0;
      return count > 0 && count <= longest_resolved
                 ? std::optional(
                       e.add_node("Split", node.inputs, node.only({"axis"}), count).outputs)
                 : std::nullopt;
    }
    if (!lists_.contains(node.input(0))) {
      return std::nullopt;
    }
    List list = lists_[node.inputs[0]];
    const int64_t length = std::ssize(list);
    if (node.op == "SequenceInsert") {
      if (const auto position = position_in(node, 2, length, length, length)) {
        list.insert(list.begin() + *position, node.inputs[1]);
        return list;
      }
    } else if (node.op == "SequenceErase") {
      if (const auto position = position_in(node, 1, length, length - 1, -1)) {
        list.erase(list.begin() + *position);
        return list;
      }
    }
    return node.op == "Identity" ? std::optional(list) : std::nullopt;
  }

  bool replace_reader(Expander& e) {
    ValueId result = no_value;
    if (lists_.contains(e.input(0))) {
      result = read_list(e, lists_[e.input(0)]);
    } else if (splits_.contains(e.input(0))) {
      result = read_split(e, splits_[e.input(0)]);
    }
    if (result != no_value) {
      e.give(0, result);
    }
    return result != no_value;
  }

  ValueId read_list(Expander& e, List list) const {
    const Node& node = e.node();
    const int64_t length = std::ssize(list);
    if (node.op == "SequenceLength") {
      return e.integer(length);
    }
    if (node.op == "SequenceAt") {
      const auto position = position_in(node, 1, length, length - 1, 0);
      return position ? list[*position] : no_value;
    }
    if (node.op != "ConcatFromSequence" || list.empty() || !node.attributes.contains("axis")) {
      return no_value;
    }
    if (node.flag("new_axis")) {
      const ValueId axes = e.integers({node.required("axis")});
      for (ValueId& part : list) {
        part = e.add("Unsqueeze", {part, axes});
      }
    }
    return e.add("Concat", list, node.only({"axis"}));
  }

  /// Shapes decide how many parts there are, and lowering knows those.
  ValueId read_split(Expander& e, const Node& split) const {
    const auto measure = [&](ValueId position, size_t outputs) {
      return e
          .add_node("tare.MeasureSplit", {split.inputs[0], split.input(1), position},
                    split.only({"axis"}), outputs)
          .outputs;
    };
    if (e.node().op == "SequenceLength") {
      return measure(no_value, 1)[0];
    }
    // A position that changes from trip to trip would make each a new stage.
    if (e.node().op != "SequenceAt" || !e.constant(1)) {
      return no_value;
    }
    bool drops_axis = !split.flag("keepdims", true);
    if (drops_axis && split.input(1) != no_value) {
      const ConstantPointer sizes = model_.constant(split.inputs[1]);
      if (!sizes) {
        return no_value;
      }
      drops_axis =
          sizes->shape.rank() == 0 && constant_scalar(model_, split.inputs[1], memory_) == 1.0;
    }
    const List bounds = measure(e.input(1), 3);
    const ValueId axes = e.integers({split.attribute<int64_t>("axis", 0)});
    const ValueId part = e.add("Slice", {split.inputs[0], bounds[1], bounds[2], axes});
    return drops_axis ? e.add("Squeeze", {part, axes}) : part;
  }

  Model& model_;
  const TensorFactory& memory_;
  std::map<ValueId, List> lists_;
  /// The SplitToSequence that makes each of the others.
  std::map<ValueId, Node> splits_;
};

}  // namespace

void resolve_sequences(Model& model, const TensorFactory& memory) {
  SequenceResolver resolver(model, memory);
  for_each_graph(model.graph, [&](Graph& graph) { resolver.resolve(graph); });
}

}  // namespace tare::internal
