// Lets products, convolutions and Gathers read weights as the file stores them. The nodes that
// unpack those would otherwise be folded into constants of float32.

#include "core/graph/small_weights.h"
#include "core/op/engine.h"
#include "core/op/expander.h"
#include "core/passes/check.h"
#include "core/passes/passes.h"
#include "core/passes/small_weights/stored_weights.h"
#include "core/tensor/floats.h"

namespace tare::internal {
namespace {

/// `bytes` are the array's own, or some rows of them. The result has a byte for each integer.
ValueId unpacked(Expander& e, ValueId bytes, const StoredArray& array) {
  if (array.bits == 8 && !array.centres) {
    return bytes;
  }
  return e.add(small_weights::unpack, {bytes},
               {{"bits", array.bits},
                {"length", array.shape[array.shape.rank() - 1]},
                {"centres", int64_t{array.centres}}});
}

/// Whether each column has scales of its own, for blocks of rows that the kernels take.
bool suits_a_product(const StoredWeights& weights, int depth_axis) {
  if (weights.values.shape.rank() != 2 || weights.values.centres) {
    return false;
  }
  if (weights.block == 0) {
    return weights.axis != depth_axis;
  }
  return weights.axis == depth_axis && (weights.block % small_weights::block_unit == 0 ||
                                        weights.block >= weights.values.shape[depth_axis]);
}

class SmallWeightKeeper {
 public:
  SmallWeightKeeper(Model& model, const Precision& precision)
      : model_(model), precision_(precision), finder_(model) {}

  void rewrite(Graph& graph) {
    std::vector<Node> nodes;
    nodes.reserve(graph.nodes.size());
    for (Node& node : graph.nodes) {
      finder_.note(node);
      Expander e(model_, node);
      if (node.is("Conv") || node.is("ConvTranspose")) {
        dequantize_in_each_run(e);
      } else if (node.is("MatMul") || node.is("Gemm")) {
        multiply_as_stored(e);
      } else if (node.is("Gather")) {
        gather_as_stored(e);
      } else if (node.is(small_weights::product)) {
        read_parameters_as_stored(node);
      }
      std::vector<Node> parts = std::move(e).take_nodes();
      if (parts.empty()) {
        nodes.push_back(std::move(node));
      }
      for (Node& part : parts) {
        check_node(model_, part);
        nodes.push_back(std::move(part));
      }
    }
    graph.nodes = std::move(nodes);
  }

 private:
  /// If so, `assign_precision` will store its 16-bit weights as they are.
  bool is_rounded(const Node& node) const {
    return is_half(precision_.type) ||
           (precision_.follows_the_file && is_half(model_.values[node.outputs[0]].widened_from));
  }

  std::optional<StoredWeights> weights_of(const Node& node, size_t input) {
    const std::optional<StoredWeights> weights = finder_.find(node.inputs[input]);
    return weights && (weights->scales || !is_rounded(node)) ? weights : std::nullopt;
  }

  /// A MatMul, or a Gemm that at most adds a constant row to one.
  bool is_plain_product(const Node& node, int64_t columns) const {
    if (node.attribute("alpha", 1.0F) != 1 || node.attribute<int64_t>("transA", 0) != 0) {
      return false;
    }
    const std::optional<StoredArray> bias = finder_.floats_behind(node.input(2));
    return node.input(2) == no_value ||
           (bias && node.attribute("beta", 1.0F) == 1 &&
            (bias->shape == Shape{columns} || bias->shape == Shape{1, columns}));
  }

  void multiply_as_stored(Expander& e) {
    const Node& node = e.node();
    const std::optional<StoredWeights> weights = weights_of(node, 1);
    if (!weights) {
      return;
    }
    const bool transposed = weights->transposed != (node.attribute<int64_t>("transB", 0) != 0);
    const int depth_axis = transposed ? 1 : 0;
    const int64_t depth = weights->values.shape[depth_axis];
    const int64_t columns = weights->values.shape[1 - depth_axis];
    if (!suits_a_product(*weights, depth_axis) || !is_plain_product(node, columns)) {
      return;
    }
    Attributes attributes{{"depth", depth},
                          {"columns", columns},
                          {"bits", weights->values.bits},
                          {"transB", int64_t{transposed}},
                          {"takes_a_matrix", int64_t{node.op == "Gemm"}}};
    if (weights->block > 0 && weights->block < depth) {
      attributes["block_size"] = weights->block;
    }
    const ValueId product =
        e.add(small_weights::product,
              {e.input(0), weights->values.id, weights->scales ? weights->scales->id : no_value,
               weights->zeros ? unpacked(e, weights->zeros->id, *weights->zeros) : no_value},
              std::move(attributes));
    e.give(0, e.has(2) ? e.add("Add", {product, e.input(2)}) : product);
  }

