// The search behind Unique, for both devices. It sorts the slices of a tensor, so that equal ones
// form runs, and the first of each run leads it.
#pragma once

#include <bit>
#include <cmath>

#include "core/op/kernel.h"
#include "core/tensor/axes.h"
#include "ops/reduce/sort_item.h"

namespace tare::internal {

/// With no axis, each element is a slice.
inline AxisSplit unique_slices(const Node& node, const Shape& input) {
  const auto* axis = node.find<int64_t>("axis");
  return axis != nullptr ? AxisSplit(input, resolve_axis(*axis, input.rank()))
                         : AxisSplit({input.element_count()}, 0);
}

/// Writes the slices one after another, as keys that are in the order of their values.
template <typename T>
struct WriteSliceKeys {
  const T* input;
  AxisSplit slices;
  uint64_t* keys;

  constexpr void operator()(int64_t index) const {
    const int64_t slice = index / slices.inner % slices.length;
    const int64_t outer = index / slices.inner / slices.length;
    keys[(slice * slices.outer + outer) * slices.inner + index % slices.inner] = key(input[index]);
  }

  static constexpr uint64_t key(T value) {
    if constexpr (std::is_same_v<T, double>) {
      const auto bits = std::bit_cast<uint64_t>(value + 0.0);
      const uint64_t ordered = (bits >> 63U) != 0 ? ~bits : bits | uint64_t{1} << 63U;
      return std::isnan(value) ? last_key : ordered;
    } else if constexpr (std::is_unsigned_v<T>) {
      return value;
    } else {
      return sort_key(value);
    }
  }
};

struct SliceOrder {
  const uint64_t* keys;
  int64_t width;

  /// Negative if the first slice is less, and 0 if they are equal.
  constexpr int compare(int64_t first, int64_t second) const {
    for (int64_t column = 0; column < width; ++column) {
      const uint64_t a = keys[first * width + column];
      const uint64_t b = keys[second * width + column];
      if (a != b) {
        return a < b ? -1 : 1;
      }
    }
    return 0;
  }

  /// Equal slices stay in their order.
  constexpr bool operator()(int64_t first, int64_t second) const {
    const int sign = compare(first, second);
    return sign != 0 ? sign < 0 : first < second;
  }
};

struct StartsRun {
  SliceOrder order;
  const int64_t* sorted;

  constexpr bool operator()(int64_t place) const {
    return place == 0 || order.compare(sorted[place - 1], sorted[place]) != 0;
  }
};

struct NoteRunStart {
  int64_t* starts;

  constexpr void operator()(int64_t place, int64_t run) const { starts[run] = place; }
};

/// Gives each slice its run's leader and length.
struct FindLeader {
  const int64_t* sorted;
  int64_t count;
  const int64_t* starts;
  const int64_t* runs;
  int64_t* leaders;
  int64_t* lengths;

  constexpr void operator()(int64_t place) const {
    int64_t run = 0;
    for (int64_t end = *runs; end - run > 1;) {
      const int64_t middle = (run + end) / 2;
      (starts[middle] <= place ? run : end) = middle;
    }
    leaders[sorted[place]] = sorted[starts[run]];
    lengths[sorted[place]] = (run + 1 < *runs ? starts[run + 1] : count) - starts[run];
  }
};

/// The slices in the order that the leaders among them are to have.
struct IsLeader {
  /// Null for the input's own order.
  const int64_t* sorted;
  const int64_t* leaders;

  constexpr int64_t slice_at(int64_t place) const {
    return sorted != nullptr ? sorted[place] : place;
  }
  constexpr bool operator()(int64_t place) const {
    return leaders[slice_at(place)] == slice_at(place);
  }
};

struct NumberLeader {
  IsLeader order;
  const int64_t* lengths;
  int64_t* numbers;
  int64_t* indices;
  int64_t* counts;

  constexpr void operator()(int64_t place, int64_t number) const {
    const int64_t slice = order.slice_at(place);
    numbers[slice] = number;
    indices[number] = slice;
    counts[number] = lengths[slice];
  }
};

struct FollowLeader {
  const int64_t* leaders;
  const int64_t* numbers;
  int64_t* inverse;

  constexpr void operator()(int64_t slice) const { inverse[slice] = numbers[leaders[slice]]; }
};

/// `sort(on, order, slices, spare, count)` writes the slices' numbers in order. It may use either
/// array, and says which has them.
template <typename On, int64_t* (*sort)(On&, const SliceOrder&, int64_t*, int64_t*, int64_t)>
class FindUniqueKernel final : public SimpleKernel {
 public:
  explicit FindUniqueKernel(const Node& node) : node_(node), sorts_(node.flag("sorted", true)) {}

 private:
  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    const int64_t count = unique_slices(node_, shapes.input(0).shape()).length;
    return scratch_for<uint64_t>(shapes.input(0).element_count()) +
           scratch_for<int64_t>(checked_multiply(count, 4)) + scratch_for<int64_t>(1) +
           2 * On::compaction_scratch_bytes(count);
  }

  void run(KernelContext& context) const override {
    On on(context);
    const Tensor& input = context.input(0);
    const AxisSplit slices = unique_slices(node_, input.shape());
    const int64_t count = slices.length;
    auto* inverse = on.template make_output<int64_t>(1, {count});
    auto* keys = context.scratch<uint64_t>(input.element_count());
    NumberOrBooleanTypes::visit(input.type(), [&]<typename T>() {
      on.for_each(input.element_count(), 16, WriteSliceKeys<T>{elements<T>(input), slices, keys});
    });

    const SliceOrder order{keys, slices.outer * slices.inner};
    auto* leaders = context.scratch<int64_t>(4 * count);
    int64_t* lengths = leaders + count;
    int64_t* first = lengths + count;
    const int64_t* sorted = sort(on, order, first, first + count, count);
    int64_t* spare = sorted == first ? first + count : first;
    auto* runs = context.scratch<int64_t>(1);
    if (count > 0) {
      on.compact_into(count, StartsRun{order, sorted}, NoteRunStart{spare}, runs);
    }
    on.for_each(count, 32, FindLeader{sorted, count, spare, runs, leaders, lengths});

    const IsLeader is_leader{sorts_ ? sorted : nullptr, leaders};
    on.compact(count, is_leader, [&](int64_t total) {
      return NumberLeader{is_leader, lengths, spare, on.template make_output<int64_t>(0, {total}),
                          on.template make_output<int64_t>(2, {total})};
    });
    on.for_each(count, 4, FollowLeader{leaders, spare, inverse});
  }

  const Node& node_;
  bool sorts_;
};

}  // namespace tare::internal
