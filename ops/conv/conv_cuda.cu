// Conv on CUDA: 1x1 as one product, depthwise by a kernel of its own, and the rest by im2col.
#include "ops/conv/conv_cuda.h"

#include "ops/cpu/strided_copy.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

/// Takes the weights as [group, axis 0 within the group, axis 1, height, width] to their new
/// places.
BlockMove rearrangement(const Tensor& weights, int64_t groups, const std::array<int, 4>& order) {
  const Shape& sizes = weights.shape();
  const Shape shape{groups, sizes[0] / groups, sizes[1], sizes[2], sizes[3]};
  Region to;
  int64_t stride = 1;
  for (size_t place = order.size(); place-- > 0;) {
    to.strides[1 + order[place]] = stride;
    stride *= shape[1 + order[place]];
  }
  to.strides[0] = stride;
  return {weights.type(), shape, {0, strides_of(shape)}, to};
}

struct Geometry {
  Images<const float> input;
  Images<float> output;
  WindowAxis down;
  WindowAxis across;
};

/// A row for each of `rows` output pixels from `first` on, by tap and then by one group's channels.
struct Patches {
  /// A thread takes one column of this many rows, and so finds its tap once.
  static constexpr int64_t rows_for_a_thread = 8;

  int64_t first;
  int64_t rows;
  int64_t first_channel;
  int64_t channels;
  float* data;
};

template <int width>
__global__ void gather_patches(const __grid_constant__ Geometry job, Patches patches,
                               int64_t count) {
  const int64_t depth = job.down.kernel * job.across.kernel * patches.channels;
  for (int64_t rest : grid_range(count)) {
    const int64_t channel = peel(rest, patches.channels / width) * width;
    const int64_t tap_x = peel(rest, job.across.kernel);
    const int64_t tap_y = peel(rest, job.down.kernel);
    const int64_t first_row = rest * Patches::rows_for_a_thread;
    int64_t image = patches.first + first_row;
    int64_t x = peel(image, job.output.width);
    int64_t y = peel(image, job.output.height);
    const float* input = job.input.data + patches.first_channel + channel;
    std::array<Lanes<width>, Patches::rows_for_a_thread> column{};
    for (int64_t row = 0; row < Patches::rows_for_a_thread; ++row) {
      const int64_t from_y = job.down.position(y, tap_y);
      const int64_t from_x = job.across.position(x, tap_x);
      if (first_row + row < patches.rows && job.input.contains(from_y, from_x)) {
        column[row] = load<width>(input + job.input.offset(image, from_y, from_x));
      }
      if (++x == job.output.width) {
        x = 0;
        y = y + 1 < job.output.height ? y + 1 : 0;
        image += y == 0 ? 1 : 0;
      }
    }
    float* output = patches.data + first_row * depth +
                    (tap_y * job.across.kernel + tap_x) * patches.channels + channel;
    for (int64_t row = 0; row < Patches::rows_for_a_thread; ++row) {
      if (first_row + row < patches.rows) {
        store(column[row], output + row * depth);
      }
    }
  }
}

void gather(const Geometry& job, const Patches& patches, CudaStream& stream) {
  with_lanes(patches.channels, {job.input.data}, [&]<int width>() {
    const int64_t count = ceil_divide(patches.rows, Patches::rows_for_a_thread) * job.down.kernel *
                          job.across.kernel * patches.channels / width;
    launch_over(count, stream, gather_patches<width>, job, patches, count);
  });
}

class Im2colConvolution final : public CudaConvolution {
 public:
  explicit Im2colConvolution(const Node& source) : CudaConvolution(source, {2, 3, 1, 0}) {}

 private:
  static int64_t depth_of(const KernelShapes& shapes) {
    return count_between(shapes.input(1).shape(), 1, 4);
  }

  /// 0 if the input is the product's left side as it lies.
  int64_t pixels_at_once(const KernelShapes& shapes) const {
    if (window_of(shapes).is_pointwise() || depth_of(shapes) == 0) {
      return 0;
    }
    return std::clamp<int64_t>(workspace_floats() / depth_of(shapes), 1,
                               images_in(shapes.output(0)).pixel_count());
  }

  uint64_t blas_bytes(const KernelShapes& shapes) const {
    const Images<float> output = images_in(shapes.output(0));
    const int64_t gathered = pixels_at_once(shapes);
    return Blas::workspace_for(node, gathered > 0 ? gathered : output.pixel_count(),
                               depth_of(shapes), output.channels / groups);
  }

  uint64_t workspace_bytes(const KernelShapes& shapes) const override {
    return blas_bytes(shapes) + scratch_for<float>(pixels_at_once(shapes) * depth_of(shapes));
  }

