#include "tools/verify/settings.h"

#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <sstream>

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "core/base/file.h"
#include "core/base/join.h"
#include "core/compare/elements.h"
#include "core/tensor/floats.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

/// Every later release reads the earlier ones.
constexpr int64_t format_version = 1;

/// A table whose keys must all be known.
class Section {
 public:
  Section(const toml::node& node, std::initializer_list<std::string_view> keys)
      : table_(as_table(node)) {
    for (const auto& [key, value] : table_) {
      TARE_CHECK(std::ranges::count(keys, key.str()) > 0,
                 "line {}: there is no setting '{}'; expected one of {}", key.source().begin.line,
                 key.str(), join(keys));
    }
  }

  static const toml::table& as_table(const toml::node& node) {
    TARE_CHECK(node.is_table(), "line {}: expected a table", node.source().begin.line);
    return *node.as_table();
  }

  const toml::node* find(std::string_view key) const { return table_.get(key); }

  std::optional<double> number(std::string_view key) const {
    const toml::node* node = find(key);
    const double value = node != nullptr && node->is_number() ? node->value_or<double>(NAN) : NAN;
    TARE_CHECK(node == nullptr || std::isfinite(value),
               "line {}: expected '{}' to be a finite number", node->source().begin.line, key);
    return node != nullptr ? std::optional(value) : std::nullopt;
  }

  template <typename T>
  T get(std::string_view key, const char* kind, T fallback = {}) const {
    const toml::node* node = find(key);
    TARE_CHECK(node == nullptr || node->is<T>(), "line {}: expected '{}' to be {}",
               node->source().begin.line, key, kind);
    return node != nullptr ? node->value_or(fallback) : fallback;
  }

  std::string text(std::string_view key) const { return get<std::string>(key, "a string"); }
  std::vector<std::string> texts(std::string_view key) const {
    const toml::node* node = find(key);
    std::vector<std::string> all;
    if (node != nullptr) {
      const toml::array* list = node->as_array();
      TARE_CHECK(list != nullptr && (list->empty() || list->is_homogeneous<std::string>()),
                 "line {}: expected '{}' to be a list of strings", node->source().begin.line, key);
      std::ranges::transform(*list, std::back_inserter(all),
                             [](const toml::node& item) { return item.value_or(std::string()); });
    }
    return all;
  }
  Tolerance tolerance() const { return {number("rtol"), number("atol")}; }

  int64_t count(std::string_view key, int64_t most) const {
    const auto value = get<int64_t>(key, "a whole number", -1);
    TARE_CHECK(value >= 0 && value <= most, "line {}: expected '{}' to be from 0 to {}",
               table_.source().begin.line, key, most);
    return value;
  }

 private:
  const toml::table& table_;
};

std::string text_of_settings(const fs::path& path) {
  constexpr uint64_t most_bytes = 16 * mebibyte;
  // toml++ limits how deep values nest, but recurses without limit on the parts of a dotted key.
  constexpr int64_t most_dots = 10'000;
  if (std::error_code ignored; !exists(symlink_status(path, ignored))) {
    return fmt::format("version = {}\n", format_version);
  }
  const File file(path);
  TARE_CHECK(file.size() <= most_bytes, "it is larger than the limit of {} for settings",
             format_bytes(most_bytes));
  std::string text = file.head(most_bytes);
  TARE_CHECK(std::ranges::count(text, '.') <= most_dots,
             "it has more dots than the limit of {} for settings", most_dots);
  return text;
}

toml::table parse_settings(const std::string& text) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(ErrorCode::invalid_argument, "line {}: {}", error.source().begin.line,
         error.description());
  }
}

void read_detections(const toml::node& node, CompareOptions& options) {
  const Section section(node, {"boxes", "scores", "labels", "masks", "least_overlap",
                               "score_threshold", "score_margin"});
  options.detections = {section.text("boxes"), section.text("scores"), section.text("labels"),
                        section.text("masks")};
  options.least_overlap = section.number("least_overlap").value_or(options.least_overlap);
  options.score_threshold = section.number("score_threshold");
  options.score_margin = section.number("score_margin").value_or(options.score_margin);
}

