// Cast and CastLike on the CPU.
#include "ops/elementwise/map_cpu.h"

namespace tare::internal {
namespace {

template <typename From, typename To>
void cast_range(const void* /*expression*/, const KernelContext& context, int64_t begin,
                int64_t end) {
  map_range<From>([](From value) { return convert<To>(value); }, context, begin, end);
}

class CastCpu final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    MapLoop loop = nullptr;
    AllTypes::visit(shapes.input(0).type(), [&]<typename From>() {
      AllTypes::visit(shapes.output(0).type(), [&]<typename To>() { loop = cast_range<From, To>; });
    });
    return bind_map(loop);
  }
};

TARE_KERNEL(Cast, cpu, CastCpu).layouts(Reads::any, Writes::like_input).in_place();
TARE_KERNEL(CastLike, cpu, CastCpu).layouts(Reads::any, Writes::like_input).in_place();

}  // namespace
}  // namespace tare::internal
