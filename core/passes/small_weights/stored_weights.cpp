#include "core/passes/small_weights/stored_weights.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/graph/small_weights.h"
#include "core/passes/small_weights/packed_bits.h"
#include "core/tensor/floats.h"
#include "core/tensor/small_types.h"

namespace tare::internal {
namespace {

/// What a DequantizeLinear of integers under 8 bits has become.
constexpr std::string_view dequantize_small = "tare.Decode";

bool swaps_two_axes(const Node& transpose) {
  const Integers swap{1, 0};
  return transpose.attribute("perm", swap) == swap;
}

/// Sets the axis and the block. False if the node will report that its shapes are wrong.
bool read_scaling(const Node& node, StoredWeights& weights) {
  const Shape& shape = weights.values.shape;
  const Shape& scales = weights.scales->shape;
  if (scales.element_count() == 1) {
    return !weights.zeros || weights.zeros->shape.element_count() == 1;
  }
  const auto axis = node.attribute<int64_t>("axis", 1);
  weights.block = node.attribute<int64_t>("block_size", 0);
  if (axis < -shape.rank() || axis >= shape.rank() || weights.block < 0) {
    return false;
  }
  weights.axis = static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
  Shape expected{shape[*weights.axis]};
  if (weights.block > 0) {
    expected = shape;
    expected[*weights.axis] = ceil_divide(shape[*weights.axis], weights.block);
  }
  return scales == expected && (!weights.zeros || weights.zeros->shape == expected);
}

}  // namespace

void StoredWeightFinder::note(const Node& node) {
  const bool unpacks = node.is("Cast") || node.is("DequantizeLinear") ||
                       node.is(dequantize_small) || node.is(small_weights::unpack) ||
                       node.is("Transpose");
  if (unpacks && (model_.constant(node.inputs[0]) || makers_.contains(node.inputs[0]))) {
    makers_.emplace(node.outputs[0], node);
  }
}

const Node* StoredWeightFinder::maker(ValueId id, std::string_view op) const {
  const auto found = makers_.find(id);
  return found != makers_.end() && found->second.op == op ? &found->second : nullptr;
}

std::optional<StoredWeights> StoredWeightFinder::find(ValueId id) {
  if (model_.values[id].type != DataType::float32) {
    return std::nullopt;
  }
  // A Transpose may come before a Cast, where the file is in 16 bits, or after the unpacking.
  const Node* cast = maker(id, "Cast");
  if (cast != nullptr && is_half(model_.values[cast->inputs[0]].type)) {
    id = cast->inputs[0];
  }
  const Node* transpose = maker(id, "Transpose");
  id = transpose != nullptr ? transpose->inputs[0] : id;

  std::optional<StoredWeights> weights;
  if (const std::optional<StoredArray> floats = floats_behind(id)) {
    weights = floats->bits == 16 ? std::optional(StoredWeights{*floats}) : std::nullopt;
  } else if (const Node* node = maker(id, "DequantizeLinear")) {
    weights = dequantized_by(*node);
  } else if (const Node* small = maker(id, dequantize_small)) {
    weights = dequantized_by(*small);
  }
  if (!weights || weights->values.shape.rank() < 2 || weights->values.shape.element_count() == 0) {
    return std::nullopt;
  }
  weights->transposed = transpose != nullptr;
  const bool is_matrix = weights->values.shape.rank() == 2;
  return transpose == nullptr || (is_matrix && swaps_two_axes(*transpose)) ? weights : std::nullopt;
}

std::optional<StoredArray> StoredWeightFinder::floats_behind(ValueId id) const {
  if (const Node* cast = maker(id, "Cast"); cast != nullptr &&
                                            model_.values[id].type == DataType::float32 &&
                                            is_half(model_.values[cast->inputs[0]].type)) {
    id = cast->inputs[0];
  }
  const ConstantPointer constant = model_.constant(id);
  if (!constant || !(is_half(constant->type) || constant->type == DataType::float32)) {
    return std::nullopt;
  }
  return StoredArray{id, constant->shape, is_half(constant->type) ? 16 : 32};
}

std::optional<StoredArray> StoredWeightFinder::integers_behind(ValueId id) {
  const Node* unpack = maker(id, small_weights::unpack);
  id = unpack != nullptr ? unpack->inputs[0] : id;
  const ConstantPointer constant = model_.constant(id);
  if (!constant) {
    return std::nullopt;
  }
  StoredArray array{id, constant->shape, 8};
  const int last = array.shape.rank() - 1;
  if (unpack != nullptr) {
    array.bits = static_cast<int>(unpack->required("bits"));
    array.centres = unpack->flag("centres");
    const int64_t length = unpack->required("length");
    return last >= 0 &&
                   std::exchange(array.shape[last], length) == ceil_divide(length, 8 / array.bits)
               ? std::optional(array)
               : std::nullopt;
  }
  if (constant->type == DataType::int8 || constant->type == DataType::uint8) {
    return array;
  }
  if (!SmallType(constant->type).is_integer() || array.shape.element_count() == 0) {
    return std::nullopt;
  }
  const auto [packed, is_new] = packed_.try_emplace(id);
  if (is_new) {
    packed->second = model_.add_constant(model_.values[id].name, with_packed_bits(constant));
  }
  return StoredArray{packed->second, last >= 0 ? array.shape : Shape{1},
                     SmallType(constant->type).bits()};
}

std::optional<StoredWeights> StoredWeightFinder::dequantized_by(const Node& node) {
  const std::optional<StoredArray> values = integers_behind(node.inputs[0]);
  StoredWeights weights{.values = values.value_or(StoredArray()),
                        .scales = floats_behind(node.input(1)),
                        .zeros = integers_behind(node.input(2))};
  const bool is_found = values && weights.scales && (weights.zeros || node.input(2) == no_value);
  return is_found && read_scaling(node, weights) ? std::optional(weights) : std::nullopt;
}

}  // namespace tare::internal
