// The SIMD engines that take floats to bytes and back, where all elements share one scale.
#include <algorithm>
#include <cmath>

#include "core/op/engine.h"
#include "ops/quantized/byte_loops.h"

namespace tare::internal {
namespace {

void quantize_tensor(const KernelContext& context, float scale, int32_t zero) {
  Tensor& y = context.output(0);
  const Rounding rounding = Rounding::to(unsigned_shift(y.type()), scale, zero);
  context.threads().for_ranges(y.element_count(), 1, [&](int64_t begin, int64_t end) {
    quantize_floats(elements<float>(context.input(0)) + begin, end - begin, scale, rounding,
                    elements<uint8_t>(y) + begin);
  });
}

class SimdQuantize final : public SimpleKernel {
  void run(KernelContext& context) const override {
    quantize_tensor(context, *elements<float>(context.input(1)),
                    Bytes::of(context.inputs().find(2))[0]);
  }
};

class SimdDequantize final : public SimpleKernel {
  void run(KernelContext& context) const override {
    const ScaledBytes x{Bytes::of(&context.input(0)), Bytes::of(context.inputs().find(2))[0],
                        *elements<float>(context.input(1))};
    Tensor& y = context.output(0);
    context.threads().for_ranges(y.element_count(), 1, [&](int64_t begin, int64_t end) {
      dequantize_bytes(x.from(begin), end - begin, elements<float>(y) + begin);
    });
  }
};

/// It has the bits of the operator's expansion.
class SimdDynamicQuantize final : public SimpleKernel {
  static constexpr int64_t most_parts = 64;

  static FloatRange range_of(const Tensor& x, ThreadPool& threads) {
    constexpr int64_t least_part = 16384;
    const int64_t count = x.element_count();
    const int64_t parts =
        std::clamp<int64_t>(count / least_part, 1, std::min<int64_t>(threads.size(), most_parts));
    std::array<FloatRange, most_parts> ranges;
    threads.for_each(parts, [&](int64_t part, int /*worker*/) {
      const int64_t begin = count * part / parts;
      ranges[part] =
          widen_range({}, elements<float>(x) + begin, count * (part + 1) / parts - begin);
    });
    return widen_range({}, &ranges[0].least, 2 * parts);
  }

  void run(KernelContext& context) const override {
    const auto [least, largest] = range_of(context.input(0), context.threads());
    const float scale = largest - least == 0 ? 1 : (largest - least) / 255;
    const uint8_t zero = Rounding::to(0, scale, 0)(-least / scale);
    *elements<float>(context.output(1)) = scale;
    *elements<uint8_t>(context.output(2)) = zero;
    quantize_tensor(context, scale, zero);
  }
};

std::optional<std::string> unless_it_gives_bytes(const EngineRequest& request) {
  const DataType type = request.model.values[request.node.outputs[0]].type;
  if (std::ranges::count(ByteTypes::values, type) > 0) {
    return std::nullopt;
  }
  return "gives only integers of 8 bits";
}

EngineBuilder simd_rescaling(std::string op, decltype(Engine::create) create) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, std::move(create))
      .refines("one_scale", "simd")
      .layouts(Reads::any, Writes::like_input);
}

TARE_ENGINE = simd_rescaling("QuantizeLinear", create_kernel<SimdQuantize>)
                  .types(Float32Type::values)
                  .unless(unless_it_gives_bytes);
TARE_ENGINE =
    simd_rescaling("DequantizeLinear", create_kernel<SimdDequantize>).types(ByteTypes::values);
TARE_KERNEL(DynamicQuantizeLinear, cpu, SimdDynamicQuantize)
    .named("simd", lowest_priority)
    .types(Float32Type::values)
    .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
