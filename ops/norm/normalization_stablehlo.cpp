// Softmax, the normalizations and Dropout in StableHLO.
#include "ops/norm/normalization.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

AxisSet axes_from(int first) { return AxisSet().set() << first; }

Array write_softmax(FormContext& c) {
  AxisSet axes;
  Array x = c[0];
  if (c.node.opset < 13) {
    const AxisSplit rows = softmax_rows(c.node, x.shape);
    x = reshape(x, {rows.outer, rows.length});
    axes.set(1);
  } else {
    axes.set(resolve_axis(c.node.attribute<int64_t>("axis", -1), x.rank()));
  }
  // A NaN reaches its whole row through the sum.
  const Array shifted = x - reduce(Fold::raw_maximum, x, axes);
  const Array powers = apply(Unary::exp, shifted);
  const Array total = reduce(Fold::sum, powers, axes);
  return c.node.op == "Softmax" ? powers / total : shifted - apply(Unary::log, total);
}

Array write_batch_normalization(FormContext& c) {
  const auto by_channel = [&](const Array& list) {
    return c[0].rank() >= 2 ? along_axis(list, 1, c[0].rank()) : list;
  };
  const Array factor = c[1] / apply(Unary::sqrt, c[4] + inference_epsilon(c.node));
  return (c[0] - by_channel(c[3])) * by_channel(factor) + by_channel(c[2]);
}

Array write_layer_normalization(FormContext& c) {
  const LayerNormalizationAttributes attributes(c.node);
  const auto length = static_cast<double>(attributes.row_length(c[0].shape));
  const AxisSet axes = axes_from(resolve_axis(attributes.axis, c[0].rank()));
  const Array mean = reduce(Fold::sum, c[0], axes) / length;
  const Array centred = c[0] - mean;
  const Array variance = reduce(Fold::sum, centred * centred, axes) / length;
  const Array inverse = 1 / apply(Unary::sqrt, variance + attributes.epsilon);
  c.give(1, mean);
  c.give(2, inverse);
  const Array scaled = centred * inverse * c[1];
  return c.has(2) ? scaled + c[2] : scaled;
}

Array write_dropout(FormContext& c) {
  c.give(1, broadcast(c.function.scalar(DataType::boolean, 1), c[0].shape));
  return c[0];
}

std::optional<std::string> unless_inferring(const EngineRequest& request) {
  return request.node.input(2) != no_value ? std::optional("takes no training_mode") : std::nullopt;
}

TARE_STABLEHLO("Softmax", write_softmax).types(Float32Type::values);
TARE_STABLEHLO("LogSoftmax", write_softmax).types(Float32Type::values);
TARE_STABLEHLO("BatchNormalization", write_batch_normalization).types(Float32Type::values);
TARE_STABLEHLO("LayerNormalization", write_layer_normalization).types(Float32Type::values);
TARE_STABLEHLO("Dropout", write_dropout).unless(unless_inferring);

}  // namespace
}  // namespace tare::internal::hlo
