// `tare info`. It reads no weights, and also describes a model that cannot run.
#include <map>

#include "core/base/byte_size.h"
#include "core/device/backend.h"
#include "core/import/import.h"
#include "core/passes/check.h"
#include "core/tensor/small_types.h"
#include "tools/commands/commands.h"
#include "tools/commands/json_output.h"
#include "tools/formats/markup.h"

namespace tare::internal {
namespace {

struct Summary {
  Model model;
  std::map<std::string, int> operators;
  uint64_t weight_bytes = 0;
  std::vector<MissingOperator> missing;
};

std::string producer_of(const Model& model) {
  const ModelMetadata& metadata = model.metadata;
  return metadata.producer_version.empty()
             ? metadata.producer_name
             : metadata.producer_name + " " + metadata.producer_version;
}

Json ports_json(const std::vector<Port>& ports) {
  Json listed = Json::array();
  for (const Port& port : ports) {
    Json shape = port.shape ? Json::array() : Json();
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(dimension.size || dimension.name.empty() ? or_null(dimension.size)
                                                               : Json(dimension.name));
    }
    listed.push_back({{"name", port.name},
                      {"dtype", name_of(port.type)},
                      {"shape", shape},
                      {"has_default", port.has_default}});
  }
  return listed;
}

Json summary_json(const Summary& summary) {
  Json missing = Json::array();
  for (const MissingOperator& entry : summary.missing) {
    missing.push_back({{"op", entry.op},
                       {"opset", entry.opset},
                       {"count", entry.count},
                       {"node", entry.first_node}});
  }
  return {{"producer", producer_of(summary.model)},
          {"opset", summary.model.opset},
          {"weights_bytes", summary.weight_bytes},
          {"inputs", ports_json(summary.model.inputs)},
          {"outputs", ports_json(summary.model.outputs)},
          {"operators", summary.operators},
          {"unsupported", missing}};
}

void print_ports(std::string_view title, const std::vector<Port>& ports) {
  fmt::print("\n{}\n", title);
  for (const Port& port : ports) {
    fmt::print("  {}: {}{}\n", printable(port.name), printable(describe(port)),
               port.has_default ? " (optional)" : "");
  }
}

void print_summary(const Summary& summary, Device device) {
  fmt::print("opset {}, {} of weights, made by {}\n", summary.model.opset,
             format_bytes(summary.weight_bytes), printable(producer_of(summary.model)));
  print_ports("inputs", summary.model.inputs);
  print_ports("outputs", summary.model.outputs);
  fmt::print("\noperators\n");
  for (const auto& [op, count] : summary.operators) {
    fmt::print("  {:<24} {:>5}\n", printable(op), count);
  }
  fmt::print("\n{} {}\n", summary.missing.empty() ? "no operator is missing on" : "missing on",
             device.name());
  for (const MissingOperator& entry : summary.missing) {
    fmt::print("  {} at opset {}: {} node{}, the first '{}'\n", printable(entry.op), entry.opset,
               entry.count, entry.count == 1 ? "" : "s", printable(entry.first_node));
  }
}

}  // namespace

int info_command(const Arguments& arguments) {
  Device device =
      arguments.num_gpus > 0 ? Device{DeviceKind::cuda} : Device::parse(arguments.device);
  device = arguments.tpu.empty() ? device : Device{DeviceKind::tpu};
  load_backend(device.kind);  // Its list of kernels needs no device.
  Summary summary{import_model(arguments.model)};
  for_each_node(summary.model.graph, [&](const Node& node) { ++summary.operators[node.op]; });
  for (const Value& value : summary.model.values) {
    if (const ConstantPointer& constant = value.constant) {
      summary.weight_bytes += stored_bytes(constant->type, constant->shape.element_count());
    }
  }
  summary.missing = missing_operators(summary.model, device.kind);
  if (arguments.json) {
    print_json(summary_json(summary));
  } else {
    print_summary(summary, device);
  }
  return 0;
}

}  // namespace tare::internal
