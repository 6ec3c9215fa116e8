// Transpose, Slice, Expand, Tile, Pad and changes of layout on the CPU.
#include <algorithm>

#include "core/op/engine.h"
#include "ops/cpu/remap.h"
#include "ops/cpu/strided_copy.h"
#include "ops/shape/rearrange.h"

namespace tare::internal {
namespace {

void copy_selection(const Selection& selection, KernelContext& context) {
  Tensor& output = context.output(0);
  copy_region(selection.shape, context.input(0), {selection.offset, selection.strides}, output,
              Region::whole(output), context.threads());
}

class TransposeCpu final : public SimpleKernel {
 public:
  explicit TransposeCpu(const Node& node) : node_(node) {}

  void run(KernelContext& context) const override {
    copy_selection(transposed_selection(node_, context.input(0)), context);
  }

 private:
  const Node& node_;
};

class SliceCpu final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    copy_selection(sliced_selection(context.inputs()), context);
  }
};

class CopyCpu final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    copy_tensor(context.input(0), context.output(0), context.threads());
  }
};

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
    copy_region(kept, context.input(0), from, output, to, context.threads());
  }

  PadMode mode_;
};

TARE_KERNEL(Transpose, cpu, TransposeCpu).layouts(Reads::any, Writes::row_major);
TARE_KERNEL(Slice, cpu, SliceCpu).layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Expand, cpu, CopyCpu).layouts(Reads::any, Writes::like_input).in_place();
TARE_KERNEL(Tile, cpu, TileCpu).layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Pad, cpu, PadCpu).layouts(Reads::any, Writes::like_input);
TARE_ENGINE = EngineBuilder("tare.Reorder", DeviceKind::cpu, create_kernel<CopyCpu>).in_place();

}  // namespace
}  // namespace tare::internal
