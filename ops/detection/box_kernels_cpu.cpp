// The operators of box_kernels.h on the CPU.
#include "ops/cpu/on_cpu.h"
#include "ops/detection/box_kernels.h"
#include "ops/detection/suppress_cpu.h"

namespace tare::internal {
namespace {

/// An idiom's operator has no plain engine, since the nodes that it replaces are its oracle.
const auto engines =
    with_box_kernels<OnCpu, CpuSuppressor>([]<typename KernelType>(const std::string& op) {
      return EngineRegistration(EngineBuilder(op, DeviceKind::cpu, create_kernel<KernelType>)
                                    .named(op.starts_with("tare.") ? "fused" : plain_engine, 0)
                                    .types(Float32Type::values));
    });

}  // namespace
}  // namespace tare::internal
