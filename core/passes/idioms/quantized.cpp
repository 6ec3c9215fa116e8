#include "core/passes/idioms/quantized.h"

#include <algorithm>
#include <cmath>

#include "core/base/byte_size.h"
#include "core/graph/integer_inputs.h"
#include "core/passes/idioms/spellings.h"
#include "core/tensor/floats.h"

namespace tare::internal::idioms {

const Node* take_maker(Match& match, ValueId value, std::string_view kind) {
  const Node* maker = match.editor().producer(value, kind);
  const auto whatever = [](const Node& /*node*/) { return true; };
  return maker != nullptr &&
                 match.extend(Pattern::op(maker->op, {}).and_more().where(whatever), value)
             ? maker
             : nullptr;
}

const Node* take_sole_maker(Match& match, ValueId value, std::string_view kind) {
  return match.editor().use_count(value) == 1 ? take_maker(match, value, kind) : nullptr;
}

std::optional<Scaled> with_one_scale(const Match& match, const Node& node) {
  const Model& model = match.model();
  const bool quantizes = node.op == "QuantizeLinear";
  const Scaled scaled{quantizes ? node.outputs[0] : node.inputs[0], node.inputs[1], node.input(2)};
  const DataType type = model.values[scaled.values].type;
  if ((type != DataType::int8 && type != DataType::uint8) ||
      model.values[quantizes ? node.inputs[0] : node.outputs[0]].type != DataType::float32 ||
      model.values[scaled.scale].type != DataType::float32) {
    return std::nullopt;
  }
  const auto scale =
      static_cast<float>(constant_scalar(model, scaled.scale, match.memory()).value_or(0));
  const bool has_one_zero =
      scaled.zero == no_value || constant_scalar(model, scaled.zero, match.memory());
  return scale > 0 && std::isnormal(scale) && has_one_zero ? std::optional(scaled) : std::nullopt;
}

std::optional<Scaled> dequantized(Match& match, ValueId value) {
  const Node* node = take_maker(match, value, "DequantizeLinear");
  return node != nullptr ? with_one_scale(match, *node) : std::nullopt;
}

ValueId new_value(const Match& match, ValueId like, std::string_view role) {
  return match.model().add_value(
      {.name = fmt::format("{}:{}", match.model().values[like].name, role)});
}

namespace {

constexpr std::array pairs_around_products{
    Idiom{"Squeeze", integer_line_conv}, Idiom{"Conv", integer_conv},
    Idiom{"MatMul", integer_matmul}, Idiom{"Gemm", integer_matmul},
    Idiom{"QuantizeLinear", quantized_result}};

/// Scales and zero points, and the weights that a training run has left in floats.
bool prepares_integers(const Model& model, const Node& node) {
  const auto is_small = [&](ValueId id) {
    return id == no_value || model.constant(id)->byte_count() <= 64 * kibibyte;
  };
  return node.op == "QuantizeLinear" ||
         (node.op != "DequantizeLinear" && std::ranges::all_of(node.inputs, is_small));
}

}  // namespace
}  // namespace tare::internal::idioms

namespace tare::internal {

void recognise_quantized(Model& model, const PassOptions& options) {
  bool has_pairs = false;
  bool has_products = false;
  for_each_node(model.graph, [&](const Node& node) {
    has_pairs |= node.op == "DequantizeLinear";
    has_products |= node.op == "tare.IntegerMatMul" || node.op == "tare.IntegerConv";
  });
  if (!has_pairs && !has_products) {
    return;
  }
  fold_constants(model, options.memory, idioms::prepares_integers);
  idioms::recognise(model, std::array{idioms::Idiom{"Mul", idioms::scaled_product}}, options);
  // An accelerator's float kernels are tuned, and its integer ones are not.
  const bool prefers_integers = options.device == DeviceKind::cpu ||
                                std::ranges::count(options.preferred_engines, integer_engine) > 0;
  if (prefers_integers && !is_half(options.precision.type)) {
    idioms::recognise(model, idioms::pairs_around_products, options);
  }
}

}  // namespace tare::internal
