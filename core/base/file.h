// Reads parts of a file, from any number of threads.
#pragma once

#include <cstdint>
#include <string>

namespace tare::internal {

class File {
 public:
  /// It is an error if `path` is not a regular file that can be read.
  explicit File(std::string path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }

  /// Reads exactly `bytes`, or throws.
  void read(uint64_t offset, uint64_t bytes, void* destination) const;
  /// The first `bytes`, or the whole file if it is shorter.
  std::string head(uint64_t bytes) const;

 private:
  std::string path_;
  int descriptor_;
  uint64_t size_ = 0;
};

}  // namespace tare::internal
