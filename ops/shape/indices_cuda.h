// Where the indices of a Gather or a Scatter point, worked out and checked on the device.
#pragma once

#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"

namespace tare::internal::cuda {

class Indices {
 public:
  Indices() = default;
  explicit Indices(const KernelContext& context)
      : data_(context.input(1).data()),
        is_wide_(context.input(1).type() == DataType::int64),
        fault_(queue_of(context).fault("an index is out of range")) {}

  /// The index stored at `position`, for an axis of `size`. If it is out of range, -1.
  __device__ int64_t at(int64_t position, int64_t size) const {
    const int64_t index = is_wide_ ? static_cast<const int64_t*>(data_)[position]
                                   : static_cast<const int32_t*>(data_)[position];
    if (index < -size || index >= size) {
      fault_.raise();
      return -1;
    }
    return index < 0 ? index + size : index;
  }

 private:
  const void* data_ = nullptr;
  bool is_wide_ = false;
  Fault fault_{};
};

// Each of these gives the offset in the data of one block of elements, or -1. They are made from
// shapes, and get their `indices` in the run.

/// For Gather, GatherElements and ScatterElements: one index, along one axis.
struct AxisLookup {
  /// Over the blocks. Its operands are the blocks themselves, the indices and the data.
  Indexer<3> indexer;
  int64_t size;
  int64_t stride;
  Indices indices{};

  __device__ int64_t operator()(int64_t block) const {
    const auto at = indexer(block);
    const int64_t index = indices.at(at[1], size);
    return index < 0 ? -1 : at[2] + index * stride;
  }
};

/// For GatherND and ScatterND: a tuple of indices.
struct TupleLookup {
  std::array<int64_t, Shape::max_rank> sizes{};
  Indices indices;
  int64_t depth;
  int64_t tuples_in_batch;
  int64_t block_size;

  TupleLookup(Inputs inputs, int batch_axes) {
    const Shape& data = inputs[0].shape();
    const Shape& tuples = inputs[1].shape();
    depth = tuples[tuples.rank() - 1];
    std::copy_n(data.begin() + batch_axes, depth, sizes.begin());
    tuples_in_batch = count_between(tuples, batch_axes, tuples.rank() - 1);
    block_size = count_between(data, batch_axes + static_cast<int>(depth), data.rank());
  }

  __device__ int64_t operator()(int64_t tuple) const {
    int64_t position = tuple / tuples_in_batch;
    for (int64_t axis = 0; axis < depth && position >= 0; ++axis) {
      const int64_t index = indices.at(tuple * depth + axis, sizes[axis]);
      position = index < 0 ? -1 : position * sizes[axis] + index;
    }
    return position < 0 ? -1 : position * block_size;
  }
};

}  // namespace tare::internal::cuda
