// Offers each node to the engines as it is. One that none takes is widened to float32 or expanded,
// and its parts are offered in turn.
#include "core/passes/legalise.h"

#include <algorithm>

#include "core/op/expander.h"
#include "core/passes/check.h"
#include "core/passes/widen.h"

namespace tare::internal {
namespace {

bool rounds(const Precision& precision) {
  return is_half(precision.type) || precision.follows_the_file;
}

/// For one graph.
class Legaliser {
 public:
  Legaliser(Model& model, const PassOptions& options)
      : model_(model), options_(options), widener_(model) {}

  void legalise(Graph& graph) && {
    legal_.reserve(graph.nodes.size());
    for (Node& node : graph.nodes) {
      take(std::move(node));
    }
    graph.nodes = std::move(legal_);
  }

 private:
  void take(Node node) {
    std::vector<Node> parts;
    try {
      parts = replacement_of(node);
      if (parts.empty()) {
        for (Graph& body : node.bodies) {
          Legaliser(model_, options_).legalise(body);
        }
      }
    } catch (...) {
      rethrow_within(node.label());
    }
    if (parts.empty()) {
      legal_.push_back(std::move(node));
      return;
    }
    const std::vector<DataType> checked = output_types(node);
    for (Node& part : parts) {
      check_node(model_, part);
      pass_on_widening(node, part);
      take(std::move(part));
    }
    // Its readers have been checked against those types.
    TARE_CHECK_SUPPORTED(output_types(node) == checked, "{}: it does not take {}", node.label(),
                         name_of(main_type(model_, node)));
  }

  /// The parts of a widened node count as widened too.
  void pass_on_widening(const Node& whole, const Node& part) {
    const DataType declared =
        whole.has_output(0) ? model_.values[whole.outputs[0]].widened_from : DataType::undefined;
    for (const ValueId id : part.outputs) {
      if (id != no_value && declared != DataType::undefined) {
        model_.values[id].widened_from = declared;
      }
    }
  }

  /// Empty if the node stays.
  std::vector<Node> replacement_of(Node& node) {
    const Schema& schema = schema_of(node);
    if (computes_with_halves(model_, node, schema)) {
      return is_taken_in_16_bits(node, schema) ? std::vector<Node>() : widener_.widen(node);
    }
    if (!rounds(options_.precision) && widener_.passes_on_results(node)) {
      return widener_.widen(node);
    }
    if (schema.expansion != nullptr) {
      return engine_before_fallback(model_, node, options_) ? std::vector<Node>()
                                                            : parts_of(node, schema.expansion);
    }
    if (schema.canonicalisation == nullptr) {
      return {};
    }
    std::vector<Node> parts = parts_of(node, schema.canonicalisation);
    if (const auto engine =
            parts.empty() ? nullptr : engine_before_fallback(model_, node, options_);
        engine && engine->is_external) {
      node.engine = engine;  // For good, since tare's own could mistake the node in this form.
      return {};
    }
    return parts;
  }

  /// Only an engine that lists the type has asked for it. Users' kernels are promised float32.
  bool is_taken_in_16_bits(const Node& node, const Schema& schema) const {
    const DataType main = main_type(model_, node);
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] != no_value && schema.has_main_type(index) &&
          model_.values[node.inputs[index]].type != main) {
        return false;
      }
    }
    const auto lists_type = [&](const auto& engine) {
      return std::ranges::count(engine->types, main) > 0;
    };
    if (std::ranges::none_of(engines_for(node.op, options_.device), lists_type) ||
        has_external_engine(node.op)) {
      return false;
    }
    const auto engine = engine_before_fallback(model_, node, options_);
    return engine && lists_type(engine);
  }

  std::vector<Node> parts_of(const Node& node, Expansion expansion) {
    Expander expander(model_, node);
    expansion(expander);
    return std::move(expander).take_nodes();
  }

  std::vector<DataType> output_types(const Node& node) const {
    std::vector<DataType> types(node.outputs.size());
    std::ranges::transform(node.outputs, types.begin(), [&](ValueId id) {
      return id != no_value ? model_.values[id].type : DataType::undefined;
    });
    return types;
  }

  Model& model_;
  const PassOptions& options_;
  Widener widener_;
  std::vector<Node> legal_;
};

}  // namespace

std::shared_ptr<const Engine> engine_before_fallback(const Model& model, const Node& node,
                                                     const PassOptions& options) {
  const std::vector<std::string>& names = options.preferred_engines;
  const auto engine =
      schema_of(node).allows_kernel() ? find_engine({model, node}, options.device, names) : nullptr;
  const bool is_outranked =
      engine && std::ranges::find(names, plain_engine) < std::ranges::find(names, engine->name);
  return is_outranked || (engine && engine->only_unrounded && rounds(options.precision)) ? nullptr
                                                                                         : engine;
}

void legalise(Model& model, const PassOptions& options) {
  Legaliser(model, options).legalise(model.graph);
}

}  // namespace tare::internal
