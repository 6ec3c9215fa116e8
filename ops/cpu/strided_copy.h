// The one copy behind Transpose, Slice, Expand, Concat, Split, Pad and changes of layout.
#pragma once

#include "core/base/thread_pool.h"
#include "core/tensor/axes.h"

namespace tare::internal {

/// Copies a block of the given shape. The source's strides may be 0 or negative.
void copy_region(const Shape& shape, const Tensor& source, const Region& from, Tensor& destination,
                 const Region& to, ThreadPool& threads);

/// Copies all of `source`, broadcast to the destination's shape and put in its layout.
void copy_tensor(const Tensor& source, Tensor& destination, ThreadPool& threads);

/// Sets every element to the one in `value`, or to zero if that is null.
void fill_tensor(const Tensor* value, Tensor& destination, ThreadPool& threads);

}  // namespace tare::internal
