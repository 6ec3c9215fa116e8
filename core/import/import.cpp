#include "core/import/import.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "core/base/check.h"
#include "core/base/file.h"
#include "core/base/join.h"
#include "core/import/caffe2/caffe2_import.h"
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
  // A NetDef whose name has 60 letters also starts with a line feed and '<'.
  const size_t first = head.find_first_not_of(" \t\r\n");
  TARE_CHECK_MODEL(first == std::string::npos || head[first] != '<' ||
                       (first == 1 && head.find('>') == std::string::npos),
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
  TARE_CHECK(!found.empty(), "the folder {} holds no ONNX model and no Caffe2 pair",
             folder.string());
  std::ranges::sort(found);
  TARE_CHECK(found.size() == 1, "the folder {} holds several models; name one of {}",
             folder.string(),
             join(found, [](const fs::path& path) { return path.filename().string(); }));
  return found.front();
}

/// The init net, and then the predict net.
using Caffe2Pair = std::array<fs::path, 2>;

/// A NetDef has no mark to tell it by, so the usual names decide, unless the content is ONNX.
std::optional<Caffe2Pair> find_caffe2_pair(const fs::path& path) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  const fs::path folder = is_folder ? path : path.parent_path();
  const auto is_half = [&](const fs::path& half) {
    return (is_folder || half.filename() == path.filename()) &&
           fs::is_regular_file(half, ignored) && !looks_like_onnx_model(File(half));
  };
  for (const Caffe2Pair& pair : {Caffe2Pair{folder / "model_init.pb", folder / "model.pb"},
                                 Caffe2Pair{folder / "init_net.pb", folder / "predict_net.pb"}}) {
    if (std::ranges::none_of(pair, is_half)) {
      continue;
    }
    const bool has_onnx = is_folder && fs::exists(folder / "model.onnx", ignored);
    for (const fs::path& half : pair) {
      if (has_onnx && !fs::exists(half, ignored)) {
        return std::nullopt;
      }
      TARE_CHECK(fs::exists(half, ignored),
                 "a Caffe2 model is a pair of files, and {}, which holds its {}, is missing",
                 half.string(), half == pair[0] ? "weights" : "operators");
    }
    TARE_CHECK(!has_onnx, "the folder {} holds several models; name model.onnx or {}",
               folder.string(), pair[1].filename().string());
    return pair;
  }
  return std::nullopt;
}

std::shared_ptr<const File> open_half(const fs::path& path) {
  const auto file = std::make_shared<const File>(path);
  try {
    refuse_other_formats(*file);
  } catch (...) {
    rethrow_within(file->path());
  }
  return file;
}

std::shared_ptr<const File> open_model(const fs::path& path) {
  std::error_code ignored;
  return std::make_shared<const File>(fs::is_directory(path, ignored) ? find_model_in(path) : path);
}

}  // namespace

std::vector<ModelFile> files_of_model(const fs::path& path) {
  if (const std::optional<Caffe2Pair> pair = find_caffe2_pair(path)) {
    return {{pair->front(), pair->front().filename()}, {pair->back(), pair->back().filename()}};
  }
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
  if (const std::optional<Caffe2Pair> pair = find_caffe2_pair(path)) {
    return import_caffe2(open_half(pair->front()), open_half(pair->back()));
  }
  const auto file = open_model(path);
  try {
    refuse_other_formats(*file);
    return import_onnx(file);
  } catch (...) {
    rethrow_within(file->path());
  }
}

}  // namespace tare::internal
