#include "core/import/onnx/onnx_functions.h"

#include <algorithm>

#include "core/base/byte_size.h"
#include "core/import/graph_size.h"

namespace tare::internal {
namespace {

/// Calls and nested graphs together.
constexpr int deepest = 100;
constexpr int64_t most_copied_bytes = int64_t{1} << 30U;

void check_depth(int depth) {
  TARE_CHECK_SUPPORTED(depth <= deepest, "functions and graphs may be nested at most {} deep",
                       deepest);
}

int64_t bytes_of(const google::protobuf::MessageLite& message) {
  return static_cast<int64_t>(message.ByteSizeLong());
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

void OnnxFunctions::note_arguments(const Arguments& arguments) {
  for (const tare_onnx::Attribute& argument : arguments) {
    largest_argument_ = std::max(largest_argument_, bytes_of(argument));
  }
}

OnnxFunctions::Extent OnnxFunctions::measure(const Nodes& nodes, int depth) {
  check_depth(depth);
  Extent whole;
  const auto include = [&](const Extent& inner) {
    whole.nodes += inner.nodes;
    whole.names += inner.names;
    whole.references += inner.references;
    whole.copied_bytes += inner.copied_bytes;
    whole.depth = std::max(whole.depth, inner.depth + 1);
  };
  for (const tare_onnx::Node& node : nodes) {
    ++whole.nodes;
    whole.names += 1 + node.output_size();
    if (const tare_onnx::Function* function = called_by(node)) {
      const Extent inner = measure(*function, depth + 1);
      include(inner);
      const std::string& prefix =
          node.name().empty() && !node.output().empty() ? node.output(0) : node.name();
      whole.copied_bytes += inner.names * (std::ssize(prefix) + 1);
      note_arguments(node.attribute());
    }
    for (const tare_onnx::Attribute& attribute : node.attribute()) {
      whole.references += attribute.ref_attr_name().empty() ? 0 : 1;
      if (attribute.has_g()) {
        include(measure(attribute.g().node(), depth + 1));
        whole.names += attribute.g().input_size() + attribute.g().initializer_size();
      }
    }
    TARE_CHECK_SUPPORTED(whole.nodes <= most_nodes,
                         "a model may have at most {} nodes, with its functions inlined",
                         most_nodes);
    TARE_CHECK_SUPPORTED(
        whole.copied_bytes + whole.references * largest_argument_ <= most_copied_bytes,
        "inlining a model's functions may copy at most {} of names and attributes",
        format_bytes(most_copied_bytes));
  }
  check_depth(whole.depth);
  return whole;
}

OnnxFunctions::Extent OnnxFunctions::measure(const tare_onnx::Function& function, int depth) {
  const auto [place, is_new] = extents_.try_emplace(&function);
  std::optional<Extent>& extent = place->second;
  if (is_new) {
    note_arguments(function.attribute_proto());
    extent = measure(function.node(), depth);
    extent->copied_bytes += bytes_of(function);
  }
  if (!extent) {
    fail(ErrorCode::invalid_model, "the function '{}' calls itself", function.name());
  }
  return *extent;
}

}  // namespace tare::internal
