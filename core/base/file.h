// Reads and writes parts of a file, from any number of threads. Bytes in memory can stand for one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tare::internal {

class File {
 public:
  /// It is an error if `path` is not a regular file that can be read.
  explicit File(std::string path);
  /// Takes over a descriptor that was opened to write. -1 stands for the failure that `errno`
  /// tells.
  File(std::string path, int descriptor);
  /// Reads the caller's bytes, which must outlive it. `name` stands for its path in errors.
  File(std::string name, std::span<const std::byte> content);
  /// Holds a copy of a part of `whole` in memory.
  File(const File& whole, uint64_t offset, uint64_t bytes);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  /// When it was opened.
  uint64_t size() const { return size_; }
  int descriptor() const { return descriptor_; }
  bool is_in_memory() const { return descriptor_ < 0; }

  /// Reads exactly `bytes`, or throws.
  void read(uint64_t offset, uint64_t bytes, void* destination) const;
  void write(uint64_t offset, uint64_t bytes, const void* source) const;
  /// The first `bytes`, or the whole file if it is shorter.
  std::string head(uint64_t bytes) const;

 private:
  std::string path_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
  std::vector<std::byte> copy_;
  std::span<const std::byte> content_;
};

/// A model may have more files than a process can keep open.
using OpenFile = std::function<std::shared_ptr<const File>()>;

}  // namespace tare::internal
