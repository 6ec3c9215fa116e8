#include "core/base/links.h"

#include "core/base/check.h"

namespace tare::internal {

std::vector<std::filesystem::path> follow_links(const std::filesystem::path& path) {
  constexpr size_t most_links = 40;  // As in Linux.
  std::vector<std::filesystem::path> steps{path};
  std::error_code ignored;
  while (is_symlink(steps.back(), ignored)) {
    TARE_CHECK(steps.size() <= most_links, "the links from {} lead in a circle", path.string());
    steps.push_back(steps.back().parent_path() / read_symlink(steps.back()));
  }
  return steps;
}

}  // namespace tare::internal
