#include "core/import/onnx/onnx_functions.h"

#include <algorithm>

#include "core/import/graph_size.h"

namespace tare::internal {
namespace {

/// Calls and nested graphs together.
constexpr int deepest = 100;

void check_depth(int depth) {
  TARE_CHECK_SUPPORTED(depth <= deepest, "functions and graphs may be nested at most {} deep",
                       deepest);
}

}  // namespace

OnnxFunctions::OnnxFunctions(const tare_onnx::Model& model) {
  for (const tare_onnx::Function& function : model.functions()) {
    const std::tuple key{domain_of(function.domain()), function.name(), function.overload()};
    TARE_CHECK_MODEL(by_name_.emplace(key, &function).second, "the function '{}' is defined twice",
                     function.name());
  }
  measure(model.graph().node(), 0);
}

const tare_onnx::Function* OnnxFunctions::called_by(const tare_onnx::Node& node) const {
  const auto found = by_name_.find({domain_of(node.domain()), node.op_type(), node.overload()});
  return found != by_name_.end() ? found->second : nullptr;
}

OnnxFunctions::Extent OnnxFunctions::measure(const Nodes& nodes, int depth) {
  check_depth(depth);
  Extent whole;
  const auto include = [&](const Extent& inner) {
    whole.nodes += inner.nodes;
    whole.depth = std::max(whole.depth, inner.depth + 1);
  };
  for (const tare_onnx::Node& node : nodes) {
    ++whole.nodes;
    if (const tare_onnx::Function* function = called_by(node)) {
      include(measure(*function, depth + 1));
    }
    for (const tare_onnx::Attribute& attribute : node.attribute()) {
      if (attribute.has_g()) {
        include(measure(attribute.g().node(), depth + 1));
      }
    }
    TARE_CHECK_SUPPORTED(whole.nodes <= most_nodes,
                         "a model may have at most {} nodes, with its functions inlined",
                         most_nodes);
  }
  check_depth(whole.depth);
  return whole;
}

OnnxFunctions::Extent OnnxFunctions::measure(const tare_onnx::Function& function, int depth) {
  const auto [place, is_new] = extents_.try_emplace(&function);
  std::optional<Extent>& extent = place->second;
  if (is_new) {
    extent = measure(function.node(), depth);
  }
  if (!extent) {
    fail(ErrorCode::invalid_model, "the function '{}' calls itself", function.name());
  }
  return *extent;
}

}  // namespace tare::internal
