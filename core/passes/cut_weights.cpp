// Makes large weights fit a small budget: a table is read by rows, and a matrix or a bank of
// filters is cut into panels, each of which makes some of the result's columns or channels.
#include <map>

#include "core/op/engine.h"
#include "core/passes/passes.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// A constant that cannot be read in parts is loaded whole for each of them.
constexpr int64_t most_panels_of_a_recipe = 4;

/// The positions from `first` on along `axis`.
ConstantPointer panel_of(const ConstantPointer& whole, int axis, int64_t first, int64_t count) {
  Shape shape = whole->shape;
  shape[axis] = count;
  const auto load = [whole, axis, first, shape](const TensorFactory& memory) {
    Tensor panel = memory.make(whole->type, shape);
    const Tensor source = whole->read ? Tensor() : whole->load(memory);
    const AxisSplit split(whole->shape, axis);
    const uint64_t unit = split.inner * size_of(whole->type);
    const uint64_t bytes = shape[axis] * unit;
    for (int64_t row = 0; row < split.outer; ++row) {
      const uint64_t offset = (row * split.length + first) * unit;
      std::byte* destination = elements<std::byte>(panel) + row * bytes;
      whole->read ? whole->read(offset, bytes, destination)
                  : copy_bytes(elements<std::byte>(source) + offset, bytes, destination);
    }
    return panel;
  };
  return std::make_shared<const Constant>(Constant{whole->type, shape, load, whole->depth + 1,
                                                   whole->read ? 0 : whole->loading_bytes()});
}

class WeightCutter {
 public:
  WeightCutter(Model& model, const WeightSizes& most) : model_(model), most_(most) {}

  void cut(Graph& graph) {
    std::vector<Node> nodes;
    for (Node& node : graph.nodes) {
      if (const ConstantPointer table =
              node.is("Gather") ? model_.constant(node.inputs[0]) : nullptr;
          table && table->byte_count() > most_.table_bytes) {
        const Strings wanted{"rows"};
        const auto engine = find_engine({model_, node}, DeviceKind::cpu, wanted);
        node.engine = engine && engine->name == wanted[0] ? engine : nullptr;
      }
      if (const std::optional<int> axis = axis_of_columns(node)) {
        add_panels(node, *axis, nodes);
      } else {
        nodes.push_back(std::move(node));
      }
    }
    graph.nodes = std::move(nodes);
  }

 private:
  /// Of the node's weight; empty unless that is to be cut.
  std::optional<int> axis_of_columns(const Node& node) const {
    const ConstantPointer weight = model_.constant(node.input(1));
    if (!weight || weight->byte_count() <= most_.panel_bytes) {
      return std::nullopt;
    }
    const int rank = weight->shape.rank();
    const bool is_conv = node.is("Conv") && rank == 4 && node.attribute<int64_t>("group", 1) == 1;
    if (!is_conv && !(rank == 2 && (node.is("MatMul") || node.is("Gemm")))) {
      return std::nullopt;
    }
    const int axis = is_conv || node.attribute<int64_t>("transB", 0) != 0 ? 0 : 1;
    const ConstantPointer bias = model_.constant(node.input(2));
    const bool has_plain_bias =
        node.input(2) == no_value || (bias && bias->shape == Shape{weight->shape[axis]});
    return has_plain_bias && width_of(*weight, axis) < weight->shape[axis] ? std::optional(axis)
                                                                           : std::nullopt;
  }

  /// In whole tiles of a product's kernel, if there is room for one.
  int64_t width_of(const Constant& weight, int axis) const {
    constexpr int64_t tile = 64;
    constexpr int64_t vector = 16;
    const int64_t columns = weight.shape[axis];
    const auto fitting = static_cast<int64_t>(most_.panel_bytes / (weight.byte_count() / columns));
    const int64_t unit = fitting >= tile ? tile : vector;
    const int64_t panels = ceil_divide(columns, std::max(fitting / unit * unit, unit));
    return round_up(
        ceil_divide(columns, weight.read ? panels : std::min(panels, most_panels_of_a_recipe)),
        unit);
  }

  void add_panels(const Node& node, int axis, std::vector<Node>& nodes) {
    const Constant& weight = *model_.constant(node.inputs[1]);
    const int64_t width = width_of(weight, axis);
    Node join{.name = node.name,
              .op = "Concat",
              .opset = 13,
              .outputs = node.outputs,
              .attributes = {{"axis", int64_t{node.op == "Conv" ? 1 : -1}}},
              .part_of = node.part_of.empty() ? node.op : node.part_of,
              .precision = node.precision};
    for (int64_t first = 0; first < weight.shape[axis]; first += width) {
      const int64_t count = std::min(width, weight.shape[axis] - first);
      Node& part = nodes.emplace_back(node);
      part.inputs[1] = panel(node.inputs[1], axis, first, count);
      if (node.input(2) != no_value) {
        part.inputs[2] = panel(node.inputs[2], 0, first, count);
      }
      part.outputs = {join.inputs.emplace_back(model_.add_value(model_.values[node.outputs[0]]))};
    }
    nodes.push_back(std::move(join));
  }

  /// Nodes that share a weight share its panels.
  ValueId panel(ValueId id, int axis, int64_t first, int64_t count) {
    const auto [found, is_new] = panels_.try_emplace({id, axis, first, count});
    if (is_new) {
      found->second = model_.add_constant(
          fmt::format("{}[{}:{}]", model_.values[id].name, first, first + count),
          panel_of(model_.constant(id), axis, first, count));
    }
    return found->second;
  }

  Model& model_;
  WeightSizes most_;
  std::map<std::tuple<ValueId, int, int64_t, int64_t>, ValueId> panels_;
};

}  // namespace

void cut_weights(Model& model, const WeightSizes& most) {
  WeightCutter cutter(model, most);
  for_each_graph(model.graph, [&](Graph& graph) { cutter.cut(graph); });
}

}  // namespace tare::internal
