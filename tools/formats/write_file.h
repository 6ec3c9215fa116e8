// Writes files whole or not at all.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

namespace tare::internal {

using FileParts = std::initializer_list<std::string_view>;

/// Files that take their names only once all of them are on the disk. Until then nothing is
/// touched, and a batch that is dropped leaves nothing behind.
class FileBatch {
 public:
  FileBatch() = default;
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;
  ~FileBatch();

  /// For a path that the user gave. Links are followed, and a device or a pipe, such as
  /// /dev/stdout, is written at once.
  void add(const std::filesystem::path& path, FileParts parts);
  /// For a name that a model had a say in: a link or a pipe of that name is itself replaced.
  void add_without_following(const std::filesystem::path& path, FileParts parts);
  void commit();

 private:
  /// Each file's hidden name, and its own.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> files_;
};

/// A batch of one file that the user named.
void write_file(const std::filesystem::path& path, FileParts parts);

/// A hidden name in the same folder, which no other process can guess or shares.
std::filesystem::path partial_beside(const std::filesystem::path& path);

/// Waits until a file that was written by other means is on the disk.
std::error_code flush_to_disk(const std::filesystem::path& path);

}  // namespace tare::internal
