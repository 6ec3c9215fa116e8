// The words that idioms are written in: how PyTorch's exporter spells small things, at any opset.
#pragma once

#include "core/passes/pattern.h"

namespace tare::internal::idioms {

inline constexpr auto any = Pattern::any;
inline constexpr auto absent = Pattern::absent;
inline constexpr auto number = Pattern::number;
inline constexpr auto scalar = Pattern::scalar;
inline constexpr auto list = Pattern::list;
inline constexpr auto op = Pattern::op;
inline constexpr auto either = Pattern::either;

/// A constant of rank 1.
Pattern integers(const Integers& values);

Pattern cast(const Pattern& x, DataType type);
Pattern concat(std::vector<Pattern> parts, int64_t axis);
Pattern squeeze(const Pattern& x, int64_t axis);
Pattern unsqueeze(const Pattern& x, int64_t axis);
Pattern reshape(const Pattern& x, const Pattern& sizes);
Pattern gather(const Pattern& x, const Pattern& indices, int64_t axis = 0);
/// `x.select(axis, index)`, which drops the axis.
Pattern select(const Pattern& x, int64_t axis, int64_t index);
/// With a step of 1, between two scalars.
Pattern slice(const Pattern& x, int64_t axis, const Pattern& begin, const Pattern& end);
/// `x.size(axis)`, a scalar.
Pattern size_along(const Pattern& x, int64_t axis);
/// `torch.zeros(sizes)`.
Pattern zeros(const Pattern& sizes);
/// `x.expand(sizes)`, for sizes of which none is -1.
Pattern expand(const Pattern& x, const Pattern& sizes);
/// `torch.where(mask)[0]`, for a mask of rank 1.
Pattern places_of(const Pattern& mask);

}  // namespace tare::internal::idioms
