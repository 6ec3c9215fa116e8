// Concat and Split on the CPU.
#include "core/op/engine.h"
#include "ops/cpu/strided_copy.h"

namespace tare::internal {
namespace {

class ConcatCpu final : public SimpleKernel {
 public:
  explicit ConcatCpu(const Node& node) : axis_(node.required("axis")) {}

  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    PartWalker parts(output, axis_);
    for (size_t index = 0; index < context.inputs().size(); ++index) {
      const Tensor& part = context.input(index);
      copy_region(part.shape(), part, Region::whole(part), output, parts.next(part),
                  context.threads());
    }
  }

 private:
  int64_t axis_;
};

class SplitCpu final : public SimpleKernel {
 public:
  explicit SplitCpu(const Node& node) : axis_(node.attribute<int64_t>("axis", 0)) {}

  void run(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    PartWalker parts(input, axis_);
    for (size_t index = 0; index < context.output_count(); ++index) {
      Tensor& part = context.output(index);
      copy_region(part.shape(), input, parts.next(part), part, Region::whole(part),
                  context.threads());
    }
  }

 private:
  int64_t axis_;
};

TARE_KERNEL(Concat, cpu, ConcatCpu).layouts(Reads::any_everywhere, Writes::like_input);
TARE_KERNEL(Split, cpu, SplitCpu).layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
