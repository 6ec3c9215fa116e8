// A 2-D ConvTranspose as one small convolution for each phase of the strides. A phase is the
// output pixels that lie a whole number of strides apart; the same taps reach all of them.
#include <algorithm>
#include <vector>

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
  std::vector<int64_t> taps;
  /// Its first place in the output, and the input position that tap offset 0 reads for it.
  int64_t first_output;
  int64_t first_input;
  int64_t length;

  Phase(const WindowAxis& axis, int64_t phase) {
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      if (tap * axis.dilation % axis.stride == phase) {
        taps.push_back(tap);
      }
    }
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
    for (int64_t x = 0; x < window.width.stride; ++x) {
      const Phase down(window.height, y);
      const Phase across(window.width, x);
      visit(down, across, taps_before);
      taps_before += std::ssize(down.taps) * std::ssize(across.taps);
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

 private:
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
      const int64_t own = std::ssize(down.taps) * std::ssize(across.taps);
      const PackedLayout layout(own * channels, shape[1]);
      threads.for_each(channels > 0 ? groups() * own : 0, [&](int64_t task, int /*worker*/) {
        const int64_t group = task / own;
        const int64_t index = task % own;
        const int64_t tap = down.taps[index / across.taps.size()] * shape[3] +
                            across.taps[index % across.taps.size()];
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

  PatchProduct patches_of(const Window& window, const Phase& down, const Phase& across,
                          const Shape& weights) const {
    PatchProduct patches(weights[0] / groups(), groups() == 1);
    for (const int64_t y : down.taps) {
      for (const int64_t x : across.taps) {
        patches.add_tap(-(y * window.height.dilation / window.height.stride),
                        -(x * window.width.dilation / window.width.stride));
      }
    }
    return patches;
  }

  /// Each thread has a block of results, and then room for its patches.
  int64_t workspace_size(const KernelShapes& shapes) const override {
    const Shape& weights = shapes.input(1).shape();
    const Window window = attributes().of_weights(weights);
    int64_t patches = 0;
    for_each_phase(window, [&](const Phase& down, const Phase& across, int64_t /*taps_before*/) {
      patches =
          std::max(patches, patches_of(window, down, across, weights).scratch_size(block_pixels));
    });
    return (block_pixels * weights[1] + patches) * shapes.threads().size();
  }

  void convolve(KernelContext& context, const float* packed, const FloatEpilogue& epilogue,
                float* workspace) const override {
    const Images<const float> input = images_in(context.input(0));
    const Images<float> output = images_in(context.output(0));
    const Shape& weights = context.input(1).shape();
    const Window window = attributes().transposed_over(context.input(0).shape(), weights);
    const int64_t filters = weights[1];
    const int64_t worker_size = workspace_size(context) / context.threads().size();

    for_each_phase(window, [&](const Phase& down, const Phase& across, int64_t taps_before) {
      const PatchProduct patches = patches_of(window, down, across, weights);
      const PatchGrid grid{down.length, across.length, 1, 1, down.first_input, across.first_input};
      const int64_t pixels = output.count * grid.height * grid.width;
      const auto run_block = [&](int64_t task, int worker) {
        const FlushDenormals flush;
        const int64_t group = task % groups();
        const int64_t first = task / groups() * block_pixels;
        float* results = workspace + worker * worker_size;
        const Gemm gemm{
            .rows = std::min(block_pixels, pixels - first),
            .depth = patches.depth(),
            .columns = filters,
            .b = packed + (group * window.tap_count() + taps_before) * tap_size(weights),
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
      context.threads().for_each(ceil_divide(pixels, block_pixels) * groups(), run_block);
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
