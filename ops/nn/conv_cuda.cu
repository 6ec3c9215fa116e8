// Conv on CUDA: 1x1 as one product, depthwise by a kernel of its own, and the rest by im2col.
#include "ops/nn/conv_cuda.h"

#include "ops/cpu/strided_copy.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

/// The weights as [group, axis 0 within the group, axis 1, height, width], and their new places.
struct Rearrangement {
  Shape shape;
  Region from;
  Region to;

  Rearrangement(const Shape& weights, int64_t groups, const std::array<int, 4>& order)
      : shape{groups, weights[0] / groups, weights[1], weights[2], weights[3]},
        from{0, strides_of(shape)} {
    int64_t stride = 1;
    for (size_t place = order.size(); place-- > 0;) {
      to.strides[1 + order[place]] = stride;
      stride *= shape[1 + order[place]];
    }
    to.strides[0] = stride;
  }
};

struct Geometry {
  Images<const float> input;
  Images<float> output;
  WindowAxis down;
  WindowAxis across;
};

/// A row for each output pixel from `first` on, by tap and then by one group's channels.
__global__ void gather_patches(const __grid_constant__ Geometry job, int64_t first, int64_t count,
                               int64_t first_channel, int64_t channels, float* patches) {
  for (const int64_t index : grid_range(count)) {
    int64_t rest = index;
    const int64_t channel = first_channel + peel(rest, channels);
    const int64_t tap_x = peel(rest, job.across.kernel);
    const int64_t tap_y = peel(rest, job.down.kernel);
    rest += first;
    const int64_t x = job.across.position(peel(rest, job.output.width), tap_x);
    const int64_t y = job.down.position(peel(rest, job.output.height), tap_y);
    patches[index] =
        job.input.contains(y, x) ? job.input.data[job.input.offset(rest, y, x) + channel] : 0;
  }
}

class Im2colConvolution final : public CudaConvolution {
 public:
  explicit Im2colConvolution(const Node& node) : CudaConvolution(node, {2, 3, 1, 0}) {}

 private:
  static int64_t depth_of(const KernelContext& context) {
    return count_between(context.input(1).shape(), 1, 4);
  }

  /// 0 if the input is the product's left side as it lies.
  int64_t pixels_at_once(const KernelContext& context) const {
    if (window_of(context).is_pointwise() || depth_of(context) == 0) {
      return 0;
    }
    return std::clamp<int64_t>(workspace_floats / depth_of(context), 1,
                               images_in(context.output(0)).pixel_count());
  }

  uint64_t workspace_bytes(const KernelContext& context) const override {
    return Blas::scratch_bytes(multiplications_of(context)) +
           scratch_for<float>(pixels_at_once(context) * depth_of(context));
  }

  void convolve(KernelContext& context, const float* weights, Epilogue epilogue) const override {
    const Window window = window_of(context);
    const Geometry job{images_in(context.input(0)), images_in(context.output(0)), window.height,
                       window.width};
    const int64_t pixels = job.output.pixel_count();
    const int64_t channels = job.input.channels / groups;
    const int64_t filters = job.output.channels / groups;
    const int64_t depth = depth_of(context);
    const int64_t gathered = pixels_at_once(context);
    const Blas blas(context, multiplications_of(context));
    auto* patches = context.scratch<float>(gathered * depth);
    const float beta = beta_for_residual(epilogue, context.output(0));

    for (int64_t first = 0; first < pixels; first += gathered > 0 ? gathered : pixels) {
      const int64_t rows = gathered > 0 ? std::min(gathered, pixels - first) : pixels;
      for (int64_t group = 0; group < groups; ++group) {
        Matrix left{job.input.data + group * channels, job.input.channels};
        if (gathered > 0) {
          launch_over(rows * depth, stream_of(context), gather_patches, job, first, rows * depth,
                      group * channels, channels, patches);
          left = {patches, depth};
        }
        blas.multiply({.rows = rows,
                       .depth = depth,
                       .columns = filters,
                       .a = left,
                       .b = {weights + group * depth * filters, filters},
                       .c = job.output.data + first * job.output.channels + group * filters,
                       .c_stride = job.output.channels,
                       .beta = beta});
      }
    }
    apply_epilogue(epilogue, context.output(0), job.output.channels, stream_of(context));
  }
};

