// Makes large weights fit a small budget: a table is read by rows, and a matrix or a bank of
// filters is cut into panels, each of which makes some of the result's columns or channels.
#include <map>

#include "core/graph/integer_inputs.h"
#include "core/graph/small_weights.h"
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

bool convolves(const Node& node) { return node.is("Conv") || node.is("tare.IntegerConv"); }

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
      const ConstantPointer weight = model_.constant(node.input(1));
      const bool is_large = weight && weight->byte_count() > most_.panel_bytes;
      if (const std::optional<Columns> columns = is_large ? columns_of(node) : std::nullopt;
          columns && width_of(*weight, columns->count) < columns->count) {
        add_panels(node, *columns, nodes);
      } else {
        nodes.push_back(std::move(node));
      }
    }
    graph.nodes = std::move(nodes);
  }

 private:
  /// Where the result's columns lie in one of a node's constants.
  struct Cut {
    size_t input;
    int axis;
    /// So many positions on that axis hold so many columns.
    int64_t positions = 1;
    int64_t columns = 1;
  };

  struct Columns {
    int64_t count;
    std::vector<Cut> cuts;
  };

  /// Empty if the node cannot be cut.
  std::optional<Columns> columns_of(const Node& node) const {
    const Shape& weight = model_.constant(node.inputs[1])->shape;
    const int rank = weight.rank();
    const bool is_conv = convolves(node) && rank == 4 && node.attribute<int64_t>("group", 1) == 1;
    const int axis = is_conv || node.attribute<int64_t>("transB", 0) != 0 ? 0 : 1;
    if (node.is(small_weights::product)) {
      return columns_of_small_weights(node, axis);
    }
    const bool multiplies = node.is("MatMul") || node.is("Gemm") || node.is("tare.IntegerMatMul");
    if (!is_conv && !(rank == 2 && multiplies)) {
      return std::nullopt;
    }
    Columns columns{weight[axis], {{1, axis}}};
    // Of these, the float operators have only the bias.
    for (const size_t input :
         {integer_input::bias, integer_input::w_zero, integer_input::w_scale}) {
      const ConstantPointer values = model_.constant(node.input(input));
      if (values && values->shape == Shape{columns.count}) {
        columns.cuts.push_back({input, 0});
      } else if (node.input(input) != no_value && (!values || values->shape.element_count() != 1)) {
        return std::nullopt;
      }
    }
    return columns;
  }

  std::optional<Columns> columns_of_small_weights(const Node& node, int axis) const {
    const int64_t sharing = axis == 0 ? 1 : std::max<int64_t>(8 / node.required("bits"), 1);
    Columns columns{node.required("columns"), {{1, axis, 1, sharing}}};
    for (size_t input = 2; input < node.inputs.size(); ++input) {
      const ConstantPointer values = model_.constant(node.inputs[input]);
      if (node.inputs[input] == no_value || (values && values->shape.element_count() == 1)) {
        continue;
      }
      const int own_axis = values && values->shape.rank() == 2 ? axis : 0;
      if (!values || values->shape[own_axis] % columns.count != 0) {
        return std::nullopt;
      }
      columns.cuts.push_back({input, own_axis, values->shape[own_axis] / columns.count});
    }
    return columns;
  }

  /// In whole tiles of a product's kernel, if there is room for one.
  int64_t width_of(const Constant& weight, int64_t columns) const {
    constexpr int64_t tile = 64;
    constexpr int64_t vector = 16;
    const auto fitting =
        static_cast<int64_t>(most_.panel_bytes / ceil_divide(weight.byte_count(), columns));
    const int64_t unit = fitting >= tile ? tile : vector;
    const int64_t panels = ceil_divide(columns, std::max(fitting / unit * unit, unit));
    return round_up(
        ceil_divide(columns, weight.read ? panels : std::min(panels, most_panels_of_a_recipe)),
        unit);
  }

  void add_panels(const Node& node, const Columns& columns, std::vector<Node>& nodes) {
    const int64_t width = width_of(*model_.constant(node.inputs[1]), columns.count);
    Node join{.name = node.name,
              .op = "Concat",
              .opset = 13,
              .outputs = node.outputs,
              .attributes = {{"axis", int64_t{convolves(node) ? 1 : -1}}},
              .part_of = node.part_of.empty() ? node.op : node.part_of,
              .precision = node.precision};
    for (int64_t first = 0; first < columns.count; first += width) {
      const int64_t count = std::min(width, columns.count - first);
      Node& part = nodes.emplace_back(node);
      for (const Cut& cut : columns.cuts) {
        part.inputs[cut.input] =
            panel(node.inputs[cut.input], cut.axis, first * cut.positions / cut.columns,
                  ceil_divide(count * cut.positions, cut.columns));
      }
      if (node.op == small_weights::product) {
        part.attributes["columns"] = count;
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
