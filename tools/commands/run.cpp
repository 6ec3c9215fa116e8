// `tare run`.
#include <algorithm>
#include <numeric>
#include <sstream>

#include "core/base/byte_size.h"
#include "core/base/join.h"
#include "core/compare/elements.h"
#include "tools/commands/commands.h"
#include "tools/commands/detections.h"
#include "tools/commands/json_output.h"
#include "tools/commands/loaded_model.h"
#include "tools/commands/output_files.h"
#include "tools/formats/markup.h"
#include "tools/formats/picture.h"

namespace tare::internal {
namespace {

/// From the model's "class_names" metadata, a list with commas between.
std::string class_name(const Model& model, int64_t label) {
  const auto names = model.metadata.properties.find("class_names");
  std::istringstream list(names != model.metadata.properties.end() ? names->second : "");
  std::string name;
  for (int64_t index = 0; std::getline(list, name, ','); ++index) {
    if (index == label) {
      return printable(name);
    }
  }
  return std::to_string(label);
}

/// The first few elements or, for one row of class scores, the best five.
std::string preview(const Model& model, const Tensor& tensor) {
  constexpr int64_t shown = 5;
  const int64_t count = tensor.element_count();
  const bool ranks =
      tensor.type() == DataType::float32 && count > 2 * shown && tensor.shape() == Shape{1, count};
  std::vector<int64_t> order(ranks ? count : std::min(count, shown));
  std::iota(order.begin(), order.end(), 0);
  if (!ranks) {
    return join(order, [&](int64_t index) { return element_text(tensor, index); }) +
           (count > shown ? ", ..." : "");
  }
  std::ranges::partial_sort(order, order.begin() + shown,
                            [scores = elements<float>(tensor)](int64_t a, int64_t b) {
                              const auto ranking = std::strong_order(scores[a], scores[b]);
                              return ranking > 0 || (ranking == 0 && a < b);
                            });
  order.resize(shown);
  return "top five: " + join(order, [&](int64_t index) {
           return fmt::format("{} ({})", class_name(model, index), element_text(tensor, index));
         });
}

void print_detections(const Model& model, const std::vector<Detection>& detections) {
  fmt::print("\n{} detection{}\n", detections.size(), detections.size() == 1 ? "" : "s");
  for (const auto& [box, label, score, mask] : detections) {
    fmt::print("  {:<12} {:>5}  from ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})\n",
               label ? class_name(model, *label) : "object",
               score ? fmt::format("{:.3f}", *score) : "", box[0], box[1], box[2], box[3]);
  }
}

/// The detections that --min-score leaves. Empty if there are no boxes.
std::optional<std::vector<Detection>> detect(const Arguments& arguments, const Model& model,
                                             const std::vector<Tensor>& outputs,
                                             const Tensor& picture) {
  std::optional<std::vector<Detection>> detections =
      is_present(picture) ? find_detections(model.outputs, outputs) : std::nullopt;
  TARE_CHECK(arguments.draw.empty() || detections,
             "--draw needs an output of boxes, float32 [n, 4], but the model gives: {}",
             join(outputs, [](const Tensor& output) { return describe(output); }));
  if (detections) {
    std::erase_if(*detections, [&](const Detection& found) {
      return found.score && *found.score < arguments.min_score;
    });
  }
  return detections;
}

/// What one request gave, and where that is stored.
struct Answer {
  const std::vector<Tensor>& outputs;
  std::optional<std::vector<Detection>> detections;
  /// Empty without -o.
  std::vector<std::string> files;
};

/// The files are one batch, so that a full disk never leaves new outputs among old ones.
std::vector<Answer> store(const Arguments& arguments, const Model& model,
                          const std::vector<std::vector<Tensor>>& results,
                          std::vector<CommandInputs>& requests) {
  FileBatch batch;
  std::vector<Answer> answers;
  for (size_t index = 0; index < results.size(); ++index) {
    Tensor& picture = requests[index].picture;
    Answer answer{results[index], detect(arguments, model, results[index], picture)};
    if (!arguments.output.empty()) {
      const std::filesystem::path folder = arguments.output;
      answer.files =
          add_output_files(batch, arguments.each ? folder / std::to_string(index) : folder,
                           model.outputs, answer.outputs);
    }
    if (!arguments.draw.empty()) {
      paint_detections(*answer.detections, picture);
      batch.add(arguments.draw, {encode_png(picture)});
    }
    answers.push_back(std::move(answer));
  }
  batch.commit();
  return answers;
}

Json as_json(const Model& model, const Answer& answer) {
  Json listed = Json::array();
  for (size_t index = 0; index < answer.outputs.size(); ++index) {
    const Tensor& output = answer.outputs[index];
    listed.push_back({{"name", model.outputs[index].name},
                      {"dtype", name_of(output.type())},
                      {"shape", Integers(output.shape().begin(), output.shape().end())},
                      {"file", answer.files.empty() ? Json() : Json(answer.files[index])}});
  }
  return listed;
}

void print_answer(const Model& model, const Answer& answer) {
  for (size_t index = 0; index < answer.outputs.size(); ++index) {
    const Tensor& output = answer.outputs[index];
    fmt::print("{}: {}  {}\n", printable(model.outputs[index].name), describe(output),
               answer.files.empty() ? preview(model, output) : "in " + answer.files[index]);
  }
  if (answer.detections) {
    print_detections(model, *answer.detections);
  }
}

}  // namespace

int run_command(const Arguments& arguments) {
  LoadedModel loaded(arguments, MissingInputs::refuse);
  const Program& program = loaded.program();
  std::vector<CommandInputs>& requests = loaded.requests();
  TARE_CHECK(arguments.draw.empty() || is_present(requests.front().picture),
             "--draw needs a PNG or JPEG among the inputs");
  const std::vector<std::vector<Tensor>> results = loaded.run();
  const std::vector<Answer> answers = store(arguments, program.model(), results, requests);

  Json report;
  for (size_t index = 0; index < answers.size(); ++index) {
    if (arguments.json) {
      (arguments.each ? report["requests"][index] : report)["outputs"] =
          as_json(program.model(), answers[index]);
      continue;
    }
    if (arguments.each) {
      fmt::print("{}request {}\n", index > 0 ? "\n" : "", index);
    }
    print_answer(program.model(), answers[index]);
  }

  const std::vector<std::string> fallbacks = program.cpu_fallbacks();
  if (arguments.json) {
    report["memory"] = memory_json(loaded.memory());
    report["host_allocator"] = program.memory().host_allocator_name();
    report["cpu_fallbacks"] = fallbacks;
    report["lean_nodes"] = program.lean_nodes();
    print_json(report);
    return 0;
  }
  if (!fallbacks.empty()) {
    fmt::print("\nran on the CPU, for lack of a kernel: {}\n", printable(join(fallbacks)));
  }
  if (!program.lean_nodes().empty()) {
    fmt::print("\nto fit the limit, {} nodes took leaner engines or less scratch\n",
               program.lean_nodes().size());
  }
  fmt::print("\npeak memory {}{}\n", format_bytes(loaded.memory().peak_bytes),
             arguments.draw.empty() ? "" : "; drawn in " + arguments.draw);
  return 0;
}

}  // namespace tare::internal
