#include "core/passes/tuned_convolutions.h"

#include <algorithm>

#include "core/op/engine.h"

namespace tare::internal {
namespace {

std::optional<Shape> tuned_weights_of(const Model& model, const Node* node) {
  const bool is_tuned = node != nullptr && node->is("Conv") && !is_half(node->precision) &&
                        (node->engine->accepts & fused::chain) != 0;
  const ConstantPointer weights = is_tuned ? model.constant(node->inputs[1]) : nullptr;
  return weights && weights->shape.rank() == 4 && weights->byte_count() > 0
             ? std::optional(weights->shape)
             : std::nullopt;
}

}  // namespace

bool is_depthwise(const Model& model, const Node* node) {
  const std::optional<Shape> weights = tuned_weights_of(model, node);
  return weights && (*weights)[1] == 1 && (*weights)[0] == node->attribute<int64_t>("group", 1);
}

bool is_pointwise(const Model& model, const Node* node) {
  const std::optional<Shape> weights = tuned_weights_of(model, node);
  const auto is_unset_or = [&](std::string_view key, const Integers& values) {
    return node->attribute(key, values) == values;
  };
  return weights && (*weights)[2] * (*weights)[3] == 1 &&
         node->attribute<int64_t>("group", 1) == 1 && is_unset_or("strides", {1, 1}) &&
         is_unset_or("pads", {0, 0, 0, 0}) && is_unset_or("dilations", {1, 1}) &&
         is_unset_or("kernel_shape", {1, 1});
}

}  // namespace tare::internal
