// ConvTranspose on CUDA. A product spreads each input pixel over the taps, and each output element
// then collects its own terms, so no two threads add to one place.
#include "ops/conv/conv_cuda.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

/// Some rows of the output, numbered across all the images.
struct Band {
  ImagesAt<FloatsOut> output;
  WindowAxis down;
  WindowAxis across;
  int64_t first_row;
  int64_t rows;
  /// The first input row that `spread` holds, numbered the same way.
  int64_t first_input_row;
  /// The floats of `spread` that each group has.
  int64_t group_stride;
  /// Of one group.
  int64_t filters;
};

template <int width>
__global__ void collect_taps(const __grid_constant__ Band band, const float* spread,
                             DeviceEpilogue epilogue) {
  for (int64_t image : grid_range(band.rows * band.output.width * band.output.channels / width)) {
    const int64_t channel = peel(image, band.output.channels / width) * width;
    int64_t group = channel;
    const int64_t filter = peel(group, band.filters);
    const float* taps = spread + group * band.group_stride + filter;
    const int64_t x = peel(image, band.output.width);
    image += band.first_row;
    const int64_t y = peel(image, band.output.height);
    Lanes<width> sums{};
    for (int64_t i = 0; i < band.down.kernel; ++i) {
      const int64_t from_y = band.down.transposed_source(y, i);
      for (int64_t j = 0; j < band.across.kernel && from_y >= 0; ++j) {
        if (const int64_t from_x = band.across.transposed_source(x, j); from_x >= 0) {
          const int64_t pixel =
              (image * band.down.input + from_y - band.first_input_row) * band.across.input +
              from_x;
          const Lanes<width> terms = load<width>(
              taps + ((pixel * band.down.kernel + i) * band.across.kernel + j) * band.filters);
          for (int lane = 0; lane < width; ++lane) {
            sums.values[lane] += terms.values[lane];
          }
        }
      }
    }
    const int64_t at = band.output.offset(image, y, x) + channel;
    finish_lanes(sums, epilogue, channel, at, band.output.data);
  }
}

/// The input rows that reach an output row, both numbered across all the images. Neither end ever
/// falls as the row rises.
WindowAxis::Taps sources_of(const WindowAxis& down, int64_t row) {
  const int64_t place = row % down.output + down.pad_before;
  const int64_t begin = ceil_divide(std::max<int64_t>(place - down.extent() + 1, 0), down.stride);
  const int64_t base = row / down.output * down.input;
  return {base + std::min(begin, down.input), base + std::min(place / down.stride + 1, down.input)};
}

class TransposedConvolution final : public CudaConvolution {
 public:
  explicit TransposedConvolution(const Node& source) : CudaConvolution(source, {0, 2, 3, 1}) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const auto input = images_in(shapes.input(0));
    const Window window =
        attributes.transposed_over(shapes.input(0).shape(), shapes.input(1).shape());
    const int64_t columns = count_between(shapes.input(1).shape(), 1, 4);
    const int64_t fitting = workspace_floats() / (groups * input.width * columns);
    const int64_t least = ceil_divide(window.height.extent(), window.height.stride);
    const Schedule schedule{window, columns,
                            std::min(std::max(fitting, least), input.count * input.height)};
    return bind_to(shapes,
                   Blas::least_workspace + scratch_for<float>(groups * schedule.spread_size()),
                   [this, schedule](const Operands& operands, KernelContext& context) {
                     convolve(schedule, operands, context);
                   });
  }

 private:
  struct Schedule {
    Window window;
    /// What each input pixel is spread over: the taps, and one group's filters.
    int64_t columns;
    /// The input rows that are spread at once.
    int64_t capacity;

    /// Of one group.
    int64_t spread_size() const { return capacity * window.width.input * columns; }
  };

  void convolve(const Schedule& schedule, const Operands& operands, KernelContext& context) const {
    const ImagesAt<FloatsIn>& input = operands.input;
    const int64_t channels = input.channels / groups;
    const int64_t columns = schedule.columns;
    const Blas blas(context, Blas::least_workspace);
    auto* spread = context.scratch<float>(groups * schedule.spread_size());
    Band band{.output = operands.output,
              .down = schedule.window.height,
              .across = schedule.window.width,
              .filters = operands.output.channels / groups};

    for (const int64_t all_rows = band.output.count * band.output.height; band.first_row < all_rows;
         band.first_row += band.rows) {
      band.first_input_row = sources_of(band.down, band.first_row).begin;
      const auto input_rows = [&](int64_t rows) {
        return sources_of(band.down, band.first_row + rows - 1).end - band.first_input_row;
      };
      for (band.rows = 1; band.first_row + band.rows < all_rows &&
                          input_rows(band.rows + 1) <= schedule.capacity;) {
        ++band.rows;
      }
      const int64_t pixels = input_rows(band.rows) * input.width;
      if (pixels > 0) {
        blas.multiply(
            {.rows = pixels,
             .depth = channels,
             .columns = columns,
             .a = {input.data + input.offset(0, band.first_input_row, 0), input.channels, channels},
             .b = {operands.weights, columns, channels * columns},
             .c = spread,
             .c_stride = columns,
             .batches = groups});
      }
      band.group_stride = pixels * columns;
      with_lanes(band.filters, {band.output.data}, [&]<int width>() {
        launch_over(band.rows * band.output.width * band.output.channels / width,
                    stream_of(context), collect_taps<width>, band, spread, operands.epilogue);
      });
    }
  }
};

TARE_CUDA_ENGINE = convolution_engine<TransposedConvolution>("ConvTranspose").named("direct", 10);

}  // namespace
}  // namespace tare::internal::cuda
