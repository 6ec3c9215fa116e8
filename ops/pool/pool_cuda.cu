// The pools on CUDA, with a thread for a few channels of each output pixel.
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"
#include "ops/elementwise/expression.h"
#include "ops/pool/pool.h"

namespace tare::internal::cuda {
namespace {

struct PoolJob {
  Window window;
  int64_t inner;
  int64_t count;
  FloatsIn input;
  FloatsOut output;

  /// Takes an element's offset, and leaves its position among its pixel's values.
  __device__ PoolPlace place_of(int64_t& index) const {
    int64_t plane = index;
    index = peel(plane, inner);
    const int64_t x = peel(plane, window.width.output);
    const int64_t y = peel(plane, window.height.output);
    const int64_t z = peel(plane, window.depth.output);
    return {window, plane, z, y, x};
  }
};

template <int width>
__global__ void pool_maximum(const __grid_constant__ PoolJob job, bool column_major,
                             int64_t* indices) {
  for (const int64_t index : grid_range(job.count / width)) {
    int64_t channel = index * width;
    const PoolPlace place = job.place_of(channel);
    Lanes<width> best{};
    for (float& value : best.values) {
      value = -INFINITY;
    }
    int64_t best_pixel = -1;
    place.for_each_pixel([&](int64_t pixel) {
      const Lanes<width> lanes = load<width>(job.input + pixel * job.inner + channel);
      for (int lane = 0; lane < width; ++lane) {
        const float value = lanes.values[lane];
        const bool wins =
            value > best.values[lane] || (is_nan(value) && !is_nan(best.values[lane]));
        best.values[lane] = wins ? value : best.values[lane];
        best_pixel = width == 1 && (wins || best_pixel < 0) ? pixel : best_pixel;
      }
    });
    store(best, job.output + index * width);
    if (width == 1 && indices != nullptr) {
      indices[index] =
          best_pixel < 0 ? -1 : place.index_of(best_pixel, job.inner, channel, column_major);
    }
  }
}

template <int width>
__global__ void pool_average(const __grid_constant__ PoolJob job, PoolDivisor divisor) {
  for (const int64_t index : grid_range(job.count / width)) {
    int64_t channel = index * width;
    const PoolPlace place = job.place_of(channel);
    Lanes<width> sums{};
    place.for_each_pixel([&](int64_t pixel) {
      const Lanes<width> lanes = load<width>(job.input + pixel * job.inner + channel);
      for (int lane = 0; lane < width; ++lane) {
        sums.values[lane] += lanes.values[lane];
      }
    });
    for (float& sum : sums.values) {
      sum /= static_cast<float>(place.count(divisor));
    }
    store(sums, job.output + index * width);
  }
}

class PoolCuda final : public Kernel {
 public:
  explicit PoolCuda(const Node& node)
      : attributes_(node),
        takes_maximum_(node.op == "MaxPool"),
        column_major_(node.flag("storage_order")),
        divisor_(pool_divisor(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[this, window = attributes_.over(shapes.input(0).shape())](KernelContext& context) {
      run(window, context);
    }};
  }

 private:
  void run(const Window& window, KernelContext& context) const {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    const PoolJob job{window, values_in_a_pixel(input), output.element_count(), floats_in(input),
                      floats_out(output)};
    int64_t* indices = context.has_output(1) ? elements<int64_t>(context.output(1)) : nullptr;
    with_lanes(indices != nullptr ? 1 : job.inner, {job.input, job.output}, [&]<int width>() {
      if (takes_maximum_) {
        launch_over(job.count / width, stream_of(context), pool_maximum<width>, job, column_major_,
                    indices);
      } else {
        launch_over(job.count / width, stream_of(context), pool_average<width>, job, divisor_);
      }
    });
  }

  WindowAttributes attributes_;
  bool takes_maximum_;
  bool column_major_;
  PoolDivisor divisor_;
};

EngineBuilder pool_engine(std::string op) {
  return engine_of<PoolCuda>(std::move(op))
      .types(Float32Type::values)
      .mixes_floats()
      .layouts(Reads::any, Writes::like_input);
}

TARE_CUDA_ENGINE = pool_engine("MaxPool");
TARE_CUDA_ENGINE = pool_engine("AveragePool");
TARE_CUDA_ENGINE = pool_engine("tare.SumPool");

}  // namespace
}  // namespace tare::internal::cuda
