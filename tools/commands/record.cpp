// `tare record`.
#include <algorithm>
#include <cmath>

#include "core/base/byte_size.h"
#include "core/device/host_memory.h"
#include "core/graph/ports.h"
#include "core/import/import.h"
#include "core/passes/check.h"
#include "tools/commands/commands.h"
#include "tools/commands/json_output.h"
#include "tools/commands/loaded_model.h"
#include "tools/formats/markup.h"
#include "tools/verify/case_writer.h"
#include "tools/verify/settings.h"

namespace tare::internal {
namespace {

std::vector<NamedTensor> in_order_of(std::span<const Port> ports, const TensorMap& tensors) {
  std::vector<NamedTensor> ordered;
  for (const Port& port : ports) {
    if (tensors.contains(port.name)) {
      ordered.push_back({port.name, tensors.at(port.name)});
    }
  }
  return ordered;
}

void warn_of_nan(const NamedTensor& output) {
  for (int64_t index = 0; index < output.tensor.element_count(); ++index) {
    if (std::isnan(element_as<double>(output.tensor, index))) {
      fmt::print(stderr, "tare: the output '{}' holds NaN, which this case will now expect\n",
                 printable(output.name));
      return;
    }
  }
}

}  // namespace

int record_command(const Arguments& arguments) {
  CaseWriter writer(arguments.output, CaseWriter::Kind::recorded, arguments.force);
  ProgramOptions options = configure_one(arguments);
  choose_precision(read_settings(arguments.output), arguments, options.session);
  const Device device = options.session.device;
  const Model model = import_model(arguments.model);
  require_operators(model);

  // A session for each, as `verify` has, so that the peaks are those that it will measure.
  std::vector<RecordedMemory> figures;
  const TensorFactory memory(host_memory(device, arguments.allocator).allocator, Purpose::output);
  for (CommandInputs& request : read_requests(model, arguments, memory)) {
    if (!arguments.shapes.empty()) {
      add_seeded_inputs(model, arguments, memory, request.tensors);
    }
    options.session.expected_shapes = shapes_of(request.tensors);
    const Program program(model, options);
    const std::vector<NamedTensor> outputs =
        in_order_of(model.outputs, by_name(model, program.run(request.tensors)));
    std::ranges::for_each(outputs, warn_of_nan);
    figures.push_back({writer.add_data_set(in_order_of(model.inputs, request.tensors), outputs),
                       device.name().substr(0, device.name().find(':')), program.thread_count(),
                       program.memory().usage().peak_bytes});
  }
  writer.write(settings_name, settings_with(figures, options.session, arguments.output));
  for (const auto& [path, name] : files_of_model(arguments.model)) {
    writer.copy(path, name);
  }
  writer.commit();

  Json report{{"case", arguments.output}};
  for (const RecordedMemory& figure : figures) {
    report["data_sets"].push_back({{"name", figure.data_set}, {"peak_bytes", figure.peak_bytes}});
    if (!arguments.json) {
      fmt::print("recorded {}, with a peak of {} on {}\n",
                 (std::filesystem::path(arguments.output) / figure.data_set).string(),
                 format_bytes(figure.peak_bytes), device.name());
    }
  }
  if (arguments.json) {
    print_json(report);
  }
  return 0;
}

}  // namespace tare::internal
