// Conv on CUDA: 1x1 as one product, depthwise by a kernel of its own, and the rest by im2col.
// Groups are a batch of products.
#include "ops/conv/conv_cuda.h"

#include "ops/cpu/strided_copy.h"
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

/// A row for each of `rows` output pixels from `first` on, by group, tap and channel.
struct Patches {
  /// A thread takes one column of this many rows, and so finds its tap once.
  static constexpr int64_t rows_for_a_thread = 8;

  int64_t first;
  int64_t rows;
  int64_t groups;
  /// Of one group.
  int64_t channels;
  FloatsOut data;
};

template <int width>
__global__ void gather_patches(const __grid_constant__ Geometry job, Patches patches,
                               int64_t count) {
  const int64_t depth = job.down.kernel * job.across.kernel * job.input.channels;
  for (int64_t rest : grid_range(count)) {
    const int64_t channel = peel(rest, patches.channels / width) * width;
    const int64_t tap_x = peel(rest, job.across.kernel);
    const int64_t tap_y = peel(rest, job.down.kernel);
    const int64_t group = patches.groups > 1 ? peel(rest, patches.groups) : 0;
    const int64_t first_row = rest * Patches::rows_for_a_thread;
    int64_t image = patches.first + first_row;
    int64_t x = peel(image, job.output.width);
    int64_t y = peel(image, job.output.height);
    const FloatsIn input = job.input.data + group * patches.channels + channel;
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
    const int64_t tap = (group * job.down.kernel + tap_y) * job.across.kernel + tap_x;
    const FloatsOut output = patches.data + first_row * depth + tap * patches.channels + channel;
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
                          job.across.kernel * job.input.channels / width;
    launch_over(count, stream, gather_patches<width>, job, patches, count);
  });
}

/// The results of a batch of products, by group, row and filter, and the pixels that they are for.
struct GroupResults {
  float* data;
  int64_t first;
  int64_t rows;
  int64_t filters;
};

template <int width>
__global__ void interleave_groups(GroupResults results, ImagesAt<FloatsOut> output,
                                  DeviceEpilogue epilogue) {
  for (int64_t row : grid_range(results.rows * output.channels / width)) {
    const int64_t channel = peel(row, output.channels / width) * width;
    int64_t group = channel;
    const int64_t filter = peel(group, results.filters);
    finish_lanes(
        load<width>(results.data + (group * results.rows + row) * results.filters + filter),
        epilogue, channel, (results.first + row) * output.channels + channel, output.data);
  }
}

class Im2colConvolution final : public CudaConvolution {
 public:
  explicit Im2colConvolution(const Node& source) : CudaConvolution(source, {0, 2, 3, 1}) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const auto output = images_in(shapes.output(0));
    Schedule schedule{window_of(shapes), count_between(shapes.input(1).shape(), 1, 4)};
    schedule.patch_floats = schedule.window.is_pointwise() ? 0 : groups * schedule.depth;
    schedule.result_floats = groups > 1 ? output.channels : 0;
    const int64_t floats = schedule.patch_floats + schedule.result_floats;
    schedule.pixels =
        floats > 0 ? std::clamp<int64_t>(workspace_floats() / floats, 1, output.pixel_count())
                   : output.pixel_count();
    schedule.blas_bytes =
        Blas::workspace_for(node, schedule.pixels, schedule.depth, output.channels);
    return bind_to(
        shapes,
        schedule.blas_bytes +
            scratch_for_floats(shapes.input(0).type(), schedule.pixels * schedule.patch_floats) +
            scratch_for<float>(schedule.pixels * schedule.result_floats),
        [this, schedule](const Operands& operands, KernelContext& context) {
          convolve(schedule, operands, context);
        });
  }

 private:
  struct Schedule {
    Window window;
    /// Of one group's product.
    int64_t depth;
    /// The scratch for each pixel. There are no patches if the input is the product's left side as
    /// it lies, and no results if one group writes straight to the output.
    int64_t patch_floats = 0;
    int64_t result_floats = 0;
    /// Those that are done at once.
    int64_t pixels = 0;
    uint64_t blas_bytes = 0;
  };

  void convolve(const Schedule& schedule, const Operands& operands, KernelContext& context) const {
    const auto& [window, depth, patch_floats, result_floats, pixels, blas_bytes] = schedule;
    const auto& [input, output, weights, epilogue] = operands;
    const Geometry job{input, output, window.height, window.width};
    const int64_t filters = output.channels / groups;
    const Blas blas(context, blas_bytes);
    const FloatsOut patches = scratch_floats(context, input.data.type, pixels * patch_floats);
    auto* results = context.scratch<float>(pixels * result_floats);

    for (int64_t first = 0; first < output.pixel_count(); first += pixels) {
      const int64_t rows = std::min(pixels, output.pixel_count() - first);
      Product product{.rows = rows,
                      .depth = depth,
                      .columns = filters,
                      .a = {input.data + first * input.channels, input.channels, depth},
                      .b = {weights, depth, depth * filters, true},
                      .c = results,
                      .c_stride = filters,
                      .batches = groups};
      if (patch_floats > 0) {
        gather(job, {first, rows, groups, input.channels / groups, patches}, stream_of(context));
        product.a = {patches, patch_floats, depth};
      }
      if (groups == 1) {
        product.c = output.data + first * filters;
        product.bias = epilogue.bias;
        product.residual = advanced(epilogue.residual, first * filters);
      }
      blas.multiply(product);
      if (groups > 1) {
        interleave({results, first, rows, filters}, operands, stream_of(context));
      }
    }
    if (groups == 1) {
      apply_activation(epilogue.activation, context.output(0), stream_of(context));
    }
  }

  static void interleave(const GroupResults& results, const Operands& operands,
                         CudaStream& stream) {
    with_lanes(results.filters, {operands.output.data}, [&]<int width>() {
      launch_over(results.rows * operands.output.channels / width, stream, interleave_groups<width>,
                  results, operands.output, operands.epilogue);
    });
  }
};

