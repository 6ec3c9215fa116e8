#include "tools/verify/cases.h"

#include <algorithm>
#include <set>

#include "core/base/check.h"
#include "core/compare/data_set.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

/// `seen` keeps a link from leading in a circle.
void search(const fs::path& folder, std::set<fs::path>& seen, std::vector<fs::path>& found) {
  std::error_code error;
  if (!seen.insert(fs::canonical(folder, error)).second) {
    return;
  }
  const std::vector<fs::path> own = numbered_paths(folder, data_set_prefix);
  found.insert(found.end(), own.begin(), own.end());
  std::set<fs::path> below;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory(error) && !entry.path().filename().string().starts_with('.') &&
        std::ranges::count(own, entry.path()) == 0) {
      below.insert(entry.path());
    }
  }
  for (const fs::path& next : below) {
    search(next, seen, found);
  }
}

}  // namespace

fs::path without_last_slash(const fs::path& path) {
  return path.has_filename() || path == path.root_path() ? path : path.parent_path();
}

std::vector<fs::path> find_data_sets(std::span<const std::string> paths) {
  std::vector<fs::path> all;
  std::set<fs::path> listed;
  for (const std::string& given : paths) {
    const fs::path path = without_last_slash(given);
    std::error_code error;
    TARE_CHECK(fs::exists(path, error), "there is no case at {}: it does not exist", given);
    std::vector<fs::path> found;
    if (!fs::is_directory(path, error)) {
      found = numbered_paths(path.has_parent_path() ? path.parent_path() : ".", data_set_prefix);
    } else if (path.filename().string().starts_with(data_set_prefix)) {
      found = {path.has_parent_path() ? path : "." / path};
    } else {
      std::set<fs::path> seen;
      search(path, seen, found);
    }
    TARE_CHECK(
        !found.empty(),
        "there is no case at {}: expected a model beside test_data_set_0/; `tare record` makes one",
        given);
    std::ranges::copy_if(found, std::back_inserter(all), [&](const fs::path& data_set) {
      return listed.insert(fs::canonical(data_set.parent_path(), error) / data_set.filename())
          .second;
    });
  }
  return all;
}

}  // namespace tare::internal
