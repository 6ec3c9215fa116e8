#include "tools/formats/write_file.h"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/base/check.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

std::error_code write_parts(const fs::path& path, std::initializer_list<std::string_view> parts) {
  errno = EIO;
  std::ofstream file(path, std::ios::binary);
  for (const std::string_view part : parts) {
    file << part;
  }
  file.close();
  return file ? std::error_code() : std::error_code(errno, std::generic_category());
}

}  // namespace

void write_file(const fs::path& path, std::initializer_list<std::string_view> parts) {
  std::error_code ignored;
  std::error_code error;
  if (fs::is_other(path, ignored)) {
    error = write_parts(path, parts);
  } else {
    const fs::path target =
        fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored) : path;
    const fs::path partial = target.parent_path() / fmt::format(".tare-{}.partial", getpid());
    error = write_parts(partial, parts);
    if (!error) {
      fs::rename(partial, target, error);
    }
    fs::remove(partial, ignored);
  }
  TARE_CHECK(!error, "cannot write {}: {}", path.string(), error.message());
}

}  // namespace tare::internal
