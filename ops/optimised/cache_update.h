// tare.UpdateCache, for both devices: GroupQueryAttention's past, with the new keys or values put
// after each item's own tokens. Each head of each token is one job.
#pragma once

#include "core/op/device_queue.h"
#include "core/op/kernel.h"
#include "core/tensor/axes.h"
#include "ops/optimised/integer_input.h"

namespace tare::internal {

struct CacheSizes {
  /// `lengths` counts each item's tokens, with the fresh ones. The present has room for `total`.
  enum Input : uint8_t { past, fresh, lengths, total };

  /// Of the present, which is [batch, heads, capacity, head_size].
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t capacity = 0;
  int64_t head_size = 0;
  int64_t past_count = 0;
  int64_t fresh_count = 0;

  CacheSizes(const Node& node, Inputs inputs);
};

constexpr bool length_fits(const CacheSizes& sizes, int64_t length) {
  return length >= sizes.fresh_count && length <= sizes.capacity &&
         length - sizes.fresh_count <= sizes.past_count;
}

/// A job of its own, since the CPU does one that may fail on a single thread.
struct CheckCacheLength {
  CacheSizes sizes;
  IntegerInput lengths;
  /// The past is not to change, so the fresh tokens must be all that the present adds.
  bool only_grows;
  Fault fault;

  constexpr void operator()(int64_t item) const {
    const int64_t length = lengths[item];
    if (!length_fits(sizes, length) ||
        (only_grows &&
         (length != sizes.capacity || length != sizes.past_count + sizes.fresh_count))) {
      fault.raise();
    }
  }
};

/// Only the size of T matters.
template <typename T>
struct WriteCacheRow {
  CacheSizes sizes;
  const T* past;
  Strides past_strides;
  const T* fresh;
  IntegerInput lengths;
  T* present;
  Strides present_strides;
  /// The present is the past's memory, so only the fresh rows are jobs.
  bool is_in_place;

  constexpr int64_t rows_of_a_head() const {
    return is_in_place ? sizes.fresh_count : sizes.capacity;
  }

  constexpr void operator()(int64_t row) const {
    const int64_t head = row / rows_of_a_head() % sizes.heads;
    const int64_t item = row / rows_of_a_head() / sizes.heads;
    const int64_t length = lengths[item];
    if (!length_fits(sizes, length)) {
      return;
    }
    const int64_t start = length - sizes.fresh_count;
    const int64_t token = row % rows_of_a_head() + (is_in_place ? start : 0);
    const auto offset = [&](const Strides& strides) {
      return item * strides[0] + head * strides[1] + token * strides[2];
    };
    T* destination = present + offset(present_strides);
    if (token >= length) {
      for (int64_t column = 0; column < sizes.head_size; ++column) {
        destination[column] = 0;
      }
      return;
    }
    const int64_t fresh_row = (item * sizes.fresh_count + token - start) * sizes.heads + head;
    const T* source =
        token < start ? past + offset(past_strides) : fresh + fresh_row * sizes.head_size;
    for (int64_t column = 0; column < sizes.head_size; ++column) {
      destination[column] = source[column];
    }
  }
};

template <typename On>
class UpdateCacheKernel final : public Kernel {
 public:
  explicit UpdateCacheKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const size_t bytes = size_of(shapes.output(0).type());
    TARE_CHECK_SUPPORTED(bytes == 2 || bytes == 4, "it does not take {}",
                         name_of(shapes.output(0).type()));
    const auto write = bytes == 2 ? &write_rows<uint16_t> : &write_rows<uint32_t>;
    return {[write, sizes = CacheSizes(node_, shapes.inputs())](KernelContext& context) {
      write(sizes, context);
    }};
  }

 private:
  template <typename T>
  static void write_rows(const CacheSizes& sizes, KernelContext& context) {
    On on(context);
    const IntegerInput lengths(context.input(CacheSizes::lengths));
    Tensor& present = context.output(0);
    const bool only_grows = present.layout() == Layout::tokens_first;
    const Fault fault =
        on.fault(only_grows ? "to grow a cache in place, every item must have all of its tokens; "
                              "give ordinary tensors for a batch with padding"
                            : "seqlens_k counts more tokens than the past and the new ones have");
    on.for_each(sizes.batch, 1, CheckCacheLength{sizes, lengths, only_grows, fault});
    const Tensor* past = context.inputs().find(CacheSizes::past);
    const WriteCacheRow<T> job{sizes,
                               elements_or_null<T>(past),
                               past != nullptr ? Region::whole(*past).strides : Strides{},
                               elements<T>(context.input(CacheSizes::fresh)),
                               lengths,
                               elements<T>(present),
                               Region::whole(present).strides,
                               past != nullptr && past->data() == present.data()};
    on.for_each(sizes.batch * sizes.heads * job.rows_of_a_head(), sizes.head_size, job);
  }

  const Node& node_;
};

}  // namespace tare::internal
