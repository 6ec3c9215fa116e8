// The operators that make or move elements without indices, on CUDA.
#include <cstring>

#include "ops/cuda/on_cuda.h"
#include "ops/elementwise/expression.h"
#include "ops/shape/remap_kernels.h"

namespace tare::internal::cuda {
namespace {

class ConcatCuda final : public Kernel {
 public:
  explicit ConcatCuda(const Node& node) : axis_(node.required("axis")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Tensor& output = shapes.output(0);
    for (size_t index = 0; index < shapes.inputs().size(); ++index) {
      if (shapes.input(index).layout() != output.layout()) {
        return bind_concat<OnCuda>(shapes, axis_);
      }
    }
    const int axis = resolve_axis(axis_, output.shape().rank());
    const int64_t row = strides_of(output.shape(), output.layout())[axis] * output.shape()[axis];
    return {[rows = output.element_count() / row](KernelContext& context) {
      join_rows(context.inputs(), rows, context.output(0), stream_of(context));
    }};
  }

 private:
  int64_t axis_;
};

class PadCuda final : public Kernel {
 public:
  explicit PadCuda(const Node& node) : mode_(pad_mode(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_remap<OnCuda>(shapes, Padding(mode_, shapes.inputs()), 0,
                              pad_constant_input(shapes.inputs()));
  }

 private:
  PadMode mode_;
};

template <typename T>
__global__ void count_up(T start, T delta, T* output, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    output[index] = wrapping_add(start, wrapping_multiply(static_cast<T>(index), delta));
  }
}

class RangeCuda final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    DeviceNumbers::visit(output.type(), [&]<typename T>() {
      launch_over(output.element_count(), stream_of(context), count_up<T>,
                  scalar_as<T>(context.input(0)), scalar_as<T>(context.input(2)),
                  elements<T>(output), output.element_count());
    });
  }
};

class ConstantOfShapeCuda final : public SimpleKernel {
 public:
  explicit ConstantOfShapeCuda(const Node& node) : node_(node) {}

  void prepare(Preparation& preparation) override {
    if (const auto* constant = node_.find<ConstantPointer>("value")) {
      const Tensor value = preparation.load(**constant);
      std::memcpy(&bits_, value.data(), value.byte_count());
    }
  }

  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    visit_by_size(output.type(), [&]<typename T>() {
      launch_over(output.element_count(), stream_of(context), count_up<T>, static_cast<T>(bits_), 0,
                  elements<T>(output), output.element_count());
    });
  }

 private:
  const Node& node_;
  uint64_t bits_ = 0;
};

DeferredEngine transposing(std::string op) {
  return engine_of<TransposeKernel<OnCuda>>(std::move(op)).layouts(Reads::any, Writes::row_major);
}

TARE_CUDA_ENGINE = transposing("Transpose");
TARE_CUDA_ENGINE = transposing(to_channels_first);
TARE_CUDA_ENGINE = transposing(to_channels_last);
TARE_CUDA_KERNEL(Slice, SliceKernel<OnCuda>).layouts(Reads::any, Writes::like_input);
TARE_CUDA_KERNEL(Expand, CopyKernel<OnCuda>).layouts(Reads::any, Writes::like_input).in_place();
TARE_CUDA_ENGINE = engine_of<CopyKernel<OnCuda>>("tare.Reorder").in_place();
TARE_CUDA_KERNEL(Concat, ConcatCuda).layouts(Reads::any_everywhere, Writes::like_input);
TARE_CUDA_KERNEL(Split, SplitKernel<OnCuda>).layouts(Reads::any, Writes::like_input);
TARE_CUDA_KERNEL(Tile, TileKernel<OnCuda>).layouts(Reads::any, Writes::like_input);
TARE_CUDA_KERNEL(Pad, PadCuda).layouts(Reads::any, Writes::like_input);
TARE_CUDA_KERNEL(Range, RangeCuda).types(DeviceNumbers::values);
TARE_CUDA_KERNEL(ConstantOfShape, ConstantOfShapeCuda);

}  // namespace
}  // namespace tare::internal::cuda
