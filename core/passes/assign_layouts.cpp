// Channels-last starts at an engine that needs it, and spreads through every engine that can keep
// it. A graph's inputs and outputs are row-major.
#include <algorithm>
#include <map>

#include "core/op/engine.h"
#include "core/passes/passes.h"

namespace tare::internal {
namespace {

class LayoutAssigner {
 public:
  LayoutAssigner(Model& model, DeviceKind device) : model_(model), device_(device) {}

  void assign(Graph& graph) && {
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
  void assign_node(Node& node) {
    const Reads reads = node.engine ? node.engine->reads : Reads::row_major;
    const Layout wanted = reads == Reads::channels_last ? Layout::channels_last : Layout::row_major;
    const Schema& schema = schema_of(node);
    const bool repeats = (schema.inputs.back().flags & is::repeated) != 0;
    const auto is_image = [&](size_t index) {
      return repeats ? (schema.input_flags(index) & is::repeated) != 0 : index == 0;
    };
    bool reads_channels_last = false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      ValueId& input = node.inputs[index];
      if (input == no_value || (schema.input_flags(index) & is::shape_only) != 0) {
        continue;
      }
      if (reads != Reads::any_everywhere && (!is_image(index) || reads != Reads::any)) {
        input = in_layout(input, is_image(index) ? wanted : Layout::row_major);
      }
      reads_channels_last |= model_.values[input].layout == Layout::channels_last;
    }
    const Layout written = reads_channels_last && node.engine->writes == Writes::like_input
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
      Node reorder{
          .name = value.name, .op = "tare.Reorder", .inputs = {id}, .outputs = {copy->second}};
      reorder.engine = select_engine({model_, reorder}, device_);
      nodes_.push_back(std::move(reorder));
    }
    return copy->second;
  }

  Model& model_;
  DeviceKind device_;
  std::vector<Node> nodes_;
  std::map<ValueId, ValueId> reordered_;
};

}  // namespace

void assign_layouts(Model& model, DeviceKind device) {
  for_each_graph(model.graph, [&](Graph& graph) { LayoutAssigner(model, device).assign(graph); });
}

}  // namespace tare::internal