Settings settings_in(const toml::table& table) {
  const int64_t version = table["version"].value_exact<int64_t>().value_or(0);
  TARE_CHECK(version >= 1, "expected it to start with `version = {}`", format_version);
  TARE_CHECK(version <= format_version,
             "it is of version {}, and this tare reads up to {}; upgrade tare", version,
             format_version);
  const Section top(table, {"version", "rtol", "atol", "exact_order", "outputs", "detections",
                            "memory", "precision", "keep_float32"});
  Settings settings{
      {.tolerance = top.tolerance(), .exact_order = top.get<bool>("exact_order", "true or false")}};
  settings.precision = precision_named(top.get<std::string>("precision", "a string", "float32"));
  settings.keep_float32 = top.texts("keep_float32");
  if (const toml::node* outputs = top.find("outputs")) {
    for (const auto& [name, node] : Section::as_table(*outputs)) {
      const Section own(node, {"rtol", "atol", "skip"});
      if (own.get<bool>("skip", "true or false")) {
        settings.comparing.skipped.emplace(name.str());
      } else {
        settings.comparing.by_output[std::string(name.str())] = own.tolerance();
      }
    }
  }
  if (const toml::node* detections = top.find("detections")) {
    read_detections(*detections, settings.comparing);
  }
  if (const toml::node* memory = top.find("memory")) {
    TARE_CHECK(memory->is_array(), "line {}: expected [[memory]]", memory->source().begin.line);
    for (const toml::node& node : *memory->as_array()) {
      const Section entry(node, {"data_set", "device", "threads", "peak_bytes"});
      settings.memory.push_back(
          {entry.text("data_set"), entry.text("device"),
           static_cast<int>(entry.count("threads", 1024)),
           static_cast<uint64_t>(entry.count("peak_bytes", int64_t{1} << 60U))});
    }
  }
  return settings;
}

/// Counted from 1.
using Lines = std::set<size_t>;

void add_lines_of(const toml::node& node, Lines& lines) {
  for (size_t line = node.source().begin.line; line <= node.source().end.line; ++line) {
    lines.insert(line);
  }
}

Lines lines_of_memory(const toml::table& settings) {
  Lines lines;
  const toml::array* entries = settings["memory"].as_array();
  if (entries == nullptr) {
    return lines;
  }
  if (entries->empty() || entries->front().as_table()->is_inline()) {
    add_lines_of(*entries, lines);
    return lines;
  }
  for (const toml::node& entry : *entries) {
    lines.insert(entry.source().begin.line);
    for (const auto& [key, value] : *entry.as_table()) {
      add_lines_of(value, lines);
    }
  }
  return lines;
}

/// Without the figures of memory, and with `changed` right after the version. It goes line by line,
/// since toml++ would drop the comments.
std::string edited(const std::string& text, const toml::table& changed) {
  const toml::table settings = parse_settings(text);
  Lines dropped = lines_of_memory(settings);
  std::ostringstream added;
  for (const auto& [key, value] : changed) {
    if (settings.contains(key)) {
      add_lines_of(settings.at(key), dropped);
    }
    added << toml::table{{key, value}} << '\n';
  }
  std::istringstream lines(text);
  std::string kept;
  std::string line;
  for (size_t number = 1; std::getline(lines, line); ++number) {
    kept += dropped.contains(number) ? "" : line + "\n";
    kept += number == settings.at("version").source().end.line ? added.str() : "";
  }
  return kept.erase(kept.find_last_not_of("\r\n") + 1);
}

