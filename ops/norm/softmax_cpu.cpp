// Softmax and LogSoftmax on the CPU.
#include <cmath>

#include "ops/cpu/vector_math.h"
#include "ops/elementwise/expression.h"
#include "ops/norm/normalization.h"

namespace tare::internal {
namespace {

template <bool simd>
class SoftmaxCpu final : public Kernel {
 public:
  explicit SoftmaxCpu(const Node& node) : node_(node), takes_logarithm_(node.op == "LogSoftmax") {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const AxisSplit rows = softmax_rows(node_, shapes.input(0).shape());
    auto loop = &SoftmaxCpu::normalize_with_simd;
    if (!simd) {
      FloatTypes::visit(shapes.input(0).type(),
                        [&]<typename T>() { loop = &SoftmaxCpu::normalize_plainly<T>; });
    }
    return {[this, rows, loop](KernelContext& context) {
      context.threads().for_ranges(
          rows.outer * rows.inner, 4 * rows.length,
          [&](int64_t begin, int64_t end) { (this->*loop)(rows, context, begin, end); });
    }};
  }

 private:
  static int64_t start_of(const AxisSplit& rows, int64_t row) {
    return rows.inner == 1 ? row * rows.length
                           : row / rows.inner * rows.length * rows.inner + row % rows.inner;
  }

  void normalize_with_simd(const AxisSplit& rows, const KernelContext& context, int64_t begin,
                           int64_t end) const {
    for (int64_t row = begin, count = 1; row < end; row += count) {
      const float* in = elements<float>(context.input(0)) + start_of(rows, row);
      float* out = elements<float>(context.output(0)) + start_of(rows, row);
      if (rows.inner > 1) {
        count = std::min(end - row, rows.inner - row % rows.inner);
        softmax_columns(in, rows.length, rows.inner, count, takes_logarithm_, out);
      } else if (takes_logarithm_) {
        log_softmax_row(in, rows.length, out);
      } else {
        scale_row(1 / exponentiate_row(in, rows.length, out).sum, rows.length, out);
      }
    }
  }

  template <typename T>
  void normalize_plainly(const AxisSplit& rows, const KernelContext& context, int64_t begin,
                         int64_t end) const {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t at = start_of(rows, row);
      normalize(elements<T>(context.input(0)) + at, rows, elements<T>(context.output(0)) + at);
    }
  }

  template <typename T>
  void normalize(const T* in, const AxisSplit& rows, T* out) const {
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
      out[at] = static_cast<T>(takes_logarithm_ ? shifted - log_sum : std::exp(shifted) / sum);
    }
  }

  const Node& node_;
  bool takes_logarithm_;
};

template <bool simd>
EngineBuilder softmax(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<SoftmaxCpu<simd>>)
      .types(simd ? std::span<const DataType>(Float32Type::values) : FloatTypes::values)
      .in_place();
}

TARE_ENGINE = softmax<false>("Softmax");
TARE_ENGINE = softmax<true>("Softmax").named("simd", 10);
TARE_ENGINE = softmax<false>("LogSoftmax");
TARE_ENGINE = softmax<true>("LogSoftmax").refines(plain_engine, "simd");

}  // namespace
}  // namespace tare::internal
