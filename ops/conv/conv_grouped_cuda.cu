// Conv in narrow groups, as one kernel. Their products are too thin for cuBLAS, and their patches
// would take longer to write than the sums take to compute.
#include "ops/conv/conv_cuda.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

/// A thread takes this many neighbours in a row, so that each weight it loads serves them all.
constexpr int pixels_for_a_thread = 4;

template <int width>
using PixelLanes = std::array<Lanes<width>, pixels_for_a_thread>;

struct GroupSizes {
  int64_t channels;
  int64_t filters;
};

/// Adds the terms of `depth` channels, whose weights are `stride` apart.
template <int width, int depth>
__device__ __forceinline__ void add_channels(PixelLanes<width>& sums,
                                             const PixelLanes<depth>& values, FloatsIn weights,
                                             int64_t stride) {
#pragma unroll
  for (int channel = 0; channel < depth; ++channel) {
    const Lanes<width> factors = load<width>(weights + channel * stride);
#pragma unroll
    for (int pixel = 0; pixel < pixels_for_a_thread; ++pixel) {
#pragma unroll
      for (int lane = 0; lane < width; ++lane) {
        float& sum = sums[pixel].values[lane];
        sum = fmaf(values[pixel].values[channel], factors.values[lane], sum);
      }
    }
  }
}

/// Adds one tap's terms for the pixels whose first reads `row` at `from_x`.
template <int width, int depth>
__device__ __forceinline__ void add_tap(PixelLanes<width>& sums, const Geometry& job, int channels,
                                        FloatsIn row, int64_t from_x, FloatsIn weights) {
  std::array<FloatsIn, pixels_for_a_thread> sources{};
#pragma unroll
  for (int pixel = 0; pixel < pixels_for_a_thread; ++pixel) {
    const int64_t x = from_x + pixel * job.across.stride;
    sources[pixel] = x >= 0 && x < job.input.width ? row + x * job.input.channels : FloatsIn();
  }
  for (int channel = 0; channel < channels; channel += depth) {
    PixelLanes<depth> values{};
#pragma unroll
    for (int pixel = 0; pixel < pixels_for_a_thread; ++pixel) {
      if (sources[pixel]) {
        values[pixel] = load<depth>(sources[pixel] + channel);
      }
    }
    add_channels<width, depth>(sums, values, weights + channel * job.output.channels,
                               job.output.channels);
  }
}

/// A thread takes `width` filters of one group, and loads `depth` channels at a time.
template <int width, int depth>
__global__ void convolve_groups(const __grid_constant__ Geometry job, GroupSizes sizes,
                                FloatsIn weights, DeviceEpilogue epilogue, int64_t count) {
  const int64_t tap_stride = sizes.channels * job.output.channels;
  for (int64_t image : grid_range(count)) {
    const int64_t filter = peel(image, job.output.channels / width) * width;
    const int64_t x =
        peel(image, ceil_divide(job.output.width, pixels_for_a_thread)) * pixels_for_a_thread;
    const int64_t y = peel(image, job.output.height);
    int64_t group = filter;
    peel(group, sizes.filters);
    const WindowAxis::Taps rows = job.down.taps_inside(y);
    PixelLanes<width> sums{};
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      const FloatsIn row = job.input.data + job.input.offset(image, job.down.position(y, i), 0) +
                           group * sizes.channels;
      for (int64_t j = 0; j < job.across.kernel; ++j) {
        add_tap<width, depth>(sums, job, static_cast<int>(sizes.channels), row,
                              job.across.position(x, j),
                              weights + (i * job.across.kernel + j) * tap_stride + filter);
      }
    }
#pragma unroll
    for (int pixel = 0; pixel < pixels_for_a_thread; ++pixel) {
      if (x + pixel < job.output.width) {
        finish_lanes(sums[pixel], epilogue, filter, job.output.offset(image, y, x + pixel) + filter,
                     job.output.data);
      }
    }
  }
}

class GroupedConvolution final : public CudaConvolution {
 public:
  static std::optional<std::string> unless_narrow(const EngineRequest& request) {
    constexpr int64_t most_channels = 32;
    const Constant* weights = request.constant(1);
    if (weights == nullptr || request.node.attribute<int64_t>("group", 1) < 2 ||
        unless_planar(request) || weights->shape[1] > most_channels) {
      return fmt::format("takes only constant 2-D weights in groups of up to {} channels",
                         most_channels);
    }
    return std::nullopt;
  }

  explicit GroupedConvolution(const Node& source) : CudaConvolution(source, {2, 3, 1, 0}) {
    groups = 1;  // So that the filters are innermost, across all the groups.
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& weights = shapes.input(1).shape();
    const GroupSizes sizes{weights[1], weights[0] / node.required("group")};
    return bind_to(
        shapes, 0,
        [window = window_of(shapes), sizes](const Operands& operands, KernelContext& context) {
          const Geometry job{operands.input, operands.output, window.height, window.width};
          convolve(job, sizes, operands, stream_of(context));
        });
  }

 private:
  static void convolve(const Geometry& job, GroupSizes sizes, const Operands& operands,
                       CudaStream& stream) {
    const ImagesAt<FloatsOut>& output = job.output;
    const bool loads_four = sizes.channels % 4 == 0 && is_aligned(job.input.data.address);
    with_lanes(sizes.filters, {output.data}, [&]<int width>() {
      const int64_t count = output.count * output.height *
                            ceil_divide(output.width, pixels_for_a_thread) * output.channels /
                            width;
      const auto kernel = loads_four ? &convolve_groups<width, 4> : &convolve_groups<width, 1>;
      launch_over(count, stream, kernel, job, sizes, operands.weights, operands.epilogue, count);
    });
  }
};

TARE_CUDA_ENGINE = convolution_engine<GroupedConvolution>("Conv")
                       .named("grouped", 35)
                       .unless(GroupedConvolution::unless_narrow);

}  // namespace
}  // namespace tare::internal::cuda
