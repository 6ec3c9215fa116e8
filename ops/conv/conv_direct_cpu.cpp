// Any 2-D Conv as a matrix product: pixels by channels for 1x1, and else gathered patches.
#include <vector>

#include "ops/conv/tuned_conv_cpu.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"
#include "ops/cpu/patch_product.h"

namespace tare::internal {
namespace {

class DirectConvolution final : public TunedConvolution {
 public:
  explicit DirectConvolution(const Node& node) : TunedConvolution(node, "direct") {}

 private:
  /// Of one group. Its rows go by tap, then channel.
  PackedLayout layout_of(const Shape& weights) const {
    return {weights[1] * weights[2] * weights[3], weights[0] / groups()};
  }

  int64_t packed_size(const Shape& weights) const override {
    return layout_of(weights).size() * groups();
  }

  void pack(const Tensor& weights, float* packed, ThreadPool& threads) const override {
    const Shape& shape = weights.shape();
    const PackedLayout layout = layout_of(shape);
    const int64_t channels = shape[1];
    const int64_t taps = shape[2] * shape[3];
    threads.for_each(groups() * layout.panel_count(), [&](int64_t task, int /*worker*/) {
      const int64_t group = task / layout.panel_count();
      const int64_t panel = task % layout.panel_count();
      const float* source = elements<float>(weights) + weights.element_count() / groups() * group;
      for (int64_t tap = 0; tap < taps && channels > 0; ++tap) {
        layout.pack_rows({source + tap, taps, channels * taps}, channels, panel,
                         packed + group * layout.size() + layout.offset(panel, tap * channels));
      }
    });
  }

  PatchProduct patches_of(const Window& window, const Shape& weights) const {
    PatchProduct patches(weights[1], groups() == 1);
    for (int64_t y = 0; y < window.height.kernel; ++y) {
      for (int64_t x = 0; x < window.width.kernel; ++x) {
        patches.add_tap(y * window.height.dilation, x * window.width.dilation);
      }
    }
    return patches;
  }

  /// Blocks that share rows gather them twice, so there are no more tasks than threads.
  GemmBlocks blocks_of(const KernelShapes& shapes, int64_t depth) const {
    const Images<float> output = images_in(shapes.output(0));
    return {output.pixel_count(), depth, output.channels / groups(),
            ceil_divide<int64_t>(shapes.threads().size(), groups())};
  }

  int64_t workspace_size(const KernelShapes& shapes) const override {
    const Window window = window_of(shapes);
    if (window.is_pointwise() && groups() == 1) {
      return 0;
    }
    const PatchProduct patches = patches_of(window, shapes.input(1).shape());
    return patches.scratch_size(blocks_of(shapes, patches.depth()).most_rows()) *
           shapes.threads().size();
  }

  void convolve(KernelContext& context, const float* packed, const FloatEpilogue& epilogue,
                float* workspace) const override {
    const Images<const float> input = images_in(context.input(0));
    const Images<float> output = images_in(context.output(0));
    const Shape& weights = context.input(1).shape();
    const Window window = window_of(context);
    const Gemm whole{.rows = output.pixel_count(),
                     .depth = weights[1] * window.tap_count(),
                     .columns = output.channels,
                     .a = input.data,
                     .a_stride = input.channels,
                     .b = packed,
                     .c = output.data,
                     .c_stride = output.channels,
                     .epilogue = epilogue};
    if (window.is_pointwise() && groups() == 1) {
      multiply(whole, {whole.rows, whole.depth, whole.columns, context.threads()},
               context.threads());
    } else {
      convolve_patches(context, window, whole, workspace);
    }
  }

  void convolve_patches(KernelContext& context, const Window& window, Gemm whole,
                        float* workspace) const {
    const Images<const float> input = images_in(context.input(0));
    const Shape& weights = context.input(1).shape();
    const PatchProduct patches = patches_of(window, weights);
    const GemmBlocks blocks = blocks_of(context, whole.depth);
    const PatchGrid grid{window.height.output, window.width.output,       window.height.stride,
                         window.width.stride,  -window.height.pad_before, -window.width.pad_before};
    const int64_t filters = weights[0] / groups();
    const int64_t group_size = layout_of(weights).size();
    const int64_t scratch_size = patches.scratch_size(blocks.most_rows());
    whole.a = nullptr;
    // The groups of one block follow each other, because they read the same pixels.
    context.threads().for_each(blocks.count() * groups(), [&](int64_t task, int worker) {
      const FlushDenormals flush;
      const int64_t group = task % groups();
      const GemmBlocks::Block block = blocks[task / groups()];
      Gemm of_group = block_of(whole, {0, whole.rows, group * filters, filters});
      of_group.b = whole.b + group * group_size;
      of_group.next_b = nullptr;
      patches.multiply(block_of(of_group, block), input, group * weights[1], grid, block.row,
                       workspace + worker * scratch_size);
    });
  }
};

TARE_ENGINE = tuned_convolution("Conv", create_kernel<DirectConvolution>)
                  .named("direct", 10)
                  .unless(unless_planar);

}  // namespace
}  // namespace tare::internal
