// Constant folding. Small results are computed now; large ones become recipes, like their inputs.
#include <algorithm>

#include "core/base/byte_size.h"
#include "core/graph/graph_editor.h"
#include "core/passes/evaluator.h"
#include "core/passes/passes.h"
#include "core/tensor/element_types.h"
#include "core/tensor/floats.h"

namespace tare::internal {
namespace {

constexpr uint64_t small_bytes = 64 * kibibyte;
/// A recipe loads its inputs anew each time, so long chains of them could take for ever.
constexpr int deepest_recipe = 4;
/// With more inputs than this, a recipe counts as three, so that none is made of others like it.
constexpr size_t most_inputs_of_a_step = 8;
/// The recipe for each output computes them all.
constexpr size_t most_recipe_outputs = 64;

using Constants = std::vector<ConstantPointer>;

/// Loads the inputs whose flags `wanted` accepts, and gives placeholders for the others.
Evaluator::Tensors load_inputs(const Constants& inputs, const Schema& schema,
                               const TensorFactory& memory, bool (*wanted)(unsigned flags)) {
  Evaluator::Tensors tensors(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const ConstantPointer& input = inputs[index]) {
      tensors[index] = wanted(schema.input_flags(index)) ? input->load(memory)
                                                         : placeholder(input->type, input->shape);
    }
  }
  return tensors;
}

Evaluator::Tensors compute(Evaluator& evaluator, const Constants& inputs,
                           const TensorFactory& memory) {
  const auto is_read = [](unsigned flags) { return (flags & is::shape_only) == 0; };
  return evaluator.run(load_inputs(inputs, evaluator.schema(), memory, is_read), memory);
}

/// What computing the node holds at once, at most.
uint64_t computing_bytes(Evaluator& evaluator, const Constants& inputs,
                         const Evaluator::Tensors& sources, const TensorFactory& memory) {
  uint64_t bytes = evaluator.schema().is_view ? 0 : evaluator.working_bytes(sources, memory);
  for (const ConstantPointer& input : inputs) {
    bytes += input ? input->loading_bytes() : 0;
  }
  return bytes;
}

/// A kernel fails on an index, a divisor or a flag, and never on a float.
bool may_fail_on_data(const Constants& inputs, const Schema& schema) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const bool is_data = (schema.input_flags(index) & (is::shape_only | is::shape_source)) == 0;
    if (inputs[index] && is_data &&
        std::ranges::count(IntegerTypes::With<bool>::values, inputs[index]->type) > 0) {
      return true;
    }
  }
  return false;
}

/// One constant for each output, or none if the node is better left alone.
Constants fold(const Model& model, const Node& node, bool is_nested, const TensorFactory& memory) {
  const auto evaluator = std::make_shared<Evaluator>(model, node);
  Constants inputs;
  uint64_t input_bytes = 0;
  int depth = 0;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const ConstantPointer& input = inputs.emplace_back(model.constant(node.inputs[index]));
    if (input && (evaluator->schema().input_flags(index) & is::shape_only) == 0) {
      input_bytes += input->byte_count();
      depth = std::max(depth, input->depth + 1);
    }
  }
  depth += inputs.size() > most_inputs_of_a_step ? 2 : 0;
  const auto decides_shape = [](unsigned flags) { return (flags & is::shape_source) != 0; };
  const Evaluator::Tensors sources =
      load_inputs(inputs, evaluator->schema(), memory, decides_shape);
  const Evaluator::Tensors outputs = evaluator->describe(sources);
  const uint64_t output_bytes = std::ranges::max(outputs, {}, &Tensor::byte_count).byte_count();

  Constants results;
  if (std::max(input_bytes, output_bytes) <= small_bytes) {
    for (const Tensor& output : compute(*evaluator, inputs, memory)) {
      results.push_back(is_present(output) ? make_constant(output) : nullptr);
    }
  } else if (evaluator->schema().shape_rule && output_bytes <= 4 * input_bytes &&
             depth <= deepest_recipe && outputs.size() <= most_recipe_outputs) {
    // A factor of 4 lets weights that are stored in 8 bits be widened.
    if (is_nested && may_fail_on_data(inputs, evaluator->schema())) {
      // Every recipe is loaded with the model, also one from a branch that is never taken.
      compute(*evaluator, inputs, memory);
    }
    const uint64_t peak = computing_bytes(*evaluator, inputs, sources, memory);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const auto load = [evaluator, inputs, index](const TensorFactory& factory) {
        return compute(*evaluator, inputs, factory)[index];
      };
      results.push_back(std::make_shared<const Constant>(
          Constant{outputs[index].type(), outputs[index].shape(), load, depth,
                   peak - std::min(peak, outputs[index].byte_count())}));
    }
  }
  return results;
}

/// `keep_weights_small` has put it there, so that the filters are floats only while they are used.
bool unpacks_filters(const Node& node) {
  return node.op == "DequantizeLinear" && node.part_of.find("Conv") != std::string::npos;
}

bool may_fold(const Model& model, const Node& node,
              bool (*wanted)(const Model& model, const Node& node)) {
  // A sequence holds the memory of the run that makes it.
  const bool makes_a_sequence =
      node.has_output(0) && model.values[node.outputs[0]].container.is_sequence;
  return node.bodies.empty() && !makes_a_sequence && !node.is_overridden &&
         !schema_of(node).is_random && !unpacks_filters(node) &&
         std::ranges::all_of(node.inputs,
                             [&](ValueId id) { return id == no_value || model.constant(id); }) &&
         (wanted == nullptr || wanted(model, node));
}

/// The 16-bit type that holds the node's result exactly, if it has only been widened from that.
DataType exact_half_type(const Model& model, const Node& node) {
  if (node.op == "Cast" && is_half(model.values[node.inputs[0]].type)) {
    return model.values[node.inputs[0]].type;
  }
  return schema_of(node).is_view ? model.values[node.inputs[0]].widened_from : DataType::undefined;
}

}  // namespace

void fold_constants(Model& model, const TensorFactory& memory,
                    bool (*wanted)(const Model& model, const Node& node)) {
  for_each_graph(model.graph, [&](Graph& graph) {
    GraphEditor editor(graph);
    MonotonicSet<ValueId> folded(0);
    for (Node& node : graph.nodes) {
      Constants results;
      try {
        results = may_fold(model, node, wanted) ? fold(model, node, &graph != &model.graph, memory)
                                                : Constants();
      } catch (const OutOfMemory&) {
        throw;
      } catch (const Error&) {
        continue;  // It may be in a branch that is never taken; if not, the run reports it.
      }
      if (results.empty()) {
        continue;
      }
      for (size_t index = 0; index < results.size(); ++index) {
        if (node.has_output(index)) {
          model.values[node.outputs[index]].constant = results[index];
          model.values[node.outputs[index]].widened_from = exact_half_type(model, node);
          folded.insert(node.outputs[index]);
        }
      }
      // What was folded here has no reader in another graph, and can go after its last one.
      const Node removed = editor.remove(node);
      for (const ValueId id : removed.inputs) {
        if (editor.use_count(id) == 0 && folded.contains(id)) {
          model.values[id].constant = nullptr;
        }
      }
    }
  });
}

}  // namespace tare::internal
