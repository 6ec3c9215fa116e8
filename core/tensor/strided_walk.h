// Walks one shape through several operands, each with strides of its own.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/tensor/axes.h"

namespace tare::internal {

/// Axes are put in the order of the first operand's memory and merged wherever every operand
/// allows, so that the innermost run is as long as it can be. The shape must not be empty.
template <size_t Operands>
class StridedWalk {
 public:
  /// One number of elements for each operand.
  using Offsets = std::array<int64_t, Operands>;

  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  StridedWalk(const Shape& shape, const std::array<Strides, Operands>& strides) {
    for (int index = shape.rank() - 1; index >= 0; --index) {
      if (shape[index] != 1) {
        Axis axis{shape[index]};
        for (size_t operand = 0; operand < Operands; ++operand) {
          axis.strides[operand] = strides[operand][index];
        }
        insert_by_stride(axis);
      }
    }
    merge_neighbours();
  }

  int64_t element_count() const {
    int64_t count = 1;
    for (int index = 0; index < rank_; ++index) {
      count *= axes_[index].size;
    }
    return count;
  }

  /// At least 1. Axis 0 is the innermost.
  int rank() const { return rank_; }
  const Axis& axis(int index) const { return axes_[index]; }

  /// Leaves an axis for the caller to walk.
  Axis take_axis(int index) {
    const Axis taken = axes_[index];
    std::shift_left(axes_.begin() + index, axes_.end(), 1);
    axes_.back() = {};
    rank_ = std::max(rank_ - 1, 1);
    return taken;
  }

  /// Calls `visit(offsets, length)` on runs along axis 0 that cover the elements [begin, end).
  template <typename Visit>
  void for_each_run(int64_t begin, int64_t end, const Visit& visit) const {
    // Not cleared: only the axes in use are set, since clearing all takes as long as a tiny step.
    std::array<int64_t, Shape::max_rank> position;
    Offsets offsets{};
    const auto move = [&](int index, int64_t steps) {
      position[index] += steps;
      for (size_t operand = 0; operand < Operands; ++operand) {
        offsets[operand] += steps * axes_[index].strides[operand];
      }
    };
    position[0] = 0;  // For the compiler, which cannot know that there is always an axis.
    int64_t rest = begin;
    for (int index = 0; index < rank_; ++index) {
      position[index] = 0;
      if (rest > 0) {
        move(index, rest % axes_[index].size);
        rest /= axes_[index].size;
      }
    }
    while (begin < end) {
      const int64_t length = std::min(axes_[0].size - position[0], end - begin);
      visit(offsets, length);
      begin += length;
      move(0, -position[0]);
      for (int index = 1; index < rank_; ++index) {
        if (position[index] + 1 < axes_[index].size) {
          move(index, 1);
          break;
        }
        move(index, -position[index]);
      }
    }
  }

  /// Calls `visit(offsets)` on each of the elements [begin, end).
  template <typename Visit>
  void for_each_element(int64_t begin, int64_t end, const Visit& visit) const {
    for_each_run(begin, end, [&](Offsets offsets, int64_t length) {
      for (int64_t step = 0; step < length; ++step) {
        visit(offsets);
        for (size_t operand = 0; operand < Operands; ++operand) {
          offsets[operand] += axes_[0].strides[operand];
        }
      }
    });
  }

 private:
  void insert_by_stride(const Axis& axis) {
    int place = rank_++;
    for (; place > 0 && axes_[place - 1].strides[0] > axis.strides[0]; --place) {
      axes_[place] = axes_[place - 1];
    }
    axes_[place] = axis;
  }

  void merge_neighbours() {
    int last = 0;
    for (int index = 1; index < rank_; ++index) {
      const Axis next = axes_[index];
      axes_[index] = {};
      bool continues = true;
      for (size_t operand = 0; operand < Operands; ++operand) {
        continues &= next.strides[operand] == axes_[last].strides[operand] * axes_[last].size;
      }
      if (continues) {
        axes_[last].size *= next.size;
      } else {
        axes_[++last] = next;
      }
    }
    rank_ = last + 1;
  }

  std::array<Axis, Shape::max_rank> axes_{};
  int rank_ = 0;
};

/// The strides of `tensor` as an operand of a walk over `rank` axes.
inline Strides strides_within(const Tensor& tensor, int rank) {
  return broadcast_strides(tensor.shape(), tensor.layout(), rank);
}

}  // namespace tare::internal
