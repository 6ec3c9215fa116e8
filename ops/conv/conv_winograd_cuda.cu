// A 3x3 Conv on CUDA by Winograd's F(4x4, 3x3): two transforms around a batch of 36 products.
#include "ops/conv/conv_cuda.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

constexpr int side = 4;
constexpr int span = side + 2;
constexpr int64_t points = int64_t{span} * span;

template <size_t length>
using Line = std::array<float, length>;

// Each transform along one axis, for the sample points 0, 1, -1, 2, -2 and infinity.

struct WeightTransform {
  constexpr Line<span> operator()(const Line<3>& g) const {
    const float near = -(g[0] + g[2]) / 6;
    const float far = g[0] / 24 + g[2] / 6;
    return {g[0] / 4, near - g[1] / 6, near + g[1] / 6, far + g[1] / 12, far - g[1] / 12, g[2]};
  }
};

struct InputTransform {
  constexpr Line<span> operator()(const Line<span>& d) const {
    const float near_even = d[4] - 4 * d[2];
    const float near_odd = d[3] - 4 * d[1];
    const float far_even = d[4] - d[2];
    const float far_odd = 2 * (d[3] - d[1]);
    return {4 * d[0] - 5 * d[2] + d[4], near_even + near_odd, near_even - near_odd,
            far_even + far_odd,         far_even - far_odd,   4 * d[1] - 5 * d[3] + d[5]};
  }
};

struct OutputTransform {
  constexpr Line<side> operator()(const Line<span>& m) const {
    const float near_even = m[1] + m[2];
    const float near_odd = m[1] - m[2];
    const float far_even = m[3] + m[4];
    const float far_odd = m[3] - m[4];
    return {m[0] + near_even + far_even, near_odd + 2 * far_odd, near_even + 4 * far_even,
            near_odd + 8 * far_odd + m[5]};
  }
};

/// The loops have fixed lengths, so on the device they unroll and the square stays in registers.
template <int from, int to, typename Along, typename Read, typename Write>
constexpr void transform_square(const Along& along, const Read& read, const Write& write) {
  std::array<Line<to>, from> rows{};
  for (int y = 0; y < from; ++y) {
    Line<from> row{};
    for (int x = 0; x < from; ++x) {
      row[x] = read(y, x);
    }
    rows[y] = along(row);
  }
  for (int x = 0; x < to; ++x) {
    Line<from> column{};
    for (int y = 0; y < from; ++y) {
      column[y] = rows[y][x];
    }
    const Line<to> result = along(column);
    for (int y = 0; y < to; ++y) {
      write(y, x, result[y]);
    }
  }
}

/// A stretch of tiles, which are numbered by image, then row, then column.
struct Tiles {
  int64_t first;
  int64_t count;
  int64_t down;
  int64_t across;

  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  __device__ Corner corner(int64_t tile) const {
    tile += first;
    const int64_t x = peel(tile, across) * side;
    const int64_t y = peel(tile, down) * side;
    return {tile, y, x};
  }
};

// In both kernels a thread has one channel of one tile, and each point is a matrix of those.

__global__ void transform_input(ImagesAt<FloatsIn> input, Tiles tiles, int64_t pad_top,
                                int64_t pad_left, float* transformed) {
  const int64_t matrix_size = tiles.count * input.channels;
  for (const int64_t index : grid_range(matrix_size)) {
    int64_t tile = index;
    const int64_t channel = peel(tile, input.channels);
    const Tiles::Corner corner = tiles.corner(tile);
    const auto read = [&](int y, int x) {
      const int64_t from_y = corner.y + y - pad_top;
      const int64_t from_x = corner.x + x - pad_left;
      return input.contains(from_y, from_x)
                 ? input.data.as<float>()[input.offset(corner.image, from_y, from_x) + channel]
                 : 0;
    };
    transform_square<span, span>(InputTransform(), read, [&](int y, int x, float value) {
      transformed[(y * span + x) * matrix_size + index] = value;
    });
  }
}

__global__ void transform_output(const float* products, Tiles tiles, DeviceEpilogue epilogue,
                                 ImagesAt<FloatsOut> output) {
  const int64_t matrix_size = tiles.count * output.channels;
  for (const int64_t index : grid_range(matrix_size)) {
    int64_t tile = index;
    const int64_t channel = peel(tile, output.channels);
    const Tiles::Corner corner = tiles.corner(tile);
    const auto write = [&](int y, int x, float value) {
      if (output.contains(corner.y + y, corner.x + x)) {
        const int64_t at = output.offset(corner.image, corner.y + y, corner.x + x) + channel;
        output.data.as<float>()[at] = finish(value, epilogue, channel, at);
      }
    };
    transform_square<span, side>(
        OutputTransform(),
        [&](int y, int x) { return products[(y * span + x) * matrix_size + index]; }, write);
  }
}

