// Follows symbolic links one at a time.
#pragma once

#include <filesystem>
#include <vector>

namespace tare::internal {

/// `path`, and then what each link leads to. The last is no link, and need not exist.
std::vector<std::filesystem::path> follow_links(const std::filesystem::path& path);

}  // namespace tare::internal
