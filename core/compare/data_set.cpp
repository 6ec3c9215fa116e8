#include "core/compare/data_set.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/base/check.h"
#include "core/device/host_memory.h"
#include "core/graph/containers.h"
#include "core/import/onnx/onnx_values.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

TensorMap assign(const fs::path& data_set, std::string_view role, std::span<const Port> ports) {
  const std::vector<NamedTensor> tensors = read_role(data_set, role, ports);
  const auto names_a_port = [&](const std::string& name) {
    return std::ranges::count(ports, name, &Port::name) > 0;
  };
  std::vector<std::string> vacant;
  for (const bool has_default : {false, true}) {
    for (const Port& port : ports) {
      if (port.has_default == has_default &&
          std::ranges::count(tensors, port.name, &NamedTensor::name) == 0) {
        vacant.push_back(port.name);
      }
    }
  }
  TensorMap named;
  for (size_t next = 0; const auto& [name, tensor] : tensors) {
    std::string port = name;
    if (!names_a_port(name) && next < vacant.size()) {
      port = vacant[next++];
    } else if (name.empty()) {
      port = fmt::format("{}_{}.pb", role, named.size());
    }
    TARE_CHECK(
        named.emplace(port, tensor).second || std::ranges::count(ports, port, &Port::name) > 1,
        "{} holds the {} '{}' twice", data_set.string(), role, port);
  }
  return named;
}

}  // namespace

std::vector<fs::path> numbered_paths(const fs::path& folder, std::string_view prefix,
                                     std::string_view suffix) {
  std::multimap<uint64_t, fs::path> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.ends_with(suffix) &&
        name.size() > prefix.size() + suffix.size()) {
      uint64_t number = 0;
      const char* end = name.data() + name.size() - suffix.size();
      if (std::from_chars(name.data() + prefix.size(), end, number).ptr == end) {
        found.emplace(number, entry.path());
      }
    }
  }
  TARE_CHECK(!error, "cannot list {}: {}", folder.string(), error.message());
  std::vector<fs::path> paths;
  paths.reserve(found.size());
  for (const auto& [number, path] : found) {
    paths.push_back(path);
  }
  return paths;
}

std::vector<NamedTensor> read_role(const fs::path& data_set, std::string_view role,
                                   std::span<const Port> ports) {
  const TensorFactory memory(host_memory({}, {}).allocator, Purpose::output);
  std::vector<NamedTensor> tensors;
  for (const fs::path& path : numbered_paths(data_set, fmt::format("{}_", role), ".pb")) {
    try {
      const Port port = tensors.size() < ports.size() ? ports[tensors.size()] : Port();
      std::ranges::move(read_onnx_value(std::make_shared<const File>(path), port, memory),
                        std::back_inserter(tensors));
    } catch (...) {
      rethrow_within(path.string());
    }
  }
  return tensors;
}

TensorMap read_inputs(const fs::path& data_set, std::span<const Port> ports) {
  TensorMap inputs = assign(data_set, "input", ports);
  for (const Port& port : ports) {
    if (port.is_optional && inputs.contains(port.name) && is_nothing(inputs[port.name])) {
      inputs.erase(port.name);
    }
  }
  return inputs;
}

TensorMap read_outputs(const fs::path& data_set, std::span<const Port> ports) {
  TensorMap outputs = assign(data_set, "output", ports);
  TARE_CHECK(!outputs.empty(), "{} holds no output_K.pb to compare with", data_set.string());
  return outputs;
}

}  // namespace tare::internal
