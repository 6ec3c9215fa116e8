#include "tools/commands/plan_picture.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/base/byte_size.h"
#include "core/base/function_ref.h"
#include "core/plan/packing.h"
#include "tools/formats/markup.h"

namespace tare::internal {
namespace {

constexpr double left = 90;
constexpr double top = 86;
constexpr double width = 1080;
constexpr double height = 480;
constexpr const char* arena_colour = "#56b4e9";
constexpr const char* scratch_colour = "#b0b0b0";
constexpr const char* own_colour = "#009e73";
constexpr const char* peak_colour = "#d55e00";
constexpr const char* measured_colour = "#7b2d8e";

/// Tensors with blocks of their own are stacked above the largest arena.
std::vector<uint64_t> addresses_of(const MemoryPlan& plan) {
  std::vector<Lifetime> own;
  for (const PlannedTensor& tensor : plan.tensors) {
    if (!tensor.offset) {
      own.push_back({tensor.first_step, tensor.last_step + 1, tensor.bytes});
    }
  }
  const Packing packing = pack(own);
  std::vector<uint64_t> addresses;
  addresses.reserve(plan.tensors.size());
  for (size_t next = 0; const PlannedTensor& tensor : plan.tensors) {
    addresses.push_back(tensor.offset ? *tensor.offset
                                      : plan.arena_bytes + packing.offsets[next++]);
  }
  return addresses;
}

/// Steps that only compute shapes take no time worth the name, and would crowd out the others.
class TimeAxis {
 public:
  explicit TimeAxis(const MemoryPlan& plan, uint64_t all_bytes) : steps_{plan.peak_step} {
    for (const PlannedTensor& tensor : plan.tensors) {
      if (tensor.bytes >= all_bytes / 2000) {
        steps_.insert(steps_.end(), {tensor.first_step, tensor.last_step});
      }
    }
    std::ranges::sort(steps_);
    steps_.erase(std::ranges::unique(steps_).begin(), steps_.end());
  }

  double start_of(int64_t step) const {
    return left + width *
                      static_cast<double>(std::ranges::lower_bound(steps_, step) - steps_.begin()) /
                      static_cast<double>(steps_.size());
  }
  const std::vector<int64_t>& steps() const { return steps_; }

 private:
  std::vector<int64_t> steps_;
};

std::string text_at(double x, double y, std::string_view anchor, std::string_view text,
                    std::string_view colour = "#222") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                     "\n",
                     x, y, anchor, colour, escaped(text));
}

std::string line(double x1, double y1, double x2, double y2, std::string_view colour) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}"/>)"
                     "\n",
                     x1, y1, x2, y2, colour);
}

std::string heading(const MemoryPlan& plan) {
  std::string svg = text_at(
      left, 24, "start",
      fmt::format("total {}{} · weights {} · arena {} · lower bound {}",
                  format_bytes(plan.total_bytes), plan.exact ? "" : " (data decides some sizes)",
                  format_bytes(plan.weights_bytes), format_bytes(plan.arena_bytes),
                  format_bytes(plan.lower_bound_bytes)));
  double x = left;
  for (const auto& [colour, meaning] : {std::pair(arena_colour, "in an arena"),
                                        {scratch_colour, "scratch"},
                                        {own_colour, "in its own block"},
                                        {peak_colour, "alive at the peak"}}) {
    svg += fmt::format(R"(<circle cx="{}" cy="44" r="6" fill="{}"/>)", x + 6, colour) +
           text_at(x + 18, 48, "start", meaning);
    x += 150;
  }
  return svg;
}

const char* colour_of(const PlannedTensor& tensor, int64_t peak_step) {
  if (tensor.first_step <= peak_step && peak_step <= tensor.last_step) {
    return peak_colour;
  }
  if (tensor.name.empty()) {
    return scratch_colour;
  }
  return tensor.offset ? arena_colour : own_colour;
}

