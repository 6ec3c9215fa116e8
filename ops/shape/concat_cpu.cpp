// Concat and Split on the CPU.
#include "ops/cpu/on_cpu.h"
#include "ops/shape/copy_kernels.h"

namespace tare::internal {
namespace {

class ConcatCpu final : public Kernel {
 public:
  explicit ConcatCpu(const Node& node) : axis_(node.required("axis")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_concat<OnCpu>(shapes, axis_);
  }

 private:
  int64_t axis_;
};

TARE_KERNEL(Concat, cpu, ConcatCpu).layouts(Reads::any_everywhere, Writes::like_input);
TARE_KERNEL(Split, cpu, SplitKernel<OnCpu>).layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