/// Each word is "X" or "NAME=X".
void read_tolerances(const std::vector<std::string>& words,
                     std::optional<double> Tolerance::* field, CompareOptions& options) {
  for (const std::string& word : words) {
    const size_t equals = word.rfind('=');
    const char* end = word.data() + word.size();
    double value = 0;
    const auto parsed = std::from_chars(word.data() + (equals + 1), end, value);
    TARE_CHECK(parsed.ec == std::errc() && parsed.ptr == end && std::isfinite(value) && value >= 0,
               "'{}' is not a tolerance; write it as 1e-4, or as OUTPUT=1e-4", word);
    Tolerance& tolerance =
        equals == std::string::npos ? options.tolerance : options.by_output[word.substr(0, equals)];
    tolerance.*field = value;
  }
}

}  // namespace

Settings read_settings(const fs::path& folder) {
  try {
    return settings_in(parse_settings(text_of_settings(folder / settings_name)));
  } catch (...) {
    rethrow_within((folder / settings_name).string());
  }
}

void choose_precision(const Settings& settings, const Arguments& flags, SessionOptions& session) {
  if (flags.precision.empty()) {
    session.precision = settings.precision;
  }
  if (flags.keep_float32.empty()) {
    session.keep_float32 = settings.keep_float32;
  }
}

std::string settings_with(const std::vector<RecordedMemory>& memory, const SessionOptions& session,
                          const fs::path& folder) {
  const Settings earlier = read_settings(folder);
  toml::table changed;
  if (session.precision != earlier.precision) {
    changed.insert("precision", name_of(session.precision));
  }
  if (session.keep_float32 != earlier.keep_float32) {
    toml::array names;
    names.insert(names.cend(), session.keep_float32.begin(), session.keep_float32.end());
    changed.insert("keep_float32", names);
  }
  toml::array entries;
  for (const auto& [data_set, device, threads, peak_bytes] : memory) {
    entries.push_back(toml::table{{"data_set", data_set},
                                  {"device", device},
                                  {"threads", threads},
                                  {"peak_bytes", static_cast<int64_t>(peak_bytes)}});
  }
  std::ostringstream text;
  text << edited(text_of_settings(folder / settings_name), changed) << "\n\n"
       << toml::table{{"memory", entries}} << '\n';
  return text.str();
}

CompareOptions comparing_from(const CompareArguments& flags) {
  CompareOptions options{.exact_order = flags.exact_order,
                         .score_threshold = flags.score_threshold};
  read_tolerances(flags.rtol, &Tolerance::rtol, options);
  read_tolerances(flags.atol, &Tolerance::atol, options);
  options.skipped.insert(flags.skipped.begin(), flags.skipped.end());
  options.detections = {flags.boxes, flags.scores, flags.labels, flags.masks};
  options.least_overlap = flags.least_overlap.value_or(options.least_overlap);
  options.score_margin = flags.score_margin.value_or(options.score_margin);
  return options;
}

CompareOptions overridden(CompareOptions settings, const CompareArguments& flags,
                          std::span<const Port> outputs) {
  const CompareOptions upper = comparing_from(flags);
  put_over(upper.tolerance, settings.tolerance);
  for (auto& [name, tolerance] : settings.by_output) {
    put_over(upper.tolerance, tolerance);
  }
  for (const auto& [name, tolerance] : upper.by_output) {
    if (std::ranges::count(outputs, name, &Port::name) > 0) {
      put_over(tolerance, settings.by_output[name]);
    }
  }
  for (const std::string& name : flags.skipped) {
    if (std::ranges::count(outputs, name, &Port::name) > 0) {
      settings.skipped.insert(name);
      settings.by_output.erase(name);
    }
  }
  for (const auto role : {&DetectionOutputs::boxes, &DetectionOutputs::scores,
                          &DetectionOutputs::labels, &DetectionOutputs::masks}) {
    if (!(upper.detections.*role).empty()) {
      settings.detections.*role = upper.detections.*role;
    }
  }
  settings.exact_order = settings.exact_order || flags.exact_order;
  settings.least_overlap = flags.least_overlap.value_or(settings.least_overlap);
  settings.score_threshold =
      flags.score_threshold ? flags.score_threshold : settings.score_threshold;
  settings.score_margin = flags.score_margin.value_or(settings.score_margin);
  return settings;
}

}  // namespace tare::internal