template <int width>
__global__ void convolve_depthwise(const __grid_constant__ Geometry job, FloatsIn weights,
                                   DeviceEpilogue epilogue, int64_t count) {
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
      FloatsIn input =
          job.input.data + job.input.offset(image, job.down.position(y, i), from_x) + channel;
      FloatsIn weight = weights + (i * job.across.kernel + columns.begin) * channels + channel;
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

  BoundKernel bind(const KernelShapes& shapes) const override {
    return bind_to(shapes, 0,
                   [window = window_of(shapes)](const Operands& operands, KernelContext& context) {
                     convolve(window, operands, context);
                   });
  }

 private:
  static void convolve(const Window& window, const Operands& operands, KernelContext& context) {
    const Geometry job{operands.input, operands.output, window.height, window.width};
    with_lanes(job.output.channels, {job.input.data, job.output.data}, [&]<int width>() {
      const int64_t count = context.output(0).element_count() / width;
      launch_over(count, stream_of(context), convolve_depthwise<width>, job, operands.weights,
                  operands.epilogue, count);
    });
  }
};

TARE_CUDA_ENGINE = convolution_engine<Im2colConvolution>("Conv").named("direct", 10);
TARE_CUDA_ENGINE = convolution_engine<DepthwiseConvolution>("Conv")
                       .named("depthwise", 40)
                       .unless(unless_depthwise);

}  // namespace

std::unique_ptr<CudaConvolution> create_im2col_convolution(const Node& node) {
  return std::make_unique<Im2colConvolution>(node);
}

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

std::optional<StridedCopy> CudaConvolution::rearranging_copy(const KernelShapes& shapes) const {
  if (packed) {
    return std::nullopt;
  }
  return StridedCopy(rearrangement(shapes.input(1), groups, order_));
}

CudaConvolution::Operands CudaConvolution::operands_of(
    KernelContext& context, const std::optional<StridedCopy>& rearrange) const {
  FloatsIn weights = floats_in(weights_in(context));
  if (rearrange) {
    const Tensor& raw = context.input(1);
    Tensor fresh(raw.type(), raw.shape(),
                 scratch_floats(context, raw.type(), raw.element_count()).address);
    (*rearrange)(raw, fresh, stream_of(context));
    weights = floats_in(fresh);
  }
  auto epilogue = DeviceEpilogue::of(context.epilogue());
  epilogue.bias = floats_in(context.inputs().find(2));
  const Tensor& input = context.input(0);
  Tensor& output = context.output(0);
  return {images_at(floats_in(input), input.shape()), images_at(floats_out(output), output.shape()),
          weights, epilogue};
}

}  // namespace tare::internal::cuda
