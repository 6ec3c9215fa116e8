#include "core/import/onnx/external_data.h"

#include <algorithm>
#include <vector>

#include "core/base/check.h"
#include "core/base/links.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

bool lies_under(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

// In Hugging Face's cache the model and its data are links side by side, and both lead into one
// folder of blobs. So the data is found beside the model's link, and lies beside its real file.
fs::path find_external_data(const fs::path& model, const std::string& location) {
  TARE_CHECK_MODEL(!location.empty() && location.find('\0') == std::string::npos,
                   "its external data has no valid location");
  const fs::path relative = fs::path(location).lexically_normal();
  TARE_CHECK_MODEL(relative.is_relative() && *relative.begin() != "..",
                   "its external data '{}' is not inside the model's folder; save the model again "
                   "with its data beside it",
                   location);
  std::vector<fs::path> folders;
  for (const fs::path& step : follow_links(model)) {
    folders.push_back(fs::canonical(fs::absolute(step).parent_path()));
  }
  for (const fs::path& folder : folders) {
    std::error_code error;
    fs::path real = fs::canonical(folder / relative, error);
    if (error == std::errc::no_such_file_or_directory) {
      continue;
    }
    TARE_CHECK(!error, "cannot open its external data {}: {}", location, error.message());
    TARE_CHECK_MODEL(
        std::ranges::any_of(folders, [&](const fs::path& home) { return lies_under(real, home); }),
        "its external data '{}' is a link to {}, which is not inside the model's folder; if you "
        "trust it, put that file or a hard link to it beside the model",
        location, real.string());
    return real;
  }
  fail(ErrorCode::invalid_argument,
       "its external data {} is missing; copy that file along with the model",
       (model.parent_path() / relative).string());
}

}  // namespace tare::internal
