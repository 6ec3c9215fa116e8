// A 2-D ConvTranspose as one small convolution for each phase of the strides. A phase is the
// output pixels that lie a whole number of strides apart; the same taps reach all of them.
#include <algorithm>
#include <numeric>

#include "core/base/join.h"
#include "ops/conv/tuned_conv_cpu.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"
#include "ops/cpu/patch_product.h"

namespace tare::internal {
namespace {

constexpr int64_t block_pixels = 96;

/// A phase along one axis.
struct Phase {
  /// Its places in the kernel, and in the input.
  TapLine taps;
  TapLine offsets;
  /// Its first place in the output, and the input position that tap offset 0 reads for it.
  int64_t first_output;
  int64_t first_input;
  int64_t length;

  Phase(const WindowAxis& axis, int64_t phase) {
    const int64_t period = axis.stride / std::gcd(axis.stride, axis.dilation);
    int64_t first = 0;
    while (first < period && first * axis.dilation % axis.stride != phase) {
      ++first;
    }
    const bool is_reached = first < std::min(period, axis.kernel);
    taps = {is_reached ? ceil_divide(axis.kernel - first, period) : 0, first, period};
    offsets = {taps.count, -(first * axis.dilation / axis.stride),
               -(period * axis.dilation / axis.stride)};
    first_input = ceil_divide(std::max<int64_t>(axis.pad_before - phase, 0), axis.stride);
    first_output = first_input * axis.stride + phase - axis.pad_before;
    length = ceil_divide(std::max<int64_t>(axis.output - first_output, 0), axis.stride);
  }
};

/// Visits the phases in the order of the packed weights, with the number of taps before each.
void for_each_phase(const Window& window,
                    FunctionRef<void(const Phase&, const Phase&, int64_t)> visit) {
  int64_t taps_before = 0;
  for (int64_t y = 0; y < window.height.stride; ++y) {
    const Phase down(window.height, y);
    for (int64_t x = 0; x < window.width.stride; ++x) {
      const Phase across(window.width, x);
      visit(down, across, taps_before);
      taps_before += down.taps.count * across.taps.count;
    }
  }
}

std::string format_of(const Node& node) {
  const auto text = [](int64_t number) { return std::to_string(number); };
  return fmt::format("phases of strides {}, dilations {}", join(node.integers("strides"), text),
                     join(node.integers("dilations"), text));
}

class TransposedConvolution final : public TunedConvolution {
 public:
  explicit TransposedConvolution(const Node& node) : TunedConvolution(node, format_of(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& weights = shapes.input(1).shape();
    const Window window = attributes().transposed_over(shapes.input(0).shape(), weights);
    // No phase has more taps than the first.
    const PatchProduct longest = patches_of({window.height, 0}, {window.width, 0}, weights[0]);
    const Geometry geometry{window, tap_size(weights),
                            block_pixels * weights[1] + longest.scratch_size(block_pixels)};
    return bind_to(shapes, geometry.worker_size * shapes.threads().size(),
                   [this, geometry](const Operands& operands) { convolve(geometry, operands); });
  }

 private:
  struct Geometry {
    Window window;
    int64_t tap_size;
    /// Each thread has a block of results, and then room for its patches.
    int64_t worker_size;
  };

  /// The floats that one tap of one group takes.
  int64_t tap_size(const Shape& weights) const {
    return PackedLayout(weights[0] / groups(), weights[1]).size();
  }

  int64_t packed_size(const Shape& weights) const override {
    return groups() * weights[2] * weights[3] * tap_size(weights);
  }

  void pack(const Tensor& weights, float* packed, ThreadPool& threads) const override {
    const Shape& shape = weights.shape();
    const int64_t channels = shape[0] / groups();
    const int64_t taps = shape[2] * shape[3];
    const auto pack_phase = [&](const Phase& down, const Phase& across, int64_t taps_before) {
      const int64_t own = down.taps.count * across.taps.count;
      const PackedLayout layout(own * channels, shape[1]);
      threads.for_each(channels > 0 ? groups() * own : 0, [&](int64_t task, int /*worker*/) {
        const int64_t group = task / own;
        const int64_t index = task % own;
        const int64_t tap = down.taps[index / across.taps.count] * shape[3] +
                            across.taps[index % across.taps.count];
        const MatrixView source{elements<float>(weights) + group * channels * shape[1] * taps + tap,
                                shape[1] * taps, taps};
        float* matrix = packed + (group * taps + taps_before) * tap_size(shape);
        for (int64_t panel = 0; panel < layout.panel_count(); ++panel) {
          layout.pack_rows(source, channels, panel,
                           matrix + layout.offset(panel, index * channels));
        }
      });
    };
    for_each_phase(attributes().of_weights(shape), pack_phase);
  }

  PatchProduct patches_of(const Phase& down, const Phase& across, int64_t input_channels) const {
    return {down.offsets, across.offsets, input_channels / groups(), groups() == 1};
  }

  void convolve(const Geometry& geometry, const Operands& operands) const {
    const Images<const float>& input = operands.input;
    const Images<float>& output = operands.output;
    const FloatEpilogue& epilogue = operands.epilogue;
    const Window& window = geometry.window;
    const int64_t filters = output.channels / groups();

    for_each_phase(window, [&](const Phase& down, const Phase& across, int64_t taps_before) {
      const PatchProduct patches = patches_of(down, across, input.channels);
      const PatchGrid grid{down.length, across.length, 1, 1, down.first_input, across.first_input};
      const int64_t pixels = output.count * grid.height * grid.width;
      const auto run_block = [&](int64_t task, int worker) {
        const FlushDenormals flush;
        const int64_t group = task % groups();
        const int64_t first = task / groups() * block_pixels;
        float* results = operands.workspace + worker * geometry.worker_size;
        const Gemm gemm{
            .rows = std::min(block_pixels, pixels - first),
            .depth = patches.depth(),
            .columns = filters,
            .b = operands.packed + (group * window.tap_count() + taps_before) * geometry.tap_size,
            .c = results,
            .c_stride = filters,
            .epilogue = {
                .bias = epilogue.bias != nullptr ? epilogue.bias + group * filters : nullptr,
                .activation = epilogue.activation}};
        patches.multiply(gemm, input, group * input.channels / groups(), grid, first,
                         results + block_pixels * filters);
        for (int64_t pixel = first; pixel < first + gemm.rows; ++pixel) {
          const int64_t row = pixel / grid.width;
          const int64_t at = output.offset(
              row / grid.height, down.first_output + row % grid.height * window.height.stride,
              across.first_output + pixel % grid.width * window.width.stride);
          std::copy_n(results + (pixel - first) * filters, filters,
                      output.data + at + group * filters);
        }
      };
      operands.threads.for_each(ceil_divide(pixels, block_pixels) * groups(), run_block);
    });
  }
};

std::optional<std::string> unless_few_phases(const EngineRequest& request) {
  constexpr int64_t longest_stride = 64;
  if (std::ranges::any_of(request.node.integers("strides"),
                          [](int64_t stride) { return stride > longest_stride; })) {
    return fmt::format("takes only strides up to {}", longest_stride);
  }
  return unless_planar(request);
}

TARE_ENGINE = tuned_convolution("ConvTranspose", create_kernel<TransposedConvolution>)
                  .named("direct", 10)
                  .accepts(fused::activation)
                  .unless(unless_few_phases);

}  // namespace
}  // namespace tare::internal
