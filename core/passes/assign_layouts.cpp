// Channels-last starts at an engine that needs it, and spreads through every engine that can keep
// it. On the CPU it also starts at a Transpose and goes through views, if that spares a later
// reader a copy. A graph's inputs and outputs are row-major.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/op/engine.h"
#include "core/passes/passes.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// Whether the engine's `reads` is about that input.
bool is_image(const Schema& schema, size_t input) {
  const bool repeats = (schema.inputs.back().flags & is::repeated) != 0;
  return repeats ? (schema.input_flags(input) & is::repeated) != 0 : input == 0;
}

/// Whether it permutes a line or an image in that way.
bool permutes(const Node& node, const Integers& of_an_image) {
  const auto order = schema_of(node).axis_order;
  return order != nullptr && !node.is_overridden &&
         (order(node, 4) == of_an_image || order(node, 3) == Integers{0, 2, 1});
}

bool puts_channels_first(const Node& node) { return permutes(node, {0, 3, 1, 2}); }
bool puts_channels_last(const Node& node) { return permutes(node, {0, 2, 3, 1}); }

class LayoutAssigner {
 public:
  LayoutAssigner(Model& model, const ExpectedShapes& shapes, DeviceKind device)
      : model_(model), shapes_(shapes), device_(device) {}

  void assign(Graph& graph) && {
    if (device_ == DeviceKind::cpu) {
      std::ranges::for_each(std::views::reverse(graph.nodes),
                            [&](const Node& node) { note_wishes(node); });
    }
    nodes_.reserve(graph.nodes.size());
    for (Node& node : graph.nodes) {
      assign_node(node);
      nodes_.push_back(std::move(node));
    }
    for (ValueId& output : graph.outputs) {
      output = in_layout(output, Layout::row_major);
    }
    graph.nodes = std::move(nodes_);
  }

 private:
  bool is_wished_for(const Node& node) const {
    return node.has_output(0) && wished_.contains(node.outputs[0]);
  }

  /// A view that is expected to change the batch or the channels would have to copy twice.
  bool may_keep_its_layout(const Node& view) const {
    const auto leading_axes = [&](ValueId id) -> std::optional<Shape> {
      const std::optional<Shape>& shape =
          std::cmp_less(id, shapes_.size()) ? shapes_[id] : std::nullopt;
      return shape ? std::optional(sub_shape(*shape, 0, std::min(shape->rank(), 2))) : std::nullopt;
    };
    const std::optional<Shape> before = leading_axes(view.inputs[0]);
    const std::optional<Shape> after = leading_axes(view.outputs[0]);
    return !before || !after || before == after;
  }

  /// Finds the inputs that the node, or one after it, would like channels-last.
  void note_wishes(const Node& node) {
    if (!node.engine) {
      if (is_wished_for(node) && may_keep_its_layout(node)) {
        wished_.insert(node.inputs[0]);
      }
      return;
    }
    const Reads reads = node.engine->reads;
    const bool passes_it_on = reads != Reads::row_major &&
                              node.engine->writes == Writes::like_input && is_wished_for(node);
    if (reads != Reads::channels_last && !passes_it_on && !puts_channels_last(node)) {
      return;
    }
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (reads == Reads::any_everywhere || is_image(schema_of(node), index)) {
        wished_.insert(node.inputs[index]);
      }
    }
    if (reads == Reads::channels_last) {
      wished_.insert(node.fusion.residual);
    }
  }

  bool is_channels_last(ValueId id) const {
    return model_.values[id].layout == Layout::channels_last;
  }

  void assign_node(Node& node) {
    Reads reads = node.engine ? node.engine->reads : Reads::row_major;
    bool keeps_layout = node.engine && node.engine->writes == Writes::like_input;
    if (!node.engine && is_wished_for(node) && is_channels_last(node.inputs[0]) &&
        may_keep_its_layout(node)) {
      node.engine = reorder_of(node.inputs[0], node.outputs[0]).engine;
      reads = Reads::any;
      keeps_layout = true;
    }
    const Layout wanted = reads == Reads::channels_last ? Layout::channels_last : Layout::row_major;
    const Schema& schema = schema_of(node);
    bool reads_channels_last = false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      ValueId& input = node.inputs[index];
      if (input == no_value || (schema.input_flags(index) & is::shape_only) != 0) {
        continue;
      }
      if (reads != Reads::any_everywhere && (!is_image(schema, index) || reads != Reads::any)) {
        input = in_layout(input, is_image(schema, index) ? wanted : Layout::row_major);
      }
      reads_channels_last |= is_channels_last(input);
    }
    const bool starts_it = !reads_channels_last && is_wished_for(node) && puts_channels_first(node);
    const Layout written = (reads_channels_last && keeps_layout) || starts_it
                               ? Layout::channels_last
                               : Layout::row_major;
    set_layout(node.outputs, written);
    if (node.fusion.residual != no_value) {
      assign_tail(node.fusion, written);
    }
  }

  void assign_tail(Fusion& fusion, Layout layout) {
    const ValueId residual = in_layout(fusion.residual, layout);
    std::ranges::replace(fusion.tail.nodes.front().inputs, fusion.residual, residual);
    fusion.residual = residual;
    set_layout(fusion.tail.inputs, layout);
    for (const Node& node : fusion.tail.nodes) {
      set_layout(node.outputs, layout);
    }
  }

  void set_layout(const std::vector<ValueId>& ids, Layout layout) {
    for (const ValueId id : ids) {
      if (id != no_value) {
        model_.values[id].layout = layout;
      }
    }
  }

  /// The value itself, or a reordered copy that all of its readers in this graph share.
  ValueId in_layout(ValueId id, Layout layout) {
    const Value& value = model_.values[id];
    if (value.layout == layout) {
      return id;
    }
    const auto [copy, is_new] = reordered_.try_emplace(id);
    if (is_new) {
      copy->second = model_.add_value(
          {.name = value.name, .type = value.type, .layout = layout, .copy_of = id});
      nodes_.push_back(reorder_of(id, copy->second));
    }
    return copy->second;
  }

  Node reorder_of(ValueId from, ValueId to) const {
    Node reorder{
        .name = model_.values[from].name, .op = "tare.Reorder", .inputs = {from}, .outputs = {to}};
    reorder.engine = select_engine({model_, reorder}, device_);
    return reorder;
  }

  Model& model_;
  const ExpectedShapes& shapes_;
  DeviceKind device_;
  std::set<ValueId> wished_;
  std::vector<Node> nodes_;
  std::map<ValueId, ValueId> reordered_;
};

}  // namespace

void assign_layouts(Model& model, const ExpectedShapes& shapes, DeviceKind device) {
  for_each_graph(model.graph,
                 [&](Graph& graph) { LayoutAssigner(model, shapes, device).assign(graph); });
}

}  // namespace tare::internal
