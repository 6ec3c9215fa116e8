// Softmax and LogSoftmax on the CPU.
#include <cmath>

#include "ops/cpu/vector_math.h"
#include "ops/elementwise/expression.h"
#include "ops/norm/normalization.h"

namespace tare::internal {
namespace {

enum class Method : uint8_t { plain, simd, logarithm };

template <Method method>
class SoftmaxCpu final : public SimpleKernel {
 public:
  explicit SoftmaxCpu(const Node& node) : node_(node) {}

  void run(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    const AxisSplit rows = softmax_rows(node_, input.shape());
    FloatTypes::visit(input.type(), [&]<typename T>() {
      context.threads().for_ranges(
          rows.outer * rows.inner, 4 * rows.length, [&](int64_t begin, int64_t end) {
            for (int64_t row = begin; row < end; ++row) {
              const int64_t at = row / rows.inner * rows.length * rows.inner + row % rows.inner;
              normalize(elements<T>(input) + at, rows, elements<T>(context.output(0)) + at);
            }
          });
    });
  }

 private:
  template <typename T>
  static void normalize(const T* in, const AxisSplit& rows, T* out) {
    if constexpr (method == Method::simd && std::is_same_v<T, float>) {
      if (rows.inner == 1) {
        softmax_row(in, rows.length, out);
        return;
      }
    }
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
