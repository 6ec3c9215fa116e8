// Writes a file whole or not at all.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace tare::internal {

/// The parts go to a file beside `path`, which then takes its name. A device or a pipe, such as
/// /dev/stdout, is written directly.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace tare::internal
