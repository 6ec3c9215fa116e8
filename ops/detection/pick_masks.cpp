// What tare.PickMasks means, and its kernel for the CPU.
#include "ops/detection/pick_masks.h"

#include "core/tensor/axes.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

Shape picked_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& masks = inputs[0].shape();
  TARE_CHECK(masks.rank() == 4, "expected masks of shape [N, C, H, W], but got {}",
             masks.to_string());
  return concatenate(broadcast_shapes(inputs[1].shape(), {masks[0]}), {masks[2], masks[3]});
}

std::optional<Reach> picked_reach(const Node& /*node*/, Inputs inputs, const Shape& output,
                                  int axis) {
  const bool has_a_label_each = inputs[1].shape() == Shape{inputs[0].shape()[0]};
  return axis == 0 && output.rank() == 3 && has_a_label_each ? std::optional(Reach{{0, 0}})
                                                             : std::nullopt;
}

TARE_SCHEMA = SchemaBuilder("tare.PickMasks")
                  .input("masks")
                  .input("labels", is::index)
                  .shape(picked_shape)
                  .reaches(picked_reach);

TARE_ENGINE = EngineBuilder("tare.PickMasks", DeviceKind::cpu, create_kernel<PickMasks<OnCpu>>)
                  .named("strided", 10)
                  .types(Float32Type::values)
                  .layouts(Reads::any, Writes::row_major);

}  // namespace
}  // namespace tare::internal
