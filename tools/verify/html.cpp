// The HTML report, with its plots of error along the graph and by node.
#include <algorithm>
#include <cmath>

#include "tools/formats/markup.h"
#include "tools/verify/result.h"

namespace tare::internal {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
body { font: 15px/1.45 sans-serif; color: #222; max-width: 72em; margin: 2em auto; padding: 0 1em }
details { border: 1px solid #ccc; border-radius: 6px; margin: .6em 0; padding: .4em .8em }
summary { cursor: pointer; overflow-wrap: anywhere }
summary b { display: inline-block; width: 5em }
.ok { color: #007a55 } .FAILED, .ERROR { color: #c23b00 }
pre { background: #f5f5f5; padding: .7em; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 13px }
.sides { display: flex; gap: 1em } figure { flex: 1; margin: .6em 0 }
figcaption { color: #555; font-size: 13px } svg { width: 100%; font: 12px sans-serif }
.sides svg { max-height: 34em }
</style>
)";

constexpr const char* gathered_colour = "#0072b2";
constexpr const char* own_colour = "#e69f00";

class ErrorPlot {
 public:
  explicit ErrorPlot(const Diagnosis& diagnosis) : diagnosis_(diagnosis), steps_(diagnosis.steps) {}

  std::string html() const {
    const bool has_own = std::ranges::any_of(
        steps_, [](const StepError& step) { return step.own_error.has_value(); });
    return fmt::format(
        R"(<figure><svg viewBox="0 0 1000 270" role="img">{}{}{}</svg><figcaption>Each step's worst error as )"
        R"(a multiple of its tolerance, in the order of the graph. <span style="color:{}">●</span> as it runs{}. )"
        "Point at a dot for its node.</figcaption></figure>\n",
        grid(), dots(), marker(), gathered_colour,
        has_own ? fmt::format(R"(; <span style="color:{}">●</span> given the reference's inputs)",
                              own_colour)
                : "");
  }

 private:
  static constexpr int decades = 5;

  double x_of(size_t index) const {
    return 80 + 900 * (static_cast<double>(index) + 0.5) / static_cast<double>(steps_.size());
  }
  static double y_of(double share) {
    return 140 - 22 * std::clamp<double>(std::log10(share), -decades, decades);
  }

  static std::string grid() {
    std::string svg;
    for (const auto& [share, label] : {std::pair(1e-5, "≤ 1e-5"),
                                       {1e-3, "1e-3"},
                                       {1.0, "tolerance"},
                                       {1e3, "1e3"},
                                       {1e5, "≥ 1e5"}}) {
      svg += fmt::format(
          R"(<path d="M76 {0}H984" stroke="{1}"/><text x="70" y="{2}" text-anchor="end">{3}</text>)",
          y_of(share), share == 1 ? "#c23b00" : "#ddd", y_of(share) + 4, label);
    }
    return svg;
  }

  std::string dots() const {
    std::string svg;
    for (size_t index = 0; index < steps_.size(); ++index) {
      const StepError& step = steps_[index];
      for (const auto& [share, colour] :
           {std::pair(std::optional(step.error), gathered_colour), {step.own_error, own_colour}}) {
        if (share) {
          svg += fmt::format(
              R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}"><title>{} ({}): {:.2g}</title></circle>)",
              x_of(index), y_of(*share), colour == gathered_colour ? 3 : 2, colour,
              escaped(step.node), escaped(step.op), *share);
        }
      }
    }
    return svg;
  }

  std::string marker() const {
    const auto& divergence = diagnosis_.divergence;
    const auto step =
        divergence ? std::ranges::find(steps_, divergence->node, &StepError::node) : steps_.end();
    if (step == steps_.end()) {
      return {};
    }
    const double x = x_of(step - steps_.begin());
    return fmt::format(R"(<path d="M{0:.1f} 4V254" stroke="#222" stroke-dasharray="3"/>)"
                       R"(<text x="{1:.1f}" y="15" text-anchor="{2}">{3}</text>)",
                       x, x < 500 ? x + 6 : x - 6, x < 500 ? "start" : "end", escaped(step->node));
  }

  const Diagnosis& diagnosis_;
  const std::vector<StepError>& steps_;
};

/// A pair of bars for each of the worst nodes, as long as its noise is loud.
std::string drift_plot(std::span<const Drift> drift) {
  constexpr size_t most_nodes = 20;
  static constexpr double quietest = 100;
  constexpr size_t row_height = 36;
  std::string svg;
  size_t top = 0;
  for (const auto& [node, op, own_db, total_db] : drift.first(std::min(drift.size(), most_nodes))) {
    const auto length = [](double decibels) {
      return 2 + 9 * std::clamp(quietest - decibels, 0.0, quietest);
    };
    svg += fmt::format(
        R"(<text y="{}">{} ({}): {:.1f} dB, and {:.1f} dB in all</text>)"
        R"(<rect y="{}" width="{:.1f}" height="10" fill="{}"/><rect y="{}" width="{:.1f}" height="4" fill="{}"/>)",
        top + 12, escaped(node), escaped(op), own_db, total_db, top + 16, length(own_db),
        own_colour, top + 27, length(total_db), gathered_colour);
    top += row_height;
  }
  return fmt::format(
      R"(<figure><svg viewBox="0 0 1000 {}" role="img">{}</svg><figcaption>The nodes that add most error, as signal over noise. )"
      R"(A longer bar is more noise: <span style="color:{}">■</span> its own, and <span style="color:{}">■</span> with all before it.</figcaption></figure>)"
      "\n",
      top, svg, own_colour, gathered_colour);
}

}  // namespace

std::string as_html(std::string_view title, std::span<const CaseResult> results) {
  std::string page = fmt::format("{0}<title>{1}</title></head><body>\n<h1>{1}</h1>\n<p>{2}</p>\n",
                                 head, escaped(title), summary_of(results));
  for (const bool passed : {false, true}) {
    for (const CaseResult& result : results) {
      if (result.passed == passed) {
        page += fmt::format(
            "<details{0}><summary><b "
            "class=\"{1}\">{1}</b>{2}</summary>\n<pre>{3}</pre>\n{4}{5}{6}</details>\n",
            !passed || results.size() == 1 ? " open" : "", result.verdict(), escaped(result.name),
            escaped(result.message), result.pictures,
            result.diagnosis.steps.empty() ? "" : ErrorPlot(result.diagnosis).html(),
            result.diagnosis.drift.empty() ? "" : drift_plot(result.diagnosis.drift));
      }
    }
  }
  return page + "</body></html>\n";
}

}  // namespace tare::internal
