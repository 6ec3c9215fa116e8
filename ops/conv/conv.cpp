// What Conv and ConvTranspose mean, and the operators that a Conv is merged into.
#include "core/graph/separable_inputs.h"
#include "ops/conv/as_planar.h"
#include "ops/conv/conv_attributes.h"

namespace tare::internal {
namespace {

int64_t group_count(const Node& node, const Shape& weights) {
  const auto groups = node.attribute<int64_t>("group", 1);
  TARE_CHECK_MODEL(groups >= 1 && weights[0] % groups == 0,
                   "the weights {} do not fall into {} groups", weights.to_string(), groups);
  return groups;
}

Shape checked_output(Inputs inputs, const Window& window, int64_t in_channels,
                     int64_t out_channels) {
  const Shape& input = inputs[0].shape();
  TARE_CHECK(input[1] == in_channels, "expected an input with {} channels, but got {}", in_channels,
             input.to_string());
  TARE_CHECK(!inputs.has(2) || inputs[2].shape() == Shape{out_channels},
             "expected a bias of shape [{}], but got {}", out_channels,
             inputs[2].shape().to_string());
  return window.output_shape(input[0], out_channels);
}

Shape conv_shape(const Node& node, Inputs inputs) {
  const Shape& weights = inputs[1].shape();
  const Window window = WindowAttributes(node).over(inputs[0].shape(), weights);
  return checked_output(inputs, window, checked_multiply(weights[1], group_count(node, weights)),
                        weights[0]);
}

Shape conv_transpose_shape(const Node& node, Inputs inputs) {
  const Shape& weights = inputs[1].shape();
  const Window window = WindowAttributes(node).transposed_over(inputs[0].shape(), weights);
  return checked_output(inputs, window, weights[0],
                        checked_multiply(weights[1], group_count(node, weights)));
}

/// Each layer is checked as the Conv that it was.
Shape separable_shape(const Node& node, Inputs inputs) {
  const Node pointwise{.op = "Conv"};
  Shape shape = inputs[0].shape();
  for (const size_t weights :
       {separable_input::expansion, separable_input::filters, separable_input::projection}) {
    if (inputs.has(weights)) {
      const Tensor x = placeholder(DataType::float32, shape);
      const std::array layer{&x, &inputs[weights], inputs.find(weights + 1)};
      shape = conv_shape(weights == separable_input::filters ? node : pointwise, Inputs(layer));
    }
  }
  return shape;
}

constexpr size_t first_part = 2;

Shape conv_of_parts_shape(const Node& /*node*/, Inputs inputs) {
  Shape whole = inputs[first_part].shape();
  for (size_t index = first_part + 1; index < inputs.size(); ++index) {
    const Shape& part = inputs[index].shape();
    TARE_CHECK(whole.rank() == 4 && part == Shape({whole[0], part[1], whole[2], whole[3]}),
               "cannot join the channels of {} and {}", whole.to_string(), part.to_string());
    whole[1] = checked_add(whole[1], part[1]);
  }
  const Tensor x = placeholder(DataType::float32, whole);
  return conv_shape({.op = "Conv"}, Inputs(std::array{&x, &inputs[0], inputs.find(1)}));
}

std::optional<Reach> conv_of_parts_reach(const Node& /*node*/, Inputs inputs,
                                         const Shape& /*output*/, int axis) {
  Reach reach{{Reach::whole, Reach::whole}};
  reach.axes.resize(inputs.size(), axis);
  return axis != 1 ? std::optional(reach) : std::nullopt;
}

std::optional<Reach> conv_reach(const Node& node, Inputs inputs, const Shape& /*output*/,
                                int axis) {
  return WindowAttributes(node).over(inputs[0].shape(), inputs[1].shape()).reach(axis);
}

std::optional<Reach> conv_transpose_reach(const Node& node, Inputs inputs, const Shape& /*output*/,
                                          int axis) {
  if (!node.integers("output_shape").empty() && axis > 0) {
    return std::nullopt;
  }
  Window window = WindowAttributes(node).transposed_over(inputs[0].shape(), inputs[1].shape());
  std::optional<Reach> reach = window.reach(axis);
  if (reach && axis > 0) {
    const WindowAxis& along = window.axis(axis - 2);
    // With a row to spare, so that a band past the last tap still has an input.
    const int64_t rows = ceil_divide(along.extent(), along.stride) + 1;
    reach = {.axes = {axis}, .output_rows = along.stride, .before = rows, .after = rows};
  }
  return reach;
}

SchemaBuilder convolution(std::string op) {
  return with_conv_attributes(SchemaBuilder(std::move(op)))
      .input("X")
      .input("W")
      .input("B", is::optional)
      .canonicalises(expand_as_planar);
}

TARE_SCHEMA = convolution("Conv").shape(conv_shape).reaches(conv_reach);
TARE_SCHEMA = convolution("ConvTranspose")
                  .attributes<Integers>({"output_padding", "output_shape"})
                  .shape(conv_transpose_shape)
                  .reaches(conv_transpose_reach);
// A depthwise Conv with a 1x1 before or after it. Only a pass makes it, for the CPU. An inner layer
// has its fused Activation as three floats, and then the name of a unary operator or none.
TARE_SCHEMA = convolution("tare.SeparableConv")
                  .since(0)
                  .canonicalises(nullptr)
                  .input("expansion", is::optional)
                  .input("expansion_bias", is::optional)
                  .input("projection", is::optional)
                  .input("projection_bias", is::optional)
                  .attributes<Floats>({"expansion_epilogue", "filters_epilogue"})
                  .attributes<std::string>({"expansion_activation", "filters_activation"})
                  .shape(separable_shape)
                  .reaches(conv_reach);
// A 1x1 Conv of the parts, joined along their channels. It too is only for the CPU.
TARE_SCHEMA = SchemaBuilder("tare.ConvOfParts")
                  .since(0)
                  .input("W")
                  .input("B", is::optional)
                  .input("parts", is::repeated)
                  .shape(conv_of_parts_shape)
                  .reaches(conv_of_parts_reach);

}  // namespace
}  // namespace tare::internal