std::string measured_line(const MemoryPlan& plan, const std::map<std::string, uint64_t>& held,
                          const TimeAxis& time, FunctionRef<double(uint64_t)> y_of) {
  std::map<int64_t, uint64_t> by_step;
  for (const PlannedTensor& tensor : plan.tensors) {
    if (held.contains(tensor.node)) {
      by_step[tensor.first_step] = held.at(tensor.node);
    }
  }
  std::string path;
  for (const auto& [step, bytes] : by_step) {
    path += fmt::format(fmt::runtime(path.empty() ? "M{:.1f} {:.1f}" : "H{:.1f}V{:.1f}"),
                        time.start_of(step), y_of(bytes));
  }
  return path.empty()
             ? ""
             : fmt::format(
                   R"(<path id="measured" d="{}H{}" fill="none" stroke="{}" stroke-width="2"/>)"
                   "\n",
                   path, left + width, measured_colour);
}

}  // namespace

std::string plan_as_svg(const MemoryPlan& plan, const std::map<std::string, uint64_t>& held) {
  const std::vector<uint64_t> addresses = addresses_of(plan);
  uint64_t all_bytes = 1;
  for (size_t index = 0; index < addresses.size(); ++index) {
    all_bytes = std::max(all_bytes, addresses[index] + plan.tensors[index].bytes);
  }
  uint64_t most_held = 0;
  for (const auto& [node, bytes] : held) {
    most_held = std::max(most_held, bytes);
  }
  all_bytes = std::max(all_bytes, most_held);
  const TimeAxis time(plan, all_bytes);
  const auto y_of = [&](uint64_t address) {
    return top + height * (1 - static_cast<double>(address) / static_cast<double>(all_bytes));
  };

  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1200 620" width="1200" height="620" )"
      R"(font-family="sans-serif" font-size="13" style="background:white">)"
      "\n" +
      heading(plan);
  const uint64_t tick = std::bit_ceil(all_bytes / 8 + 1);
  for (uint64_t address = 0; address <= all_bytes; address += tick) {
    svg += line(left - 4, y_of(address), left + width, y_of(address), "#e4e4e4") +
           text_at(left - 8, y_of(address) + 4, "end", format_bytes(address));
  }
  for (size_t index = 0; index < time.steps().size(); index += time.steps().size() / 12 + 1) {
    const int64_t step = time.steps()[index];
    svg += text_at(time.start_of(step), top + height + 18, "start", std::to_string(step));
  }
  svg += text_at(left + width / 2, top + height + 42, "middle",
                 "step (those that hold only tiny tensors take no width)");

  for (size_t index = 0; index < addresses.size(); ++index) {
    const PlannedTensor& tensor = plan.tensors[index];
    const double x = time.start_of(tensor.first_step);
    const double y = y_of(addresses[index] + tensor.bytes);
    svg += fmt::format(
        R"(<rect x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}" fill="{}" stroke="white" )"
        R"(stroke-width="0.5"><title>{}: {}, from {}</title></rect>)"
        "\n",
        x, y, time.start_of(tensor.last_step + 1) - x, y_of(addresses[index]) - y,
        colour_of(tensor, plan.peak_step), tensor.name.empty() ? "scratch" : escaped(tensor.name),
        format_bytes(tensor.bytes), escaped(tensor.node));
  }

  svg += line(left, y_of(plan.arena_bytes), left + width, y_of(plan.arena_bytes), "#0072b2");
  if (!held.empty()) {
    svg += measured_line(plan, held, time, y_of) +
           text_at(left + 600, 48, "start", "━ measured, at most " + format_bytes(most_held),
                   measured_colour);
  }
  const double peak = (time.start_of(plan.peak_step) + time.start_of(plan.peak_step + 1)) / 2;
  const bool is_on_the_left = peak < left + width / 2;
  return svg + line(peak, top - 22, peak, top + height, "#222") +
         text_at(peak + (is_on_the_left ? 6 : -6), top - 10, is_on_the_left ? "start" : "end",
                 "peak at " + plan.peak_node) +
         "</svg>\n";
}

}  // namespace tare::internal
