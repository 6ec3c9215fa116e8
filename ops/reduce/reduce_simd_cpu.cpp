// The common reductions and the global pools in float32, with SIMD.
#include <algorithm>

#include "ops/cpu/folds.h"
#include "ops/reduce/reduce.h"

namespace tare::internal::reduce {
namespace {

/// What tells the operators apart.
struct Method {
  Fold fold;
  double start;
  /// Joins the totals of two parts.
  double (*add)(double, double);
  void (*finish)(std::span<const double> totals, int64_t term_count, float* output, int64_t step);
};

template <typename Operator>
void finish_each(std::span<const double> totals, int64_t term_count, float* output, int64_t step) {
  for (int64_t index = 0; index < std::ssize(totals); ++index) {
    output[index * step] = static_cast<float>(Operator::finish(totals[index], term_count));
  }
}

class SimdReduction {
 public:
  /// With few results, the threads share out the terms instead, in as many parts whatever their
  /// number, so that the answer is the same.
  SimdReduction(const Method& method, const Walks& walks)
      : method_(method), walks_(walks), results_(walks.results.element_count()) {
    constexpr int64_t few_results = 2048;
    constexpr int64_t least_part = 16384;
    constexpr int64_t most_parts = 8;
    if (results_ <= few_results && (lie_side_by_side() || results_ < most_parts)) {
      parts_ = std::clamp<int64_t>(walks.term_count * results_ / least_part, 1, most_parts);
    }
  }

  uint64_t scratch_bytes() const { return scratch_for<double>(parts_ > 1 ? parts_ * results_ : 0); }

  void operator()(KernelContext& context) const {
    const float* input = elements<float>(context.input(0));
    auto* output = elements<float>(context.output(0));
    const int64_t step = walks_.results.axis(0).strides[1];
    if (parts_ == 1) {
      context.threads().for_ranges(results_, walks_.term_count, [&](int64_t begin, int64_t end) {
        std::array<double, widest_group> totals;
        for_each_group(begin, end, [&](const Offsets& at, int64_t /*index*/, int64_t width) {
          fold(input, at[0], 0, walks_.term_count, std::span(totals).first(width));
          method_.finish(std::span(totals).first(width), walks_.term_count, output + at[1], step);
        });
      });
      return;
    }
    const std::span totals(context.scratch<double>(parts_ * results_), parts_ * results_);
    context.threads().for_each(parts_, [&](int64_t part, int /*worker*/) {
      for_each_group(0, results_, [&](const Offsets& at, int64_t index, int64_t width) {
        fold(input, at[0], walks_.term_count * part / parts_,
             walks_.term_count * (part + 1) / parts_,
             totals.subspan(part * results_ + index, width));
      });
    });
    for (int64_t part = 1; part < parts_; ++part) {
      std::ranges::transform(totals.first(results_), totals.subspan(part * results_),
                             totals.begin(), method_.add);
    }
    for_each_group(0, results_, [&](const Offsets& at, int64_t index, int64_t width) {
      method_.finish(totals.subspan(index, width), walks_.term_count, output + at[1], step);
    });
  }

 private:
  using Offsets = StridedWalk<2>::Offsets;
  static constexpr int64_t widest_group = 1024;

  bool lie_side_by_side() const { return walks_.results.axis(0).strides[0] == 1; }

  /// Calls `visit(offsets, index, width)` for the results whose terms are taken in together.
  void for_each_group(int64_t begin, int64_t end, const auto& visit) const {
    const Offsets& steps = walks_.results.axis(0).strides;
    const int64_t group = lie_side_by_side() ? widest_group : 1;
    int64_t index = begin;
    walks_.results.for_each_run(begin, end, [&](const Offsets& at, int64_t length) {
      for (int64_t first = 0; first < length; first += group) {
        visit(Offsets{at[0] + first * steps[0], at[1] + first * steps[1]}, index + first,
              std::min(group, length - first));
      }
      index += length;
    });
  }

  /// Of the terms [begin, end). With none, `input` may be null.
  void fold(const float* input, int64_t offset, int64_t begin, int64_t end,
            std::span<double> totals) const {
    const int64_t step = walks_.terms.axis(0).strides[0];
    std::ranges::fill(totals, method_.start);
    walks_.terms.for_each_run(begin, end, [&](const StridedWalk<1>::Offsets& at, int64_t length) {
      if (step == 1 && totals.size() == 1) {
        totals[0] = fold_row(method_.fold, input + offset + at[0], length, totals[0]);
      } else {
        fold_columns(method_.fold, input + offset + at[0], length, step, std::ssize(totals),
                     totals.data());
      }
    });
  }

  Method method_;
  Walks walks_;
  int64_t results_;
  int64_t parts_ = 1;
};

template <typename Operator, Fold fold>
class ReduceSimd final : public Kernel {
 public:
  explicit ReduceSimd(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const SimdReduction reduction({fold, Operator::template start<float>(),
                                   Operator::template add<double>, finish_each<Operator>},
                                  Walks::of(node_, shapes.inputs()));
    return {reduction, reduction.scratch_bytes()};
  }

 private:
  const Node& node_;
};

template <typename Operator, Fold fold>
EngineBuilder simd_reduction(std::string op = Operator::name) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<ReduceSimd<Operator, fold>>)
      .refines(plain_engine, "simd")
      .types(Float32Type::values)
      .layouts(Reads::any, Writes::row_major);
}

TARE_ENGINE = simd_reduction<ReduceSum, Fold::sum>();
TARE_ENGINE = simd_reduction<ReduceMean, Fold::sum>();
TARE_ENGINE = simd_reduction<ReduceMean, Fold::sum>("GlobalAveragePool");
TARE_ENGINE = simd_reduction<ReduceLogSum, Fold::sum>();
TARE_ENGINE = simd_reduction<ReduceL1, Fold::sum_of_magnitudes>();
TARE_ENGINE = simd_reduction<ReduceL2, Fold::sum_of_squares>();
TARE_ENGINE = simd_reduction<ReduceSumSquare, Fold::sum_of_squares>();
TARE_ENGINE = simd_reduction<ReduceMax, Fold::largest>();
TARE_ENGINE = simd_reduction<ReduceMax, Fold::largest>("GlobalMaxPool");
TARE_ENGINE = simd_reduction<ReduceMin, Fold::smallest>();

}  // namespace
}  // namespace tare::internal::reduce
