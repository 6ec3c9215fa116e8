// Finds cases.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tare::internal {

inline constexpr std::string_view data_set_prefix = "test_data_set_";

std::filesystem::path without_last_slash(const std::filesystem::path& path);

/// The data sets at or under each path, once each. It is an error if a path has none.
std::vector<std::filesystem::path> find_data_sets(std::span<const std::string> paths);

}  // namespace tare::internal
