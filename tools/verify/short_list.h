// Searches a long list for a few of its items that are enough, in a logarithmic number of trials.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/function_ref.h"

namespace tare::internal {

using Names = std::vector<std::string>;

/// It takes for granted that more items never hurt, but gives only a list that has passed. That is
/// in the order of `all`, and empty if none is needed. There is none if even `all` is not enough.
std::optional<Names> find_short_list(const Names& all, FunctionRef<bool(const Names&)> is_enough);

}  // namespace tare::internal
