#include "tools/commands/output_files.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "core/device/host_memory.h"
#include "core/tensor/floats.h"
#include "core/tensor/views.h"
#include "tools/formats/npy.h"

namespace tare::internal {
namespace {

std::string safe_stem(const std::string& name) {
  std::string stem = name.substr(0, 200);
  std::ranges::replace_if(
      stem,
      [](unsigned char letter) {
        return std::isalnum(letter) == 0 && letter != '-' && letter != '.';
      },
      '_');
  return stem.empty() || stem.front() == '.' ? "_" + stem : stem;
}

Tensor in_a_numpy_type(const Tensor& tensor) {
  const TensorFactory memory(host_memory({}, {}).allocator, Purpose::output);
  return tensor.type() == DataType::bfloat16 ? converted(tensor, DataType::float32, memory)
                                             : in_ordinary_type(tensor, memory);
}

}  // namespace

std::vector<std::string> add_output_files(FileBatch& batch, const std::filesystem::path& folder,
                                          std::span<const Port> ports,
                                          std::span<const Tensor> outputs) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  TARE_CHECK(!error, "cannot make the folder {}: {}", folder.string(), error.message());
  std::set<std::string> taken;
  std::vector<std::string> files;
  for (size_t index = 0; index < outputs.size(); ++index) {
    std::string stem = safe_stem(ports[index].name);
    while (!taken.insert(stem).second) {
      stem += fmt::format("_{}", index);
    }
    files.push_back(folder / (stem + ".npy"));
    const Tensor stored = in_a_numpy_type(outputs[index]);
    batch.add_without_following(
        files.back(), {npy_header(stored), {elements<char>(stored), stored.byte_count()}});
  }
  return files;
}

}  // namespace tare::internal
