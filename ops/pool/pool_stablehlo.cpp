// The pools in StableHLO.
#include "ops/pool/pool.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

Array pooled(Fold fold, FormContext& c) {
  Window window = WindowAttributes(c.node).over(c[0].shape);
  std::vector<Slide> slides;
  for (int index = 0; index < window.rank; ++index) {
    const WindowAxis& axis = window.axis(index);
    // With ceil_mode, the last window may reach past the node's own padding.
    const int64_t overhang = axis.position(axis.output - 1, axis.kernel) - axis.dilation + 1;
    slides.push_back({axis.kernel, axis.stride, axis.dilation, axis.pad_before,
                      std::max<int64_t>(overhang - axis.input, 0)});
  }
  return reduce_windows(fold, c[0], slides, c.output_shape());
}

Array write_average_pool(FormContext& c) {
  Window window = WindowAttributes(c.node).over(c[0].shape);
  Array counts = c.function.scalar(DataType::float32, 1);
  for (int index = 0; index < window.rank; ++index) {
    const Window line{.width = window.axis(index), .rank = 1};
    std::vector<float> along(table_length(line.width.output));
    for (int64_t place = 0; place < line.width.output; ++place) {
      along[place] =
          static_cast<float>(PoolPlace{line, 0, 0, 0, place}.count(pool_divisor(c.node)));
    }
    counts = counts * along_axis(c.function.floats(along), index, window.rank);
  }
  return pooled(Fold::sum, c) / counts;
}

std::optional<std::string> unless_values_alone(const EngineRequest& request) {
  return request.node.has_output(1) ? std::optional("gives no indices") : std::nullopt;
}

TARE_STABLEHLO("MaxPool", [](FormContext& c) { return pooled(Fold::maximum, c); })
    .types(TypeList<float, int8_t, uint8_t>::values)
    .unless(unless_values_alone);
TARE_STABLEHLO("AveragePool", write_average_pool).types(Float32Type::values);
TARE_STABLEHLO("tare.SumPool", [](FormContext& c) {
  return pooled(Fold::sum, c);
}).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::hlo