  void convolve(KernelContext& context, const float* weights,
                FloatEpilogue epilogue) const override {
    const Window window = window_of(context);
    const Geometry job{images_in(context.input(0)), images_in(context.output(0)), window.height,
                       window.width};
    const int64_t pixels = job.output.pixel_count();
    const int64_t channels = job.input.channels / groups;
    const int64_t filters = job.output.channels / groups;
    const int64_t depth = depth_of(context);
    const int64_t gathered = pixels_at_once(context);
    const Blas blas(context, blas_bytes(context));
    auto* patches = context.scratch<float>(gathered * depth);

    for (int64_t first = 0; first < pixels; first += gathered > 0 ? gathered : pixels) {
      const int64_t rows = gathered > 0 ? std::min(gathered, pixels - first) : pixels;
      for (int64_t group = 0; group < groups; ++group) {
        Matrix left{job.input.data + group * channels, job.input.channels};
        if (gathered > 0) {
          gather(job, {first, rows, group * channels, channels, patches}, stream_of(context));
          left = {patches, depth};
        }
        const int64_t at = first * job.output.channels + group * filters;
        blas.multiply({.rows = rows,
                       .depth = depth,
                       .columns = filters,
                       .a = left,
                       .b = {weights + group * depth * filters, filters},
                       .c = job.output.data + at,
                       .c_stride = job.output.channels,
                       .bias = advanced(epilogue.bias, group * filters),
                       .residual = advanced(epilogue.residual, at)});
      }
    }
    apply_activation(epilogue.activation, context.output(0), stream_of(context));
  }
};

template <int width>
__global__ void convolve_depthwise(const __grid_constant__ Geometry job, const float* weights,
                                   FloatEpilogue epilogue, int64_t count) {
  const int64_t channels = job.output.channels;
  for (const int64_t index : grid_range(count)) {
    int64_t image = index;
    const int64_t channel = peel(image, channels / width) * width;
    const int64_t x = peel(image, job.output.width);
    const int64_t y = peel(image, job.output.height);
    const WindowAxis::Taps rows = job.down.taps_inside(y);
    const WindowAxis::Taps columns = job.across.taps_inside(x);
    const int64_t from_x = job.across.position(x, columns.begin);
    const auto taps = static_cast<int>(columns.end - columns.begin);
    const int64_t step = job.across.dilation * channels;
    Lanes<width> sums{};
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      const float* input =
          job.input.data + job.input.offset(image, job.down.position(y, i), from_x) + channel;
      const float* weight = weights + (i * job.across.kernel + columns.begin) * channels + channel;
      for (int tap = 0; tap < taps; ++tap, input += step, weight += channels) {
        const Lanes<width> values = load<width>(input);
        const Lanes<width> factors = load<width>(weight);
        for (int lane = 0; lane < width; ++lane) {
          sums.values[lane] = fmaf(values.values[lane], factors.values[lane], sums.values[lane]);
        }
      }
    }
    finish_lanes(sums, epilogue, channel, index * width, job.output.data);
  }
}

class DepthwiseConvolution final : public CudaConvolution {
 public:
  explicit DepthwiseConvolution(const Node& source) : CudaConvolution(source, {2, 3, 1, 0}) {
    groups = 1;  // So that the channels are innermost, across all the groups.
  }

 private:
  uint64_t workspace_bytes(const KernelShapes& /*shapes*/) const override { return 0; }

  void convolve(KernelContext& context, const float* weights,
                FloatEpilogue epilogue) const override {
    const Window window = window_of(context);
    const Geometry job{images_in(context.input(0)), images_in(context.output(0)), window.height,
                       window.width};
    with_lanes(job.output.channels, {job.input.data, job.output.data}, [&]<int width>() {
      const int64_t count = context.output(0).element_count() / width;
      launch_over(count, stream_of(context), convolve_depthwise<width>, job, weights, epilogue,
                  count);
    });
  }
};

TARE_CUDA_ENGINE = convolution_engine<Im2colConvolution>("Conv").named("direct", 10);
TARE_CUDA_ENGINE = convolution_engine<DepthwiseConvolution>("Conv")
                       .named("depthwise", 40)
                       .unless(unless_depthwise);

}  // namespace

CudaConvolution::CudaConvolution(const Node& source, const std::array<int, 4>& order)
    : node(source), attributes(node), groups(node.attribute<int64_t>("group", 1)), order_(order) {}

void CudaConvolution::prepare(Preparation& preparation) {
  const Constant* weights = preparation.constant(1);
  if (weights == nullptr) {
    return;
  }
  const std::string format =
      fmt::format("axes {}{}{}{} in {} groups", order_[0], order_[1], order_[2], order_[3], groups);
  const auto rearrange = [&](const Tensor& raw, Tensor& rearranged) {
    internal::StridedCopy(rearrangement(raw, groups, order_))(raw, rearranged,
                                                              preparation.threads());
  };
  packed = preparation.pack(1, format, weights->type, weights->shape.element_count(), rearrange);
}

uint64_t CudaConvolution::scratch_bytes(const KernelShapes& shapes) const {
  return scratch_for<float>(is_present(packed) ? 0 : shapes.input(1).element_count()) +
         workspace_bytes(shapes);
}

void CudaConvolution::run(KernelContext& context) const {
  Tensor weights = packed;
  if (!is_present(weights)) {
    const Tensor& raw = context.input(1);
    weights = Tensor(DataType::float32, raw.shape(), context.scratch<float>(raw.element_count()));
    StridedCopy(rearrangement(raw, groups, order_))(raw, weights, stream_of(context));
  }
  auto epilogue = FloatEpilogue::of(context.epilogue());
  epilogue.bias = context.inputs().has(2) ? elements<float>(context.input(2)) : nullptr;
  convolve(context, elements<float>(weights), epilogue);
}

}  // namespace tare::internal::cuda
