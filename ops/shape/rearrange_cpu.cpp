// Transpose, Slice, Expand, Tile, Pad and changes of layout on the CPU.
#include <algorithm>

#include "ops/cpu/on_cpu.h"
#include "ops/cpu/remap.h"
#include "ops/shape/copy_kernels.h"

namespace tare::internal {
namespace {

class TileCpu final : public SimpleKernel {
 public:
  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return remap_scratch_bytes(shapes);
  }

  void run(KernelContext& context) const override {
    const Shape& input = context.input(0).shape();
    remap(context, [&](int axis, int64_t position) { return position % input[axis]; });
  }
};

class PadCpu final : public SimpleKernel {
 public:
  explicit PadCpu(const Node& node) : mode_(pad_mode(node)) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return mode_ == PadMode::constant ? 0 : remap_scratch_bytes(shapes);
  }

  void run(KernelContext& context) const override {
    const Padding padding(context.inputs());
    if (mode_ == PadMode::constant) {
      pad_with_constant(context, padding);
    } else {
      remap(context,
            [&](int axis, int64_t position) { return padding.source_of(mode_, axis, position); });
    }
  }

 private:
  static void pad_with_constant(KernelContext& context, const Padding& padding) {
    const Shape& kept = padding.kept;
    Tensor& output = context.output(0);
    const Tensor* value = context.inputs().find(2);
    fill_tensor(value != nullptr && value->element_count() == 1 ? value : nullptr, output,
                context.threads());
    if (kept.element_count() == 0) {
      return;
    }
    Region from = Region::whole(context.input(0));
    Region to = Region::whole(output);
    for (int axis = 0; axis < kept.rank(); ++axis) {
      from.offset += padding.first[axis] * from.strides[axis];
      to.offset += std::max<int64_t>(padding.before[axis], 0) * to.strides[axis];
    }
    StridedCopy({output.type(), kept, from, to})(context.input(0), output, context.threads());
  }

  PadMode mode_;
};

TARE_KERNEL(Transpose, cpu, TransposeKernel<OnCpu>).layouts(Reads::any, Writes::row_major);
TARE_KERNEL(Slice, cpu, SliceKernel<OnCpu>).layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Expand, cpu, CopyKernel<OnCpu>).layouts(Reads::any, Writes::like_input).in_place();
TARE_KERNEL(Tile, cpu, TileCpu).layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Pad, cpu, PadCpu).layouts(Reads::any, Writes::like_input);
TARE_ENGINE =
    EngineBuilder("tare.Reorder", DeviceKind::cpu, create_kernel<CopyKernel<OnCpu>>).in_place();

}  // namespace
}  // namespace tare::internal
