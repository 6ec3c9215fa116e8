// Cast and CastLike on the CPU.
#include "ops/elementwise/map_cpu.h"

namespace tare::internal {
namespace {

class CastCpu final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    AllTypes::visit(context.input(0).type(), [&]<typename From>() {
      AllTypes::visit(context.output(0).type(), [&]<typename To>() {
        map_elements<From>(context, [](From value) { return convert<To>(value); });
      });
    });
  }
};

TARE_KERNEL(Cast, cpu, CastCpu).layouts(Reads::any, Writes::like_input).in_place();
TARE_KERNEL(CastLike, cpu, CastCpu).layouts(Reads::any, Writes::like_input).in_place();

}  // namespace
}  // namespace tare::internal
