// Caffe2's detection operators on the CPU.
#include "ops/cpu/on_cpu.h"
#include "ops/detection/box_head_kernels.h"
#include "ops/detection/suppress_cpu.h"

namespace tare::internal {
namespace {

const auto engines = with_caffe2_kernels<OnCpu, CpuSuppressor>([]<typename KernelType>(
                                                                   std::string op) {
  return EngineRegistration(EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<KernelType>)
                                .types(Float32Type::values));
});

}  // namespace
}  // namespace tare::internal
