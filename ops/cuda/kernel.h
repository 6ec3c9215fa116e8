// What every CUDA kernel's file starts from: registration, and the running stream.
#pragma once

#include <algorithm>
#include <vector>

#include "core/op/device_queue.h"
#include "core/op/engine.h"
#include "ops/cuda/stream.h"

namespace tare::internal::cuda {

/// The types that kernels compute in. Nodes of other types run on the CPU.
using DeviceNumbers = TypeList<float, int32_t, int64_t>;
using DeviceTypes = DeviceNumbers::With<bool>;

template <typename Types, typename T>
constexpr bool is_among = std::ranges::count(Types::values, data_type_of<T>) > 0;

/// Calls `visitor.operator()<T>()` if the type is both among `Types` and among the device's.
template <typename Types, typename Device = DeviceTypes, typename Visitor>
void visit_common(DataType type, const Visitor& visitor) {
  Device::visit(type, [&]<typename T>() {
    if constexpr (is_among<Types, T>) {
      visitor.template operator()<T>();
    }
  });
}

template <typename Types, typename Device = DeviceTypes>
std::vector<DataType> common_types() {
  std::vector<DataType> types(Device::values.begin(), Device::values.end());
  std::erase_if(types, [](DataType type) { return std::ranges::count(Types::values, type) == 0; });
  return types;
}

/// An engine that waits for the library's entry point to register it.
struct DeferredEngine {
  // NOLINTNEXTLINE(*-explicit-*)
  DeferredEngine(const EngineBuilder& builder) { all().push_back(builder); }

  static std::vector<EngineBuilder>& all() {
    static std::vector<EngineBuilder> builders;
    return builders;
  }
};

template <typename KernelType>
EngineBuilder engine_of(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cuda, create_kernel<KernelType>).named("cuda", 0);
}

inline DeviceQueue& queue_of(const KernelContext& context) { return *context.host().device(); }

inline CudaStream& stream_of(const KernelContext& context) {
  return dynamic_cast<CudaStream&>(queue_of(context).stream());
}

}  // namespace tare::internal::cuda

#define TARE_CUDA_ENGINE \
  const ::tare::internal::cuda::DeferredEngine TARE_UNIQUE_NAME(engine_, __COUNTER__)
#define TARE_CUDA_KERNEL(op, ...) \
  TARE_CUDA_ENGINE = ::tare::internal::cuda::engine_of<__VA_ARGS__>(#op)
