// Softmax and LogSoftmax on the CPU.
#include <cmath>

#include "ops/cpu/vector_math.h"
#include "ops/elementwise/expression.h"
#include "ops/norm/normalization.h"

namespace tare::internal {
namespace {

enum class Method : uint8_t { plain, simd, logarithm };

template <Method method>
class SoftmaxCpu final : public Kernel {
 public:
  explicit SoftmaxCpu(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const AxisSplit rows = softmax_rows(node_, shapes.input(0).shape());
    auto* loop = &normalize_with_simd;
    if (method != Method::simd || rows.inner != 1) {
      FloatTypes::visit(shapes.input(0).type(), [&]<typename T>() { loop = normalize_plainly<T>; });
    }
    return {[rows, loop](KernelContext& context) {
      context.threads().for_ranges(
          rows.outer * rows.inner, 4 * rows.length,
          [&](int64_t begin, int64_t end) { loop(rows, context, begin, end); });
    }};
  }

 private:
  static void normalize_with_simd(const AxisSplit& rows, const KernelContext& context,
                                  int64_t begin, int64_t end) {
    for (int64_t at = begin * rows.length; at < end * rows.length; at += rows.length) {
      softmax_row(elements<float>(context.input(0)) + at, rows.length,
                  elements<float>(context.output(0)) + at);
    }
  }

  template <typename T>
  static void normalize_plainly(const AxisSplit& rows, const KernelContext& context, int64_t begin,
                                int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t at = row / rows.inner * rows.length * rows.inner + row % rows.inner;
      normalize(elements<T>(context.input(0)) + at, rows, elements<T>(context.output(0)) + at);
    }
  }

  template <typename T>
  static void normalize(const T* in, const AxisSplit& rows, T* out) {
    const int64_t end = rows.length * rows.inner;
    T largest = *in;
    for (int64_t at = 0; at < end; at += rows.inner) {
      largest = larger(largest, in[at]);
    }
    double sum = 0;
    for (int64_t at = 0; at < end; at += rows.inner) {
      sum += std::exp(in[at] - largest);
    }
    const double log_sum = std::log(sum);
    for (int64_t at = 0; at < end; at += rows.inner) {
      const T shifted = in[at] - largest;
      out[at] =
          static_cast<T>(method == Method::logarithm ? shifted - log_sum : std::exp(shifted) / sum);
    }
  }

  const Node& node_;
};

TARE_KERNEL(Softmax, cpu, SoftmaxCpu<Method::plain>).types(FloatTypes::values).in_place();
TARE_KERNEL(Softmax, cpu, SoftmaxCpu<Method::simd>)
    .named("simd", 10)
    .types(Float32Type::values)
    .in_place();
TARE_KERNEL(LogSoftmax, cpu, SoftmaxCpu<Method::logarithm>).types(FloatTypes::values).in_place();

}  // namespace
}  // namespace tare::internal