/// To a matrix of channels by filters for each point.
void transform_weights(const Tensor& weights, float* transformed, ThreadPool& threads) {
  const int64_t filters = weights.shape()[0];
  const int64_t channels = weights.shape()[1];
  threads.for_ranges(channels * filters, points, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const float* taps =
          elements<float>(weights) + (index % filters * channels + index / filters) * 9;
      transform_square<3, span>(
          WeightTransform(), [&](int y, int x) { return taps[y * 3 + x]; },
          [&](int y, int x, float value) {
            transformed[(y * span + x) * channels * filters + index] = value;
          });
    }
  });
}

class WinogradConvolution final : public CudaConvolution {
 public:
  explicit WinogradConvolution(const Node& source) : CudaConvolution(source, {}) {}

  void prepare(Preparation& preparation) override {
    const Shape& shape = preparation.constant(1)->shape;
    packed = preparation.pack(1, "winograd4", DataType::float32, points * shape[0] * shape[1],
                              [&](const Tensor& raw, Tensor& transformed) {
                                transform_weights(raw, elements<float>(transformed),
                                                  preparation.threads());
                              });
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const auto output = images_in(shapes.output(0));
    const int64_t channels = shapes.input(0).shape()[1];
    const int64_t down = ceil_divide(output.height, side);
    const int64_t across = ceil_divide(output.width, side);
    const Tiles all{0, output.count * down * across, down, across};
    const int64_t most = std::clamp<int64_t>(
        workspace_floats() / (points * (output.channels + channels)), 1, all.count);
    return bind_to(
        shapes,
        Blas::least_workspace + scratch_for<float>(points * most * channels) +
            scratch_for<float>(points * most * output.channels),
        [all, most, window = window_of(shapes)](const Operands& operands, KernelContext& context) {
          convolve(all, most, window, operands, context);
        });
  }

 private:
  /// Takes the tiles `most` at a time.
  static void convolve(const Tiles& all, int64_t most, const Window& window,
                       const Operands& operands, KernelContext& context) {
    const auto& [input, output, weights, epilogue] = operands;
    // The output's transform would magnify TF32's rounding tenfold.
    const Blas blas = Blas(context, Blas::least_workspace).without_tf32();
    auto* transformed = context.scratch<float>(points * most * input.channels);
    auto* products = context.scratch<float>(points * most * output.channels);
    for (Tiles tiles = all; tiles.first < all.count; tiles.first += most) {
      tiles.count = std::min(most, all.count - tiles.first);
      launch_over(tiles.count * input.channels, stream_of(context), transform_input, input, tiles,
                  window.height.pad_before, window.width.pad_before, transformed);
      blas.multiply({.rows = tiles.count,
                     .depth = input.channels,
                     .columns = output.channels,
                     .a = {transformed, input.channels, tiles.count * input.channels},
                     .b = {weights, output.channels, input.channels * output.channels},
                     .c = products,
                     .c_stride = output.channels,
                     .batches = points});
      launch_over(tiles.count * output.channels, stream_of(context), transform_output, products,
                  tiles, epilogue, output);
    }
  }
};

std::optional<std::string> unless_worthwhile(const EngineRequest& request) {
  constexpr int64_t least_channels = 16;
  if (std::optional<std::string> refusal = unless_winograd(request)) {
    return refusal;
  }
  if (request.node.precision != DataType::float32) {
    return "would magnify the rounding of 16-bit floats tenfold";
  }
  const Shape& weights = request.constant(1)->shape;
  if (!request.named && std::min(weights[0], weights[1]) < least_channels) {
    return "would spend more on its transforms than it saves";
  }
  // With fewer, reading weights of four times the size takes as long as the products save.
  constexpr int64_t least_pixels = 144;
  const std::optional<Shape>& input = request.expected_shape;
  if (!request.named && input && input->element_count() < least_pixels * weights[1]) {
    return "would gain nothing at the expected size";
  }
  return std::nullopt;
}

TARE_CUDA_ENGINE = convolution_engine<WinogradConvolution>("Conv")
                       .named("winograd4", 30)
                       .unless(unless_worthwhile);

}  // namespace
}  // namespace tare::internal::cuda
