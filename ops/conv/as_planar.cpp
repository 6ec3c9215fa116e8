#include "ops/conv/as_planar.h"

#include "core/op/expander.h"
#include "ops/conv/planar_conv.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

/// The node's attributes, with `change` made to each list that has an entry for each axis, and to
/// both halves of the pads. Empty if a list has the wrong length, which the kernel then reports.
std::optional<Attributes> for_two_axes(const Node& node, size_t axes,
                                       Integers (*change)(Integers list, int64_t neutral)) {
  Attributes attributes = node.attributes;
  for (auto& [key, value] : attributes) {
    auto* list = std::get_if<Integers>(&value);
    if (list == nullptr) {
      continue;
    }
    if (list->size() != (key == "pads" ? 2 * axes : axes)) {
      return std::nullopt;
    }
    const auto middle = list->begin() + static_cast<int64_t>(axes);
    Integers changed =
        change({list->begin(), middle}, key == "pads" || key == "output_padding" ? 0 : 1);
    if (key == "pads") {
      std::ranges::copy(change({middle, list->end()}, 0), std::back_inserter(changed));
    }
    *list = changed;
  }
  return attributes;
}

/// A line is an image of one row.
void expand_line(Expander& e) {
  const auto attributes = for_two_axes(e.node(), 1, [](Integers list, int64_t neutral) {
    list.insert(list.begin(), neutral);
    return list;
  });
  if (attributes) {
    const ValueId row_axis = e.integers({2});
    const ValueId images = e.add("tare.LineAsImage", {e.input(0)});
    const ValueId weights = e.add("tare.LineAsImage", {e.input(1)});
    e.give(0, e.add("Squeeze",
                    {e.add(e.node().op, {images, weights, e.input(2)}, *attributes), row_axis}));
  }
}

void expand_volume(Expander& e) {
  const auto attributes = for_two_axes(e.node(), 3, [](Integers list, int64_t /*neutral*/) {
    list.erase(list.begin());
    return list;
  });
  if (attributes) {
    const Attributes window =
        e.node().only({"auto_pad", "dilations", "kernel_shape", "pads", "strides"});
    const ValueId images = e.add("tare.StackSlices", {e.input(0), e.input(1)}, window);
    const ValueId weights = e.add("tare.SlicesAsChannels", {e.input(1)});
    const ValueId slices = e.add("Conv", {images, weights, e.input(2)}, *attributes);
    const ValueId volumes = e.add("tare.SlicesAsVolumes", {slices, e.input(0), e.input(1)}, window);
    e.give(0, e.add("Transpose", {volumes}, {{"perm", Integers{0, 2, 1, 3, 4}}}));
  }
}

const Shape& of_rank(const Tensor& tensor, int rank) {
  TARE_CHECK(tensor.shape().rank() == rank, "expected an input with {} axes, but got {}", rank,
             tensor.shape().to_string());
  return tensor.shape();
}

Shape line_as_image(const Node& /*node*/, Inputs inputs) {
  const Shape& x = of_rank(inputs[0], 3);
  return {x[0], x[1], 1, x[2]};
}

Shape slices_as_channels(const Node& /*node*/, Inputs inputs) {
  const Shape& x = of_rank(inputs[0], 5);
  return {x[0], checked_multiply(x[1], x[2]), x[3], x[4]};
}

Shape stacked_slices(const Node& node, Inputs inputs) {
  const Shape& x = of_rank(inputs[0], 5);
  const WindowAxis depth = WindowAttributes(node).over(x, inputs[1].shape()).depth;
  return {checked_multiply(x[0], depth.output), checked_multiply(x[1], depth.kernel), x[3], x[4]};
}

Shape slices_as_volumes(const Node& node, Inputs inputs) {
  const Shape& slices = inputs[0].shape();
  const Window window = WindowAttributes(node).over(inputs[1].shape(), inputs[2].shape());
  return {inputs[1].shape()[0], window.depth.output, slices[1], slices[2], slices[3]};
}

SchemaBuilder windowed(SchemaBuilder schema) {
  return schema.input("weights", only_for_its_shape)
      .attributes<std::string>({"auto_pad"})
      .attributes<Integers>({"dilations", "kernel_shape", "pads", "strides"});
}

TARE_SCHEMA = helper_view("tare.LineAsImage", line_as_image);
TARE_SCHEMA = helper_view("tare.SlicesAsChannels", slices_as_channels);
TARE_SCHEMA = windowed(
    helper_view("tare.SlicesAsVolumes", slices_as_volumes).input("volumes", only_for_its_shape));
TARE_SCHEMA = windowed(SchemaBuilder("tare.StackSlices").input("volumes").shape(stacked_slices));
TARE_ENGINE =
    EngineBuilder("tare.StackSlices", DeviceKind::cpu, create_kernel<StackSlicesKernel<OnCpu>>)
        .types(Float32Type::values);

}  // namespace

void expand_as_planar(Expander& e) {
  const int64_t axes =
      e.constant(1) ? e.constant(1)->shape.rank() - 2 : axes_by_attributes(e.node());
  if (e.type_of_input(0) != DataType::float32) {
    return;
  }
  if (axes == 1) {
    expand_line(e);
  } else if (axes == 3 && e.node().op == "Conv") {
    expand_volume(e);
  }
}

}  // namespace tare::internal