  /// Large filters get a DequantizeLinear of their own just before their node, which is not folded.
  void dequantize_in_each_run(Expander& e) {
    const Node& node = e.node();
    const std::optional<StoredWeights> filters = finder_.find(node.inputs[1]);
    if (!filters || !filters->scales || filters->values.bits != 8 || filters->values.centres ||
        filters->values.shape.rank() != 4 || node.attribute<int64_t>("group", 1) != 1 ||
        filters->values.shape.element_count() < small_weights::least_small_filters) {
      return;
    }
    const ValueId floats =
        e.add("DequantizeLinear",
              {filters->values.id, e.cast(filters->scales->id, DataType::float32),
               filters->zeros ? filters->zeros->id : no_value},
              {{"axis", int64_t{filters->axis.value_or(0)}}, {"block_size", filters->block}});
    Node& rewired = e.add_node(node.op, {e.input(0), floats, e.input(2)}, node.attributes, 0);
    rewired.attributes.try_emplace("kernel_shape",
                                   Integers{filters->values.shape[2], filters->values.shape[3]});
    rewired.outputs = node.outputs;
  }

  void read_parameters_as_stored(Node& product) const {
    for (ValueId& input : std::span(product.inputs).subspan(2)) {
      input = finder_.floats_behind(input).value_or(StoredArray{input}).id;
    }
  }

  /// Gathers rows of what is stored, and unpacks only those.
  void gather_as_stored(Expander& e) {
    const std::optional<StoredWeights> table = weights_of(e.node(), 0);
    if (!table || table->transposed) {
      return;
    }
    const Shape& shape = table->values.shape;
    const auto axis = e.node().attribute<int64_t>("axis", 0);
    const bool is_by_rows = table->axis == 0;
    if ((axis != 0 && axis != -shape.rank()) ||
        (is_by_rows && (table->block > 0 || shape.rank() > 2))) {
      return;
    }
    const auto rows_of = [&](ValueId id) { return e.add("Gather", {id, e.input(1)}); };
    if (!table->scales) {
      e.give(0, e.cast(rows_of(table->values.id), DataType::float32));
      return;
    }
    // A scale for each row is one for a block that is the whole row.
    const auto for_those_rows = [&](ValueId id) {
      if (is_by_rows) {
        return e.add("Unsqueeze", {rows_of(id), e.integers({-1})});
      }
      return table->block > 0 ? rows_of(id) : id;
    };
    const ValueId steps = unpacked(e, rows_of(table->values.id), table->values);
    ValueId scales = for_those_rows(table->scales->id);
    scales = table->scales->bits == 16 ? e.cast(scales, DataType::float32) : scales;
    ValueId zeros = no_value;
    if (const std::optional<StoredArray>& stored = table->zeros) {
      zeros = is_by_rows ? for_those_rows(unpacked(e, stored->id, *stored))
                         : unpacked(e, for_those_rows(stored->id), *stored);
    }
    e.give(0, e.add("DequantizeLinear", {steps, scales, zeros},
                    {{"axis", is_by_rows ? -1 : table->axis.value_or(0) - shape.rank()},
                     {"block_size", is_by_rows ? shape[1] : table->block}}));
  }

  Model& model_;
  const Precision& precision_;
  StoredWeightFinder finder_;
};

}  // namespace

void keep_weights_small(Model& model, const PassOptions& options) {
  if (engines_for(small_weights::product, options.device).empty()) {
    return;  // The host would have to unpack them for the device, in every run.
  }
  SmallWeightKeeper keeper(model, options.precision);
  for_each_graph(model.graph, [&](Graph& graph) { keeper.rewrite(graph); });
  remove_dead_code(model);
}

}  // namespace tare::internal
