#include "tools/formats/write_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "core/base/check.h"
#include "core/base/links.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

void expect_success(const std::error_code& error, const fs::path& path) {
  TARE_CHECK(!error, "cannot write {}: {}", path.string(), error.message());
}

/// Takes the result of an open. Some file systems report a full disk only at the sync or the close.
std::error_code write_and_close(int descriptor, FileParts parts) {
  if (descriptor < 0) {
    return last_error();
  }
  std::error_code error;
  for (std::string_view part : parts) {
    while (!error && !part.empty()) {
      const ssize_t count = write(descriptor, part.data(), part.size());
      if (count >= 0) {
        part.remove_prefix(count);
      } else if (errno != EINTR) {
        error = last_error();
      }
    }
  }
  // Pipes and terminals have nothing to sync.
  if (!error && fsync(descriptor) != 0 && errno != EINVAL && errno != EROFS) {
    error = last_error();
  }
  return close(descriptor) != 0 && !error ? last_error() : error;
}

/// Standard output or standard error, if that is the file; else null.
std::FILE* stream_into(const fs::path& path) {
  for (std::FILE* stream : {stdout, stderr}) {
    struct stat named{};
    struct stat opened{};
    if (stat(path.c_str(), &named) == 0 && fstat(fileno(stream), &opened) == 0 &&
        named.st_dev == opened.st_dev && named.st_ino == opened.st_ino) {
      return stream;
    }
  }
  return nullptr;
}

}  // namespace

FileBatch::~FileBatch() {
  for (const auto& [partial, path] : files_) {
    unlink(partial.c_str());
  }
}

void FileBatch::add(const fs::path& path, FileParts parts) {
  std::error_code ignored;
  if (std::FILE* stream = stream_into(path)) {
    // The shell may have pointed it at a log, which a rename would replace.
    expect_success(
        std::fflush(stream) == 0 ? write_and_close(dup(fileno(stream)), parts) : last_error(),
        path);
  } else if (fs::is_other(path, ignored)) {
    expect_success(write_and_close(open(path.c_str(), O_WRONLY | O_CLOEXEC), parts), path);
  } else {
    add_without_following(follow_links(path).back(), parts);
  }
}

void FileBatch::add_without_following(const fs::path& path, FileParts parts) {
  std::error_code ignored;
  const fs::file_status older = fs::symlink_status(path, ignored);
  TARE_CHECK(!fs::is_directory(older), "cannot write {}: it is a folder", path.string());
  const fs::path& partial = files_.emplace_back(partial_beside(path), path).first;
  // A private file stays private, even while it is written.
  const bool replaces = fs::is_regular_file(older);
  const mode_t mode = replaces ? static_cast<mode_t>(older.permissions() & fs::perms::all) : 0666;
  const int descriptor = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor >= 0 && replaces) {
    fchmod(descriptor, mode);  // Undoes the umask, where the file system has modes.
  }
  expect_success(write_and_close(descriptor, parts), path);
}

void FileBatch::commit() {
  for (const auto& [partial, path] : files_) {
    std::error_code error;
    fs::rename(partial, path, error);
    expect_success(error, path);
  }
  files_.clear();
}

void write_file(const fs::path& path, FileParts parts) {
  FileBatch batch;
  batch.add(path, parts);
  batch.commit();
}

// A process's number would not do: containers that share a folder have the same ones.
fs::path partial_beside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".tare-{:08x}{:08x}.partial", random(), random());
}

std::error_code flush_to_disk(const fs::path& path) {
  return write_and_close(open(path.c_str(), O_RDONLY | O_CLOEXEC), {});
}

}  // namespace tare::internal
