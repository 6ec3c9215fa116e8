#include "tools/verify/short_list.h"

#include <cstdint>

namespace tare::internal {
namespace {

/// Each takes a binary search. If more are needed, the fault is spread out, and a stretch is taken.
constexpr size_t most_found_singly = 8;

/// The least number up to `enough` that passes, as `enough` does. `too_few` does not.
int64_t least_that_passes(int64_t too_few, int64_t enough, FunctionRef<bool(int64_t)> passes) {
  while (enough - too_few > 1) {
    const int64_t middle = (too_few + enough) / 2;
    (passes(middle) ? enough : too_few) = middle;
  }
  return enough;
}

}  // namespace

std::optional<Names> find_short_list(const Names& all, FunctionRef<bool(const Names&)> is_enough) {
  Names found;
  const auto with_stretch = [&](int64_t begin, int64_t end) {
    Names names(all.begin() + begin, all.begin() + end);
    names.insert(names.end(), found.begin(), found.end());
    return names;
  };
  if (is_enough(found)) {
    return found;
  }
  if (!is_enough(all)) {
    return std::nullopt;
  }
  // The items before `end` are enough beside those found. The last of the shortest such start is
  // needed, and all after it are not.
  int64_t end = std::ssize(all);
  while (found.size() < most_found_singly) {
    end = least_that_passes(0, end,
                            [&](int64_t count) { return is_enough(with_stretch(0, count)); }) -
          1;
    found.insert(found.begin(), all[end]);
    if (end == 0 || is_enough(found)) {
      return found;
    }
  }
  const int64_t length = least_that_passes(
      0, end, [&](int64_t count) { return is_enough(with_stretch(end - count, end)); });
  return with_stretch(end - length, end);
}

}  // namespace tare::internal
