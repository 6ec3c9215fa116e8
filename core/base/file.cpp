#include "core/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/base/check.h"
#include "core/base/links.h"

namespace tare::internal {

// O_NONBLOCK keeps a named pipe from hanging the open; regular files ignore it.
File::File(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    const std::string cause = std::generic_category().message(errno);
    const std::string target = follow_links(path_).back();
    fail(ErrorCode::invalid_argument, "cannot open {}{}: {}", path_,
         target == path_ ? "" : ", a link to " + target, cause);
  }
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorCode::invalid_argument, "cannot read {}: it is not a regular file", path_);
  }
  size_ = static_cast<uint64_t>(status.st_size);
}

File::File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {
  TARE_CHECK(descriptor_ >= 0, "cannot write {}: {}", path_,
             std::generic_category().message(errno));
}

File::File(std::string name, std::span<const std::byte> content)
    : path_(std::move(name)), size_(content.size()), content_(content) {}

File::File(const File& whole, uint64_t offset, uint64_t bytes)
    : path_(whole.path_), size_(bytes), copy_(bytes), content_(copy_) {
  whole.read(offset, bytes, copy_.data());
}

File::~File() {
  if (!is_in_memory()) {
    close(descriptor_);
  }
}

void File::read(uint64_t offset, uint64_t bytes, void* destination) const {
  if (is_in_memory()) {
    TARE_CHECK(offset <= size_ && bytes <= size_ - offset, "cannot read {}: they end too soon",
               path_);
    std::ranges::copy(content_.subspan(offset, bytes), static_cast<std::byte*>(destination));
    return;
  }
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(destination) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) {
      continue;
    }
    TARE_CHECK(count > 0, "cannot read {}: {}", path_,
               count == 0 ? "it ends too soon" : std::generic_category().message(errno));
    done += static_cast<uint64_t>(count);
  }
}

void File::write(uint64_t offset, uint64_t bytes, const void* source) const {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t count = pwrite(descriptor_, static_cast<const char*>(source) + done, bytes - done,
                                 static_cast<off_t>(offset + done));
    TARE_CHECK(count >= 0 || errno == EINTR, "cannot write {}: {}", path_,
               std::generic_category().message(errno));
    done += static_cast<uint64_t>(std::max<ssize_t>(count, 0));
  }
}

std::string File::head(uint64_t bytes) const {
  std::string text(std::min(bytes, size_), '\0');
  read(0, text.size(), text.data());
  return text;
}

}  // namespace tare::internal
