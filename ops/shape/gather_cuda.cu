// Gather, GatherElements, GatherND and NonZero on CUDA.
#include <utility>

#include "ops/cuda/compact.h"
#include "ops/shape/indices_cuda.h"

namespace tare::internal::cuda {
namespace {

template <typename T, typename Lookup>
__global__ void gather_blocks(const __grid_constant__ Lookup lookup, int64_t block_size,
                              const T* data, T* output, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    int64_t block = index;
    const int64_t within = peel(block, block_size);
    const int64_t source = lookup(block);
    output[index] = source < 0 ? T{} : data[source + within];
  }
}

template <typename Lookup>
void gather(KernelContext& context, Lookup lookup, int64_t block_size) {
  lookup.indices = Indices(context);
  Tensor& output = context.output(0);
  visit_by_size(output.type(), [&]<typename T>() {
    launch_over(output.element_count(), stream_of(context), gather_blocks<T, Lookup>, lookup,
                block_size, elements<T>(context.input(0)), elements<T>(output),
                output.element_count());
  });
}

template <typename Lookup>
BoundKernel bind_gather(const Lookup& lookup, int64_t block_size) {
  return {[lookup, block_size](KernelContext& context) { gather(context, lookup, block_size); }};
}

class GatherCuda final : public Kernel {
 public:
  explicit GatherCuda(const Node& node) : axis_(node.attribute<int64_t>("axis", 0)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& data = shapes.input(0).shape();
    const AxisSplit split(data, resolve_axis(axis_, data.rank()));
    const int64_t count = shapes.input(1).element_count();
    const Indexer<3> blocks({split.outer, count}, {Strides{count, 1}, Strides{0, 1},
                                                   Strides{split.length * split.inner, 0}});
    return bind_gather(AxisLookup{blocks, split.length, split.inner}, split.inner);
  }

 private:
  int64_t axis_;
};

class GatherElementsCuda final : public Kernel {
 public:
  explicit GatherElementsCuda(const Node& node) : axis_(node.attribute<int64_t>("axis", 0)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& data = shapes.input(0).shape();
    const Shape& shape = shapes.output(0).shape();
    const int axis = resolve_axis(axis_, data.rank());
    Strides strides = strides_of(data);
    const int64_t stride = std::exchange(strides[axis], 0);
    const Indexer<3> places(shape, {strides_of(shape), strides_of(shape), strides});
    return bind_gather(AxisLookup{places, data[axis], stride}, 1);
  }

 private:
  int64_t axis_;
};

class GatherNdCuda final : public Kernel {
 public:
  explicit GatherNdCuda(const Node& node) : batch_axes_(node.attribute<int64_t>("batch_dims", 0)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const TupleLookup lookup(shapes.inputs(), static_cast<int>(batch_axes_));
    return bind_gather(lookup, lookup.block_size);
  }

 private:
  int64_t batch_axes_;
};

template <typename T>
struct IsNonZero {
  const T* values;

  __device__ bool operator()(int64_t index) const { return convert<bool>(values[index]); }
};

struct WriteCoordinates {
  std::array<int64_t, Shape::max_rank> sizes{};
  int64_t rank = 0;
  int64_t total = 0;
  int64_t* output = nullptr;

  __device__ void operator()(int64_t position, int64_t number) const {
    for (int64_t axis = rank - 1; axis >= 0; --axis) {
      output[axis * total + number] = peel(position, sizes[axis]);
    }
  }
};

class NonZeroCuda final : public SimpleKernel {
 public:
  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return compaction_scratch_bytes(shapes.input(0).element_count());
  }

  void run(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    const auto make_output = [&](int64_t total) {
      context.output(0) =
          queue_of(context).memory().make(DataType::int64, {input.shape().rank(), total});
      WriteCoordinates write{.rank = input.shape().rank(),
                             .total = total,
                             .output = elements<int64_t>(context.output(0))};
      std::ranges::copy(input.shape(), write.sizes.begin());
      return write;
    };
    DeviceTypes::visit(input.type(), [&]<typename T>() {
      compact(context, input.element_count(), IsNonZero<T>{elements<T>(input)}, make_output);
    });
  }
};

TARE_CUDA_KERNEL(Gather, GatherCuda);
TARE_CUDA_KERNEL(GatherElements, GatherElementsCuda);
TARE_CUDA_KERNEL(GatherND, GatherNdCuda);
TARE_CUDA_KERNEL(NonZero, NonZeroCuda).types(DeviceTypes::values);

}  // namespace
}  // namespace tare::internal::cuda
