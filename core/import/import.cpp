#include "core/import/import.h"

#include <algorithm>
#include <vector>

#include "core/base/check.h"
#include "core/base/file.h"
#include "core/base/join.h"
#include "core/import/onnx/onnx_import.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

/// Names the usual things that people pass by mistake.
void refuse_other_formats(const File& file) {
  const std::string head = file.head(64);
  TARE_CHECK_MODEL(!head.empty(), "the file is empty");
  TARE_CHECK_MODEL(!head.starts_with("version https://git-lfs"),
                   "this is a Git LFS pointer, not the model; run `git lfs pull`");
  TARE_CHECK_MODEL(!head.starts_with("PK\3\4") && !head.starts_with("\x80\2"),
                   "this is a zip archive or a PyTorch checkpoint, not an ONNX model; export it "
                   "with torch.onnx.export");
  const size_t first = head.find_first_not_of(" \t\r\n");
  TARE_CHECK_MODEL(first == std::string::npos || head[first] != '<',
                   "this is a web page, not an ONNX model; download the raw file");
}

fs::path find_model_in(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_regular_file(error) && looks_like_onnx_model(File(entry.path()))) {
      found.push_back(entry.path());
    }
  }
  TARE_CHECK(!error, "cannot list {}: {}", folder.string(), error.message());
  if (found.empty() && fs::exists(folder / "model.onnx", error)) {
    return folder / "model.onnx";  // Reading it says what is wrong with it.
  }
  TARE_CHECK(!found.empty(), "the folder {} holds no ONNX model", folder.string());
  std::ranges::sort(found);
  TARE_CHECK(found.size() == 1, "the folder {} holds several models; name one of {}",
             folder.string(),
             join(found, [](const fs::path& path) { return path.filename().string(); }));
  return found.front();
}

std::shared_ptr<const File> open_model(const fs::path& path) {
  std::error_code ignored;
  return std::make_shared<const File>(fs::is_directory(path, ignored) ? find_model_in(path) : path);
}

}  // namespace

std::vector<ModelFile> files_of_model(const fs::path& path) {
  const auto file = open_model(path);
  std::vector<ModelFile> files{{file->path(), "model.onnx"}};
  for (const std::string& location : external_files_of(file)) {
    const fs::path name = fs::path(location).lexically_normal();
    if (std::ranges::count(files, name, &ModelFile::name) == 0) {
      files.push_back({files.front().path.parent_path() / name, name});
    }
  }
  return files;
}

Model import_model(const fs::path& path) {
  const auto file = open_model(path);
  try {
    refuse_other_formats(*file);
    return import_onnx(file);
  } catch (...) {
    rethrow_within(file->path());
  }
}

}  // namespace tare::internal
