// What Det means, and its kernel on the CPU.
#include "ops/linalg/determinant.h"

#include "core/tensor/axes.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

TARE_OP(Det).since(11).input("X").shape([](const Node&, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  TARE_CHECK(x.rank() >= 2 && x[x.rank() - 1] == x[x.rank() - 2],
             "expected square matrices, but got {}", x.to_string());
  return sub_shape(x, 0, x.rank() - 2);
});

TARE_KERNEL(Det, cpu, DeterminantKernel<OnCpu>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal
