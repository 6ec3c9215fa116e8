// A 3x3 Conv by Winograd's method: one matrix product for each point of a transformed tile.
#include <algorithm>
#include <array>

#include "ops/conv/tuned_conv_cpu.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/packed_matrix.h"
#include "ops/cpu/winograd_transforms.h"

namespace tare::internal {
namespace {

constexpr int64_t line_floats = 16;

constexpr int64_t points_of(int side) { return int64_t{side + 2} * (side + 2); }

/// Pixels that lie a dilation apart make an image of their own, which is cut into tiles.
constexpr int64_t tiles_along(int64_t length, int side, int64_t dilation) {
  return std::min(dilation, length) * ceil_divide(ceil_divide(length, dilation), side);
}

/// How the tiles of one run are shared out. Each point of a block has a slot of scratch, which
/// holds a matrix of tiles by channels.
struct Schedule {
  int64_t step_down;
  int64_t step_across;
  int64_t tiles_down;
  int64_t tiles_across;
  int64_t tiles;
  /// With few tiles, the threads work through one block together and split its points, so that
  /// each weight is read once. Otherwise each thread takes whole blocks.
  bool shared;
  int64_t blocks;
  int64_t block_tiles;
  int64_t row_stride;
  int64_t slot_stride;
  /// How many slots before its left side each product is stored. One thread can overwrite the
  /// slot that it has just read, which is still in cache.
  int64_t lead;
  int64_t block_size;

  Schedule(int side, const Window& window, const KernelShapes& shapes)
      : step_down(window.height.dilation), step_across(window.width.dilation) {
    const Images<float> output = images_in(shapes.output(0));
    const int64_t channels = shapes.input(0).shape()[1];
    const int64_t threads = shapes.threads().size();
    const int64_t tile_rows = gemm_tile().rows;
    tiles_down = tiles_along(output.height, side, step_down);
    tiles_across = tiles_along(output.width, side, step_across);
    tiles = output.count * tiles_down * tiles_across;
    // The weights are streamed past each block, which must be large enough to pay for that. Those
    // that stay in L2 cost less to stream.
    const int64_t wanted = (channels * output.channels <= 4096 ? 8 : 12) * tile_rows;
    shared = threads > 1 && tiles < wanted * threads * 3 / 4;
    blocks = shared ? 1 : std::min(tiles, round_up(ceil_divide(tiles, wanted), threads));
    block_tiles = std::min(tiles, round_up(ceil_divide(tiles, blocks), tile_rows));
    blocks = ceil_divide(tiles, block_tiles);
    row_stride = round_up(std::max(channels, output.channels), line_floats);
    // An odd number of cache lines, so that a tile's points fall into different cache sets.
    slot_stride = round_up(block_tiles * row_stride, 2 * line_floats) + line_floats;
    lead = shared ? points_of(side) : 1;
    block_size = (points_of(side) + lead) * slot_stride;
  }

  WinogradTile tile(int side, int64_t index) const {
    const auto corner = [&](int64_t place, int64_t step) {
      return step == 1 ? place * side : place / step * step * side + place % step;
    };
    return {side,
            index / tiles_across / tiles_down,
            corner(index / tiles_across % tiles_down, step_down),
            corner(index % tiles_across, step_across),
            step_down,
            step_across};
  }

  bool is_dilated() const { return step_down * step_across > 1; }
};

template <int side>
class WinogradConvolution final : public TunedConvolution {
 public:
  explicit WinogradConvolution(const Node& node)
      : TunedConvolution(node, fmt::format("winograd{}", side)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Schedule schedule(side, window_of(shapes), shapes);
    const Shape& weights = shapes.input(1).shape();
    const int64_t matrix_size = PackedLayout(weights[1], weights[0]).size();
    return bind_to(shapes, schedule.block_size * (schedule.shared ? 1 : shapes.threads().size()),
                   [schedule, matrix_size, window = window_of(shapes)](const Operands& operands) {
                     convolve(schedule, window, matrix_size, operands);
                   });
  }

 private:
  static constexpr int64_t points = points_of(side);

  int64_t packed_size(const Shape& weights) const override {
    return points * PackedLayout(weights[1], weights[0]).size();
  }

  void pack(const Tensor& weights, float* packed, ThreadPool& threads) const override {
    constexpr int64_t taps = 9;
    constexpr int64_t widest_panel = 64;
    constexpr int64_t batch = 8;
    const int64_t channels = weights.shape()[1];
    const PackedLayout layout(channels, weights.shape()[0]);
    const int64_t batches = ceil_divide(channels, batch);
    threads.for_each(layout.panel_count() * batches, [&](int64_t task, int /*worker*/) {
      const int64_t panel = task / batches;
      const int64_t first = task % batches * batch;
      const int64_t count = std::min(batch, channels - first);
      const int64_t width = layout.width(panel);
      TARE_CHECK_AS(internal, width <= widest_panel, "a panel has {} columns", width);
      std::array<float, batch * taps * widest_panel> rows;
      layout.pack_rows({elements<float>(weights) + first * taps, 1, channels * taps}, count * taps,
                       panel, rows.data());
      for (int64_t index = 0; index < count; ++index) {
        transform_weights(side, &rows[index * taps * width], width,
                          packed + layout.offset(panel, first + index), layout.size());
      }
    });
  }

  /// `matrix_size` is the floats of one point's packed weights.
  static void convolve(const Schedule& schedule, const Window& window, int64_t matrix_size,
                       const Operands& operands) {
    const Images<const float>& input = operands.input;
    const Images<float>& output = operands.output;
    const int64_t slot = schedule.slot_stride;

    const auto run_block = [&](int64_t block, float* products, ThreadPool& team) {
      const int64_t first = block * schedule.block_tiles;
      const int64_t count = std::min(schedule.block_tiles, schedule.tiles - first);
      float* transformed = products + schedule.lead * slot;
      team.for_each(count, [&](int64_t index, int /*worker*/) {
        WinogradTile tile = schedule.tile(side, first + index);
        tile.y -= window.height.pad_before;
        tile.x -= window.width.pad_before;
        transform_input(input, tile, transformed + index * schedule.row_stride, slot);
      });
      team.for_each(points, [&](int64_t point, int /*worker*/) {
        const FlushDenormals flush;
        multiply({.rows = count,
                  .depth = input.channels,
                  .columns = output.channels,
                  .a = transformed + point * slot,
                  .a_stride = schedule.row_stride,
                  .b = operands.packed + point * matrix_size,
                  .c = products + point * slot,
                  .c_stride = schedule.row_stride,
                  .next_b = operands.packed + (point + 1) % points * matrix_size});
      });
      team.for_ranges(count, points * output.channels, [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end;) {
          // Without dilation, the tiles up to the end of a row make one piece for the chain.
          const int64_t left_in_row =
              schedule.tiles_across - (first + index) % schedule.tiles_across;
          const int64_t run = schedule.is_dilated() ? 1 : std::min(left_in_row, end - index);
          const WinogradTile leftmost = schedule.tile(side, first + index);
          for (WinogradTile tile = leftmost; tile.x < leftmost.x + run * side; tile.x += side) {
            transform_output(products + index++ * schedule.row_stride, slot, tile,
                             operands.epilogue, output);
          }
          if (!schedule.is_dilated()) {
            operands.epilogue.apply_chain(
                output.data + output.offset(leftmost.image, leftmost.y, leftmost.x),
                std::min(run * side, output.width - leftmost.x) * output.channels,
                std::min<int64_t>(side, output.height - leftmost.y),
                output.width * output.channels);
          }
        }
      });
    };

    if (schedule.shared) {
      run_block(0, operands.workspace, operands.threads);
    } else {
      operands.threads.for_each(schedule.blocks, [&](int64_t block, int worker) {
        ThreadPool alone(1);
        run_block(block, operands.workspace + worker * schedule.block_size, alone);
      });
    }
    if (schedule.is_dilated() && operands.epilogue.chain != nullptr) {
      operands.threads.for_ranges(output.pixel_count() * output.channels, 1,
                                  *operands.epilogue.chain);
    }
  }
};

/// The time for one convolution, in multiplications. A `side` of 1 is the direct method.
double estimate_cost(int side, const Shape& input, const Shape& weights, const Window& window) {
  // Reading a weight from memory takes as long as this many multiplications by it.
  constexpr double weight_read = 26;
  // The same for transforming one channel of one point.
  constexpr double transform = 24;
  const auto tiles = static_cast<double>(input[0]) *
                     static_cast<double>(tiles_along(input[2], side, window.height.dilation)) *
                     static_cast<double>(tiles_along(input[3], side, window.width.dilation));
  const auto products = static_cast<double>(weights[0] * weights[1]);
  const auto channels = static_cast<double>(weights[0] + weights[1]);
  return static_cast<double>(points_of(side)) *
         (products * std::max(tiles, weight_read) + (side > 1 ? transform * tiles * channels : 0));
}

template <int side>
std::optional<std::string> unless_best(const EngineRequest& request) {
  // Past this, most taps fall in the padding, which the direct engine skips.
  constexpr int64_t most_dilation = 8;
  if (std::optional<std::string> refusal = unless_winograd(request, most_dilation)) {
    return refusal;
  }
  const Shape& weights = request.constant(1)->shape;
  const Window window = WindowAttributes(request.node).of_weights(weights);
  const bool known = request.expected_shape && request.expected_shape->rank() == 4;
  const Shape input = known ? *request.expected_shape : Shape{1, 1, 64, 64};
  // Its weights take more room than those of the next smaller tile, so it must clearly win.
  constexpr double margin = 0.85;
  const double rival = std::min(estimate_cost(side / 2, input, weights, window),
                                estimate_cost(1, input, weights, window));
  if (!request.named && estimate_cost(side, input, weights, window) > margin * rival) {
    return "would gain too little at the expected size";
  }
  return std::nullopt;
}

TARE_ENGINE = tuned_convolution("Conv", create_kernel<WinogradConvolution<4>>)
                  .named("winograd4", 30)
                  .unless(unless_best<4>);
TARE_ENGINE = tuned_convolution("Conv", create_kernel<WinogradConvolution<2>>)
                  .named("winograd2", 20)
                  .unless(unless_best<2>);

}  // namespace
}  // namespace tare::internal
