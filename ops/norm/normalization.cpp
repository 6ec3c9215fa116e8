// What Softmax and the normalizations mean.
#include "ops/norm/normalization.h"

#include <algorithm>
#include <utility>

#include "core/graph/normalization_attributes.h"
#include "core/op/schema.h"
#include "ops/norm/training.h"

namespace tare::internal {

namespace {

/// Whether a Softmax takes in the axes after its own too.
bool flattens(const Node& node) { return node.opset < 13; }

int softmax_axis(const Node& node, const Shape& input) {
  return resolve_axis(node.attribute<int64_t>("axis", flattens(node) ? 1 : -1), input.rank());
}

}  // namespace

AxisSplit softmax_rows(const Node& node, const Shape& input) {
  AxisSplit rows(input, softmax_axis(node, input));
  if (flattens(node)) {
    rows.length *= std::exchange(rows.inner, 1);
  }
  return rows;
}

float inference_epsilon(const Node& node) {
  TARE_CHECK_SUPPORTED(node.flag("spatial", true), "spatial is 0; expected 1");
  return node.attribute("epsilon", 1e-5F);
}

void expect_float32_stash(const Node& node) {
  TARE_CHECK_SUPPORTED(node.attribute<int64_t>("stash_type", 1) == 1,
                       "stash_type is {}; expected 1, for float32", node.required("stash_type"));
}

Shape in_groups(const Node& node, const Shape& input) {
  const bool may_cut_channels = node.op == "tare.NormalizeGroups";
  TARE_CHECK(input.rank() >= (may_cut_channels ? 1 : 2),
             "expected an input of shape [N, C, ...], but got {}", input.to_string());
  const int64_t item_size = count_between(input, 1, input.rank());
  const auto groups = node.attribute<int64_t>("num_groups", std::max<int64_t>(input[1], 1));
  TARE_CHECK(groups >= 1 && (may_cut_channels ? item_size : input[1]) % groups == 0,
             "the channels of {} do not fall into {} groups", input.to_string(), groups);
  return {input[0], groups, item_size / groups};
}

bool scales_groups(const Node& node) {
  return node.op == "tare.NormalizeGroups" || (node.op == "GroupNormalization" && node.opset < 21);
}

LayerNormalizationAttributes::LayerNormalizationAttributes(const Node& node)
    : axis(node.attribute<int64_t>("axis", -1)), epsilon(node.attribute("epsilon", 1e-5F)) {
  expect_float32_stash(node);
}

int64_t LayerNormalizationAttributes::row_length(const Shape& input) const {
  const int64_t length = count_between(input, resolve_axis(axis, input.rank()), input.rank());
  TARE_CHECK(length > 0, "the rows of {} are empty", input.to_string());
  return length;
}

namespace {

Shape softmax_shape(const Node& node, Inputs inputs) {
  softmax_rows(node, inputs[0].shape());
  return inputs[0].shape();
}

void batch_normalization_shapes(const Node& /*node*/, Inputs inputs, std::span<Shape> outputs) {
  const Shape& input = inputs[0].shape();
  const Shape channels{input.rank() >= 2 ? input[1] : 1};
  for (size_t index = 1; index < inputs.size(); ++index) {
    TARE_CHECK(inputs[index].shape() == channels,
               "expected statistics of shape {} for the input {}, but got {}", channels.to_string(),
               input.to_string(), inputs[index].shape().to_string());
  }
  std::ranges::fill(outputs, channels);
  outputs[0] = input;
}

void layer_normalization_shapes(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  const Shape& input = inputs[0].shape();
  Shape result = input;
  for (size_t index = 1; index < inputs.size(); ++index) {
    result = inputs.has(index) ? broadcast_shapes(result, inputs[index].shape()) : result;
    TARE_CHECK(result == input || node.flag(normalization_attribute::may_widen),
               "a scale or bias of shape {} does not fit the input {}",
               inputs[index].shape().to_string(), input.to_string());
  }
  Shape statistics = input;
  for (int axis = resolve_axis(node.attribute<int64_t>("axis", -1), input.rank());
       axis < input.rank(); ++axis) {
    statistics[axis] = 1;
  }
  std::ranges::fill(outputs, statistics);
  outputs[0] = result;
}

std::optional<Reach> softmax_reach(const Node& node, Inputs /*inputs*/, const Shape& output,
                                   int axis) {
  const int own = softmax_axis(node, output);
  const bool is_apart = axis < own || (axis > own && !flattens(node));
  return is_apart ? std::optional(Reach{{axis}}) : std::nullopt;
}

std::optional<Reach> batch_normalization_reach(const Node& node, Inputs /*inputs*/,
                                               const Shape& /*output*/, int axis) {
  return axis != 1 && !node.flag("training_mode") ? std::optional(Reach{{axis}}) : std::nullopt;
}

std::optional<Reach> layer_normalization_reach(const Node& node, Inputs inputs, const Shape& output,
                                               int axis) {
  const bool is_apart = inputs[0].shape() == output &&
                        axis < resolve_axis(node.attribute<int64_t>("axis", -1), output.rank());
  return is_apart ? reach_elementwise(node, inputs, output, axis) : std::nullopt;
}

TARE_OP(Softmax)
    .input("input")
    .attributes<int64_t>({"axis"})
    .shape(softmax_shape)
    .reaches(softmax_reach);
TARE_OP(LogSoftmax)
    .input("input")
    .attributes<int64_t>({"axis"})
    .shape(softmax_shape)
    .reaches(softmax_reach);

SchemaBuilder batch_normalization() {
  return SchemaBuilder("BatchNormalization")
      .input("X")
      .input("scale")
      .input("B")
      .input("mean")
      .input("var")
      .attributes<float>({"epsilon", "momentum"})
      .attributes<int64_t>({"spatial", "training_mode"})
      .shapes(batch_normalization_shapes)
      .reaches(batch_normalization_reach)
      .canonicalises(use_batch_statistics);
}

// Before opset 14, training shows only in further outputs, which are refused.
TARE_SCHEMA = batch_normalization().since(7);
TARE_SCHEMA = batch_normalization().since(14).outputs(std::vector(3, DataType::undefined));

// ONNX has it from opset 17, but ONNX Runtime's optimiser writes it into files of any.
TARE_OP(LayerNormalization)
    .input("X")
    .input("Scale")
    .input("B", is::optional)
    .outputs({DataType::undefined, DataType::float32, DataType::float32})
    .attributes<float>({"epsilon"})
    .attributes<int64_t>({"axis", "stash_type"})
    .shapes(layer_normalization_shapes)
    .reaches(layer_normalization_reach);

}  // namespace
}  // namespace tare::internal
