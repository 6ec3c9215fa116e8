// Turns a thread's index into an offset for each operand of a StridedWalk.
#pragma once

#include <bit>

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

/// A size that the host has prepared, so that dividing by it takes a multiplication and a shift.
struct Divisor {
  static constexpr int64_t bound = int64_t{1} << 31U;

  int64_t size;
  /// The shift in the high half, and the multiplier, less 2^32, in the low one.
  uint64_t reciprocal;

  static Divisor of(int64_t size) {
    if (size < 1 || size >= bound) {
      return {size, 0};
    }
    const auto value = static_cast<uint64_t>(size);
    const uint64_t shift = std::bit_width(value - 1);
    return {size, shift << 32U | ((((uint64_t{1} << shift) - value) << 32U) / value + 1)};
  }
};

__device__ inline int64_t peel(int64_t& index, const Divisor& divisor) {
  if ((index | divisor.size) >= Divisor::bound) {
    return peel(index, divisor.size);
  }
  const auto value = static_cast<uint32_t>(index);
  const auto high =
      static_cast<uint32_t>(uint64_t{value} * static_cast<uint32_t>(divisor.reciprocal) >> 32U);
  const uint32_t quotient = (high + value) >> static_cast<uint32_t>(divisor.reciprocal >> 32U);
  index = quotient;
  return value - quotient * static_cast<uint32_t>(divisor.size);
}

/// Neighbouring indices are neighbours in the first operand. Pass it as a __grid_constant__, or
/// each thread makes its own copy.
template <size_t Operands>
struct Indexer {
  using Walk = StridedWalk<Operands>;

  std::array<int64_t, Shape::max_rank> sizes{};
  std::array<uint64_t, Shape::max_rank> reciprocals{};
  /// By axis, then operand.
  std::array<int64_t, Shape::max_rank * Operands> strides{};
  int64_t rank;
  int64_t count;

  explicit Indexer(const Walk& walk) : rank(walk.rank()), count(walk.element_count()) {
    for (int axis = 0; axis < walk.rank(); ++axis) {
      sizes[axis] = walk.axis(axis).size;
      reciprocals[axis] = Divisor::of(sizes[axis]).reciprocal;
      std::ranges::copy(walk.axis(axis).strides, &strides[axis * Operands]);
    }
  }
  Indexer(const Shape& shape, const std::array<Strides, Operands>& operands)
      : Indexer(Walk(shape, operands)) {}

  /// Counts in groups of `factor` elements from now on, if every operand's runs are whole groups.
  bool try_grouping(int64_t factor) {
    const std::span inner = std::span(strides).first(Operands);
    const std::span outer = std::span(strides).subspan(Operands);
    if (sizes[0] % factor != 0 || std::ranges::count(inner, 1) != Operands ||
        std::ranges::any_of(outer, [&](int64_t stride) { return stride % factor != 0; })) {
      return false;
    }
    std::ranges::for_each(outer, [&](int64_t& stride) { stride /= factor; });
    count /= factor;
    sizes[0] /= factor;
    reciprocals[0] = Divisor::of(sizes[0]).reciprocal;
    return true;
  }

  __device__ typename Walk::Offsets operator()(int64_t index) const {
    typename Walk::Offsets offsets{};
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t position =
          axis + 1 < rank ? peel(index, Divisor{sizes[axis], reciprocals[axis]}) : index;
      for (size_t operand = 0; operand < Operands; ++operand) {
        offsets[operand] += position * strides[axis * Operands + operand];
      }
    }
    return offsets;
  }
};

}  // namespace tare::internal::cuda
