#include "core/import/import.h"

#include <google/protobuf/wire_format_lite.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "core/base/check.h"
#include "core/base/file.h"
#include "core/base/join.h"
#include "core/import/caffe2/caffe2_import.h"
#include "core/import/foreign_file.h"
#include "core/import/onnx/external_data.h"
#include "core/import/onnx/onnx_import.h"
#include "core/import/wire_reader.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;
using Wire = google::protobuf::internal::WireFormatLite;

// What an ONNX model and a NetDef start with.
constexpr uint32_t ir_version_tag = Wire::MakeTag(1, Wire::WIRETYPE_VARINT);
constexpr uint32_t net_name_tag = Wire::MakeTag(1, Wire::WIRETYPE_LENGTH_DELIMITED);
constexpr uint32_t net_operator_tag = Wire::MakeTag(2, Wire::WIRETYPE_LENGTH_DELIMITED);

/// A download that stopped early leaves a field of the outermost message that passes the file's
/// end. Other bytes can too, so the file must also start with one of `first_fields`.
void refuse_cut_off(const File& file, std::initializer_list<uint32_t> first_fields) {
  if (std::ranges::count(first_fields, static_cast<uint8_t>(file.head(1).front())) == 0) {
    return;
  }
  WireReader reader(file, {0, file.size()});
  while (const uint32_t tag = reader.next_tag()) {
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      reader.skip_field(tag);
      continue;
    }
    int length = 0;
    reader.expect(reader.stream().ReadVarintSizeAsInt(&length));
    const uint64_t end = reader.position() + length;
    TARE_CHECK_MODEL(end <= file.size(),
                     "the file is cut off: it has {} bytes of at least {}; download it again",
                     file.size(), end);
    reader.expect(reader.stream().Skip(length));
  }
}

/// Only to choose which file's fault to report, when none in a folder is a model.
bool is_named_as_model(const fs::path& path) {
  constexpr std::array extensions{".onnx", ".pt", ".pth", ".safetensors"};
  return !path.filename().string().starts_with('.') &&
         std::ranges::any_of(extensions, [&](const char* extension) {
           return strcasecmp(path.extension().c_str(), extension) == 0;
         });
}

fs::path find_model_in(const fs::path& folder) {
  std::vector<fs::path> found;
  std::vector<fs::path> suspects;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::error_code ignored;
    if (entry.is_regular_file(ignored) && looks_like_onnx_model(File(entry.path()))) {
      found.push_back(entry.path());
    } else if (is_named_as_model(entry.path())) {
      suspects.push_back(entry.path());
    }
  }
  TARE_CHECK(!error, "cannot list {}: {}", folder.string(), error.message());
  if (found.empty() && !suspects.empty()) {
    // Reading it says what is wrong with it.
    return std::ranges::min(suspects, {}, [](const fs::path& path) {
      return std::pair(path.extension() != ".onnx", path);
    });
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
    refuse_foreign_file(*file, Wanted::model);
    refuse_cut_off(*file, {net_name_tag, net_operator_tag});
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
      files.push_back({find_external_data(file->path(), location), name});
    }
  }
  return files;
}

Model import_model(const fs::path& path) {
  if (const std::optional<Caffe2Pair> pair = find_caffe2_pair(path)) {
    auto weights = open_half(pair->front());
    auto operators = open_half(pair->back());
    Model model = import_caffe2(weights, operators);
    model.files = {[weights] { return weights; }, [operators] { return operators; }};
    return model;
  }
  return import_onnx_file(open_model(path));
}

Model import_onnx_file(const std::shared_ptr<const File>& file) {
  try {
    refuse_foreign_file(*file, Wanted::model);
    refuse_cut_off(*file, {ir_version_tag});
    return import_onnx(file);
  } catch (...) {
    rethrow_within(file->path());
  }
}

}  // namespace tare::internal
