// Any 2-D Conv as a matrix product: pixels by channels for 1x1, and else its windows.
#include "core/graph/small_weights.h"
#include "ops/conv/tuned_conv_cpu.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"
#include "ops/cpu/patch_product.h"
#include "ops/cpu/window_product.h"

namespace tare::internal {
namespace {

class DirectConvolution final : public TunedConvolution {
 public:
  explicit DirectConvolution(const Node& node, DataType stored = DataType::float32)
      : TunedConvolution(node, "direct", stored) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Window window = window_of(shapes);
    const Shape& weights = shapes.input(1).shape();
    const int64_t pixels = images_in(shapes.output(0)).pixel_count();
    if (window.is_pointwise() && groups() == 1) {
      const GemmBlocks blocks(pixels, weights[1], weights[0], shapes.threads());
      return bind_to(shapes, 0, [blocks](const Operands& operands) {
        multiply(product_of(operands, operands.input.channels), blocks, operands.threads);
      });
    }
    if (const auto product = WindowProduct::if_better(window, weights, groups())) {
      const int64_t depth = weights[1] * window.tap_count();
      return bind_to(shapes, product->scratch_size() * shapes.threads().size(),
                     [product = *product, depth](const Operands& operands) {
                       convolve(product, depth, operands);
                     });
    }
    const WindowAxis& down = window.height;
    const WindowAxis& across = window.width;
    const PatchProduct patches({down.kernel, 0, down.dilation}, {across.kernel, 0, across.dilation},
                               weights[1], groups() == 1);
    // Blocks that share rows gather them twice, so there are no more tasks than threads.
    const GemmBlocks blocks(pixels, patches.depth() * groups(), weights[0] / groups(),
                            shapes.threads().size());
    const Gathering gathering{patches,
                              {down.output, across.output, down.stride, across.stride,
                               -down.pad_before, -across.pad_before},
                              blocks,
                              layout_of(weights).size(),
                              patches.scratch_size(blocks.most_rows())};
    return bind_to(shapes, gathering.worker_size * shapes.threads().size(),
                   [this, gathering](const Operands& operands) { convolve(gathering, operands); });
  }

 private:
  struct Gathering {
    PatchProduct patches;
    PatchGrid grid;
    GemmBlocks blocks;
    /// The floats of one group's packed weights, and of one thread's workspace.
    int64_t group_size;
    int64_t worker_size;
  };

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

  /// There is one group.
  void pack_halves(const Tensor& weights, Tensor& packed, ThreadPool& threads) const override {
    const PackedLayout layout = layout_of(weights.shape());
    const int64_t channels = weights.shape()[1];
    const int64_t taps = layout.depth() / channels;
    TypeList<Float16, BFloat16>::visit(packed.type(), [&]<typename Half>() {
      threads.for_each(layout.panel_count(), [&](int64_t panel, int /*worker*/) {
        const float* filters =
            elements<float>(weights) + layout.first_column(panel) * layout.depth();
        Half* next = elements<Half>(packed) + layout.offset(panel, 0);
        for (int64_t row = 0; row < layout.depth(); ++row) {
          const float* source = filters + row % channels * taps + row / channels;
          for (int64_t column = 0; column < layout.width(panel); ++column) {
            *next++ = Half(column < layout.columns_in(panel) ? source[column * layout.depth()] : 0);
          }
        }
      });
    });
  }

  static Gemm product_of(const Operands& operands, int64_t depth) {
    return {.rows = operands.output.pixel_count(),
            .depth = depth,
            .columns = operands.output.channels,
            .a = operands.input.data,
            .a_stride = operands.input.channels,
            .b = operands.packed,
            .c = operands.output.data,
            .c_stride = operands.output.channels,
            .epilogue = operands.epilogue};
  }

  static void convolve(const WindowProduct& product, int64_t depth, const Operands& operands) {
    Gemm whole = product_of(operands, depth);
    whole.a = nullptr;
    operands.threads.for_each(
        operands.input.count * product.blocks_in_an_image(), [&](int64_t block, int worker) {
          product.multiply(whole, operands.input, block,
                           operands.workspace + worker * product.scratch_size());
        });
  }

  void convolve(const Gathering& gathering, const Operands& operands) const {
    Gemm whole = product_of(operands, gathering.patches.depth());
    whole.a = nullptr;
    const int64_t channels = operands.input.channels / groups();
    const int64_t filters = operands.output.channels / groups();
    // One task takes all the groups of a block, because they read the same pixels.
    operands.threads.for_each(gathering.blocks.count(), [&](int64_t task, int worker) {
      const GemmBlocks::Block block = gathering.blocks[task];
      for (int64_t group = 0; group < groups(); ++group) {
        const FlushDenormals flush;
        Gemm of_group = block_of(whole, {0, whole.rows, group * filters, filters});
        of_group.b = whole.b + group * gathering.group_size;
        of_group.next_b = nullptr;
        gathering.patches.multiply(block_of(of_group, block), operands.input, group * channels,
                                   gathering.grid, block.row,
                                   operands.workspace + worker * gathering.worker_size);
      }
      const int64_t spans = block.columns == filters ? 1 : groups();
      for (int64_t span = 0; span < spans; ++span) {
        whole.epilogue.apply_chain(block_of(whole, block).c + span * filters,
                                   block.columns * groups() / spans, block.rows, whole.c_stride);
      }
    });
  }
};

TARE_ENGINE = tuned_convolution("Conv", create_kernel<DirectConvolution>)
                  .named("direct", 10)
                  .unless(unless_planar);

/// For large filters that the file has in that type.
EngineBuilder keeping_filters_in(DataType stored) {
  const auto refusal = [stored](const EngineRequest& request) -> std::optional<std::string> {
    const Constant* weights = request.constant(1);
    if (weights != nullptr && request.model.values[request.node.inputs[1]].widened_from == stored &&
        weights->shape.element_count() >= small_weights::least_small_filters &&
        request.node.attribute<int64_t>("group", 1) == 1) {
      return unless_planar(request);
    }
    return "takes only large filters of that type, in one group";
  };
  return tuned_convolution("Conv",
                           [stored](const Node& node) {
                             return std::make_unique<DirectConvolution>(node, stored);
                           })
      .refines("direct", fmt::format("direct_{}", name_of(stored)))
      .unless(refusal);
}

TARE_ENGINE = keeping_filters_in(DataType::float16);
TARE_ENGINE = keeping_filters_in(DataType::bfloat16);

}  // namespace
}  // namespace tare::internal
