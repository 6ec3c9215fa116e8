// Concat and Split on the CPU.
#include "ops/cpu/on_cpu.h"
#include "ops/cpu/transpose.h"
#include "ops/shape/copy_kernels.h"

namespace tare::internal {
namespace {

class ConcatCpu final : public Kernel {
 public:
  explicit ConcatCpu(const Node& node) : axis_(node.required("axis")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    if (const int64_t rows = shared_rows(shapes); rows >= least_rows) {
      return {[rows](KernelContext& context) { join_rows(rows, context); }};
    }
    return {[copy = bind_concat<OnCpu>(shapes, axis_).run](KernelContext& context) {
      copy(context);
      if (const auto* chain = context.epilogue().chain) {
        context.threads().for_ranges(context.output(0).element_count(), 1, *chain);
      }
    }};
  }

 private:
  static constexpr int64_t least_rows = 16;

  /// Of floats in one layout: how many rows of memory have a piece of each part. Otherwise 0.
  int64_t shared_rows(const KernelShapes& shapes) const {
    const Tensor& output = shapes.output(0);
    for (size_t index = 0; index < shapes.inputs().size(); ++index) {
      if (output.type() != DataType::float32 || shapes.input(index).layout() != output.layout()) {
        return 0;
      }
    }
    const int axis = resolve_axis(axis_, output.shape().rank());
    return output.element_count() / output.shape()[axis] /
           strides_of(output.shape(), output.layout())[axis];
  }

  /// A block of rows gets all of its parts, and then its chain, while it is in cache.
  static void join_rows(int64_t rows, KernelContext& context) {
    constexpr int64_t cached_floats = 65536;
    auto* output = elements<float>(context.output(0));
    const int64_t width = context.output(0).element_count() / rows;
    const int64_t block = ceil_divide(cached_floats, width);
    context.threads().for_ranges(
        rows, ceil_divide<int64_t>(width, 2), [&](int64_t begin, int64_t end) {
          for (int64_t first = begin; first < end; first += block) {
            const int64_t count = std::min(block, end - first);
            float* next = output + first * width;
            for (size_t index = 0; index < context.inputs().size(); ++index) {
              const int64_t own = context.input(index).element_count() / rows;
              copy_rows(elements<float>(context.input(index)) + first * own, own, count, own, next,
                        width);
              next += own;
            }
            if (const auto* chain = context.epilogue().chain) {
              (*chain)(first* width, (first + count) * width);
            }
          }
        });
  }

  int64_t axis_;
};

TARE_KERNEL(Concat, cpu, ConcatCpu)
    .layouts(Reads::any_everywhere, Writes::like_input)
    .accepts(fused::chain);
TARE_KERNEL(Split, cpu, SplitKernel<OnCpu>).layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
