// Turns a thread's index into an offset for each operand of a StridedWalk.
#pragma once

#include "core/tensor/strided_walk.h"
#include "ops/cuda/launch.h"

namespace tare::internal::cuda {

/// Takes `index` apart: returns its remainder by `size`, and leaves the quotient in it. A GPU
/// divides 32-bit numbers several times faster.
__device__ inline int64_t peel(int64_t& index, int64_t size) {
  const int64_t quotient = (static_cast<uint64_t>(index | size) >> 32U) == 0
                               ? int64_t{static_cast<uint32_t>(index) / static_cast<uint32_t>(size)}
                               : index / size;
  const int64_t remainder = index - quotient * size;
  index = quotient;
  return remainder;
}

/// Neighbouring indices are neighbours in the first operand. Pass it as a __grid_constant__, or
/// each thread makes its own copy.
template <size_t Operands>
struct Indexer {
  using Walk = StridedWalk<Operands>;

  std::array<int64_t, Shape::max_rank> sizes{};
  /// By axis, then operand.
  std::array<int64_t, Shape::max_rank * Operands> strides{};
  int64_t rank;
  int64_t count;

  explicit Indexer(const Walk& walk) : rank(walk.rank()), count(walk.element_count()) {
    for (int axis = 0; axis < walk.rank(); ++axis) {
      sizes[axis] = walk.axis(axis).size;
      std::ranges::copy(walk.axis(axis).strides, &strides[axis * Operands]);
    }
  }
  Indexer(const Shape& shape, const std::array<Strides, Operands>& operands)
      : Indexer(Walk(shape, operands)) {}

  __device__ typename Walk::Offsets operator()(int64_t index) const {
    typename Walk::Offsets offsets{};
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t position = axis + 1 < rank ? peel(index, sizes[axis]) : index;
      for (size_t operand = 0; operand < Operands; ++operand) {
        offsets[operand] += position * strides[axis * Operands + operand];
      }
    }
    return offsets;
  }
};

}  // namespace tare::internal::cuda