__global__ void convolve_depthwise(const __grid_constant__ Geometry job, const float* weights,
                                   Epilogue epilogue) {
  const int64_t channels = job.output.channels;
  for (const int64_t index : grid_range(job.output.pixel_count() * channels)) {
    int64_t image = index;
    const int64_t channel = peel(image, channels);
    const int64_t x = peel(image, job.output.width);
    const int64_t y = peel(image, job.output.height);
    float sum = 0;
    for (int64_t i = 0; i < job.down.kernel; ++i) {
      for (int64_t j = 0; j < job.across.kernel; ++j) {
        const int64_t from_y = job.down.position(y, i);
        const int64_t from_x = job.across.position(x, j);
        if (job.input.contains(from_y, from_x)) {
          sum = fmaf(job.input.data[job.input.offset(image, from_y, from_x) + channel],
                     weights[(i * job.across.kernel + j) * channels + channel], sum);
        }
      }
    }
    job.output.data[index] = finish(sum, epilogue, channel, index);
  }
}

class DepthwiseConvolution final : public CudaConvolution {
 public:
  explicit DepthwiseConvolution(const Node& node) : CudaConvolution(node, {2, 3, 1, 0}) {
    groups = 1;  // So that the channels are innermost, across all the groups.
  }

 private:
  uint64_t workspace_bytes(const KernelContext& /*context*/) const override { return 0; }

  void convolve(KernelContext& context, const float* weights, Epilogue epilogue) const override {
    const Window window = window_of(context);
    const Geometry job{images_in(context.input(0)), images_in(context.output(0)), window.height,
                       window.width};
    launch_over(context.output(0).element_count(), stream_of(context), convolve_depthwise, job,
                weights, epilogue);
  }
};

TARE_CUDA_ENGINE = convolution_engine<Im2colConvolution>("Conv").named("direct", 10);
TARE_CUDA_ENGINE = convolution_engine<DepthwiseConvolution>("Conv")
                       .named("depthwise", 40)
                       .unless(unless_depthwise);

}  // namespace

CudaConvolution::CudaConvolution(const Node& node, const std::array<int, 4>& order)
    : attributes(node), groups(node.attribute<int64_t>("group", 1)), order_(order) {}

void CudaConvolution::prepare(Preparation& preparation) {
  const Constant* weights = preparation.constant(1);
  if (weights == nullptr) {
    return;
  }
  const std::string format =
      fmt::format("axes {}{}{}{} in {} groups", order_[0], order_[1], order_[2], order_[3], groups);
  packed = preparation.pack(1, format, weights->shape.element_count(),
                            [&](const Tensor& raw, float* rearranged) {
                              const Rearrangement plan(raw.shape(), groups, order_);
                              Tensor destination(DataType::float32, plan.shape, rearranged);
                              internal::copy_region(plan.shape, raw, plan.from, destination,
                                                    plan.to, preparation.threads());
                            });
}

uint64_t CudaConvolution::scratch_bytes(const KernelContext& context) const {
  return scratch_for<float>(is_present(packed) ? 0 : context.input(1).element_count()) +
         workspace_bytes(context);
}

void CudaConvolution::run(KernelContext& context) const {
  Tensor weights = packed;
  if (!is_present(weights)) {
    const Tensor& raw = context.input(1);
    const Rearrangement plan(raw.shape(), groups, order_);
    weights = Tensor(DataType::float32, plan.shape, context.scratch<float>(raw.element_count()));
    copy_region(plan.shape, raw, plan.from, weights, plan.to, stream_of(context));
  }
  Epilogue epilogue = context.epilogue();
  epilogue.bias = context.inputs().has(2) ? elements<float>(context.input(2)) : nullptr;
  convolve(context, elements<float>(weights), epilogue);
}

double multiplications_of(const KernelContext& context) {
  return static_cast<double>(images_in(context.output(0)).pixel_count()) *
         static_cast<double>(context.input(1).element_count());
}

}  // namespace tare::internal::cuda
