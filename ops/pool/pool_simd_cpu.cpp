// The pools of lines and images in float32, with SIMD along the channels or else along a row.
#include "core/op/engine.h"
#include "ops/cpu/folds.h"
#include "ops/pool/flat_pool.h"
#include "ops/pool/pool.h"

namespace tare::internal {
namespace {

/// One row of the output.
class PooledRow {
 public:
  /// With no divisor, it takes the largest.
  PooledRow(const Window& window, std::optional<PoolDivisor> divisor, const KernelContext& context,
            int64_t row)
      : place_{window, row / window.height.output, 0, row % window.height.output, 0},
        across_(window.width),
        divisor_(divisor),
        inner_(values_in_a_pixel(context.input(0))),
        rows_(window.height.taps_inside(place_.y)),
        input_(elements<float>(context.input(0))),
        output_(elements<float>(context.output(0)) + row * across_.output * inner_) {}

  void compute() {
    for (int64_t count = 1; place_.x < across_.output; place_.x += count) {
      count = inner_ == 1 ? whole_windows() : 1;
      float* const out = output_ + place_.x * inner_;
      if (count == 1 || across_.stride == 1) {
        fold(count * inner_, out);
        continue;
      }
      // The windows between those that are wanted cost less than picking the taps apart would.
      std::array<float, most_windows> all;
      fold((count - 1) * across_.stride + 1, all.data());
      for (int64_t index = 0; index < count; ++index) {
        out[index] = all[index * across_.stride];
      }
    }
  }

 private:
  static constexpr int64_t most_windows = 1024;

  /// How many windows from the one in hand lie wholly inside the row, or else 1.
  int64_t whole_windows() const {
    const int64_t first = across_.position(place_.x, 0);
    const int64_t room = std::min(across_.input - across_.extent() - first, most_windows - 1);
    return first < 0 || room < 0 ? 1
                                 : std::min(room / across_.stride + 1, across_.output - place_.x);
  }

  void fold(int64_t count, float* out) const {
    const WindowAxis& down = place_.window.height;
    const WindowAxis::Taps columns = across_.taps_inside(place_.x);
    TapGrid taps{};
    if (rows_.begin < rows_.end && columns.begin < columns.end) {
      const int64_t row = place_.plane * down.input + down.position(place_.y, rows_.begin);
      taps = {input_ + (row * across_.input + across_.position(place_.x, columns.begin)) * inner_,
              rows_.end - rows_.begin, down.dilation * across_.input * inner_,
              columns.end - columns.begin, across_.dilation * inner_};
    }
    if (divisor_) {
      mean_in_windows(taps, static_cast<float>(place_.count(*divisor_)), count, out);
    } else {
      largest_in_windows(taps, count, out);
    }
  }

  PoolPlace place_;
  const WindowAxis& across_;
  std::optional<PoolDivisor> divisor_;
  int64_t inner_;
  WindowAxis::Taps rows_;
  const float* input_;
  float* output_;
};

class SimdPool final : public Kernel {
 public:
  explicit SimdPool(const Node& node)
      : attributes_(node),
        divisor_(node.op == "MaxPool" ? std::nullopt : std::optional(pool_divisor(node))) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Window window = attributes_.over(shapes.input(0).shape());
    const int64_t row_size = window.width.output * values_in_a_pixel(shapes.output(0));
    const int64_t rows = shapes.output(0).element_count() / row_size;
    const int64_t cost = row_size * std::min<int64_t>(window.tap_count(), 1024);
    return {[this, window, rows, cost](KernelContext& context) {
      context.threads().for_ranges(rows, cost, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          PooledRow(window, divisor_, context, row).compute();
        }
      });
    }};
  }

 private:
  WindowAttributes attributes_;
  std::optional<PoolDivisor> divisor_;
};

EngineBuilder simd_pool(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<SimdPool>)
      .refines(plain_engine, "simd")
      .types(Float32Type::values)
      .unless(unless_flat_and_without_indices)
      .layouts(Reads::any, Writes::like_input);
}

TARE_ENGINE = simd_pool("MaxPool");
TARE_ENGINE = simd_pool("AveragePool");
TARE_ENGINE = simd_pool("tare.SumPool");

}  // namespace
}  // namespace tare::internal
