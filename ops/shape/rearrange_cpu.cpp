// Transpose, Slice, Expand, Tile, Pad and changes of layout on the CPU.
#include <algorithm>

#include "ops/cpu/on_cpu.h"
#include "ops/shape/remap_kernels.h"

namespace tare::internal {
namespace {

class PadCpu final : public Kernel {
 public:
  explicit PadCpu(const Node& node) : mode_(pad_mode(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Padding padding(mode_, shapes.inputs());
    if (mode_ != PadMode::constant) {
      return bind_remap<OnCpu>(shapes, padding);
    }
    return {[copy = StridedCopy(kept_part(padding, shapes.input(0), shapes.output(0))),
             constant = pad_constant_input(shapes.inputs())](KernelContext& context) {
      fill_tensor(constant ? &context.input(*constant) : nullptr, context.output(0),
                  context.threads());
      copy(context.input(0), context.output(0), context.threads());
    }};
  }

 private:
  static BlockMove kept_part(const Padding& padding, const Tensor& input, const Tensor& output) {
    const int rank = input.shape().rank();
    BlockMove move{input.type(), Shape(std::span(padding.kept).first(rank)), Region::whole(input),
                   Region::whole(output)};
    // With nothing kept, the amounts need not lie within either tensor.
    for (int axis = 0; axis < rank && move.shape.element_count() > 0; ++axis) {
      move.from.offset += padding.first[axis] * move.from.strides[axis];
      move.to.offset += std::max<int64_t>(padding.before[axis], 0) * move.to.strides[axis];
    }
    return move;
  }

  PadMode mode_;
};

/// It also serves a view whose input or output is channels-last.
class ReorderCpu final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    const Tensor& input = shapes.input(0);
    const Tensor& output = shapes.output(0);
    if (input.shape() == output.shape()) {
      return bind_copy<OnCpu>(BlockMove::whole(input, output));
    }
    const BlockMove to_rows = BlockMove::whole(input, placeholder(input.type(), input.shape()));
    const BlockMove from_rows = BlockMove::whole(placeholder(input.type(), output.shape()), output);
    if (input.layout() == Layout::row_major || output.layout() == Layout::row_major) {
      return bind_copy<OnCpu>(input.layout() == Layout::row_major ? from_rows : to_rows);
    }
    const auto bytes = static_cast<int64_t>(input.byte_count());
    return {[first = StridedCopy(to_rows), second = StridedCopy(from_rows),
             bytes](KernelContext& context) {
              Tensor rows(DataType::uint8, {bytes}, context.scratch<std::byte>(bytes), {});
              first(context.input(0), rows, context.threads());
              second(rows, context.output(0), context.threads());
            },
            scratch_for<std::byte>(bytes)};
  }
};

EngineBuilder transposing(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<TransposeKernel<OnCpu>>)
      .layouts(Reads::any, Writes::row_major);
}

TARE_ENGINE = transposing("Transpose");
TARE_ENGINE = transposing(to_channels_first);
TARE_ENGINE = transposing(to_channels_last);
TARE_KERNEL(Slice, cpu, SliceKernel<OnCpu>).layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Expand, cpu, CopyKernel<OnCpu>).layouts(Reads::any, Writes::like_input).in_place();
TARE_KERNEL(Tile, cpu, TileKernel<OnCpu>).layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Pad, cpu, PadCpu).layouts(Reads::any, Writes::like_input);
TARE_ENGINE = EngineBuilder("tare.Reorder", DeviceKind::cpu, create_kernel<ReorderCpu>).in_place();

}  // namespace
}  // namespace tare::internal
