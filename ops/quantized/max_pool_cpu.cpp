// MaxPool of bytes, with SIMD along the channels.
#include <algorithm>

#include "core/op/engine.h"
#include "ops/conv/window.h"
#include "ops/pool/flat_pool.h"
#include "ops/quantized/byte_loops.h"

namespace tare::internal {
namespace {

class ByteMaxPool final : public Kernel {
 public:
  explicit ByteMaxPool(const Node& node) : attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& x = shapes.input(0).shape();
    const Window window = attributes_.over(x);
    const int64_t cost = window.width.output * x[1] * std::min<int64_t>(window.tap_count(), 1024);
    return {[window, cost, rows = x[0] * window.height.output](KernelContext& context) {
      context.threads().for_ranges(rows, cost, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          pool_row(context, window, row);
        }
      });
    }};
  }

 private:
  static void pool_row(const KernelContext& context, const Window& window, int64_t row) {
    const WindowAxis& down = window.height;
    const WindowAxis& across = window.width;
    const int64_t channels = context.input(0).shape()[1];
    const Bytes input = Bytes::of(&context.input(0));
    uint8_t* const output = elements<uint8_t>(context.output(0)) + row * across.output * channels;
    std::fill_n(output, across.output * channels, input.shift);  // The type's least value.
    const WindowAxis::Taps rows = down.taps_inside(row % down.output);
    for (int64_t tap_row = rows.begin; tap_row < rows.end; ++tap_row) {
      const int64_t y = row / down.output * down.input + down.position(row % down.output, tap_row);
      for (int64_t x = 0; x < across.output; ++x) {
        const WindowAxis::Taps taps = across.taps_inside(x);
        for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
          const int64_t pixel = y * across.input + across.position(x, tap);
          keep_larger_bytes({input.data + pixel * channels, input.shift}, channels,
                            output + x * channels);
        }
      }
    }
  }

  WindowAttributes attributes_;
};

TARE_KERNEL(MaxPool, cpu, ByteMaxPool)
    .refines(plain_engine, "bytes")
    .types(ByteTypes::values)
    .unless(unless_flat_and_without_indices)
    .layouts(Reads::channels_last, Writes::like_input);

}  // namespace
}  // namespace tare::internal
