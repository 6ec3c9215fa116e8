#include "tools/verify/drift.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/compare/elements.h"
#include "core/tensor/floats.h"

namespace tare::internal {
namespace {

/// Stands for no noise, and its negative for a NaN or an infinity that is new. JSON has neither.
constexpr double most_decibels = 200;

double decibels_of(const Tensor& actual, const Tensor& expected) {
  const Tensor wide = placeholder(DataType::float64, {});
  const Tensor ours = in_type_of(wide, actual);
  const Tensor theirs = in_type_of(wide, expected);
  double signal = 0;
  double noise = 0;
  for (int64_t index = 0; index < ours.element_count(); ++index) {
    const double our = elements<double>(ours)[index];
    const double their = elements<double>(theirs)[index];
    signal += std::isfinite(their) ? their * their : 0;
    noise +=
        our == their || (std::isnan(our) && std::isnan(their)) ? 0 : (our - their) * (our - their);
  }
  if (noise == 0 || !std::isfinite(noise)) {
    return noise == 0 ? most_decibels : -most_decibels;
  }
  return std::clamp(10 * std::log10(signal / noise), -most_decibels, most_decibels);
}

/// By the older value, at its worst.
std::map<ValueId, double> decibels_in_a_run(const TensorLog& log, const Program& newer,
                                            const TensorMap& inputs,
                                            std::span<const ValueId> older_of, bool corrects) {
  std::map<ValueId, double> worst;
  const auto look = [&](const Visit& visit, ValueId id, const LiveTensor& live) {
    const ValueId own = newer.model().original_of(id);
    const Tensor expected =
        own < std::ssize(older_of) && visit.node->engine && visit.node->bodies.empty()
            ? log.find(older_of[own], visit.turn)
            : Tensor();
    if (!is_float(expected.type()) || !is_float(live.tensor().type()) ||
        expected.shape() != live.tensor().shape()) {
      return;
    }
    double& decibels = worst.try_emplace(older_of[own], most_decibels).first->second;
    decibels = std::min(decibels, decibels_of(live.copy(), expected));
    if (corrects) {
      live.overwrite(expected);
    }
  };
  try {
    watch_run(newer, inputs, {look});
  } catch (const Error&) {
    if (!corrects) {
      throw;  // Otherwise the two exports' tensors do not go together from there on.
    }
  }
  return worst;
}

}  // namespace

std::vector<Drift> measure_drift(const Model& older, const TensorLog& log, const Program& newer,
                                 const TensorMap& inputs, std::span<const ValueId> older_of) {
  const auto own = decibels_in_a_run(log, newer, inputs, older_of, true);
  const auto total = decibels_in_a_run(log, newer, inputs, older_of, false);
  std::vector<Drift> drift;
  for_each_node(older.graph, [&](const Node& node) {
    const auto worst_of = [&](const std::map<ValueId, double>& decibels) {
      double worst = most_decibels;
      for (const ValueId id : node.outputs) {
        worst = std::min(worst, decibels.contains(id) ? decibels.at(id) : most_decibels);
      }
      return worst;
    };
    if (worst_of(own) < most_decibels) {
      drift.push_back({node.name, op_to_report(node), worst_of(own), worst_of(total)});
    }
  });
  std::ranges::sort(drift, {}, [](const Drift& row) { return std::tie(row.own_db, row.node); });
  return drift;
}

}  // namespace tare::internal
