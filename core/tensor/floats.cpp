#include "core/tensor/floats.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/views.h"

namespace tare::internal {
namespace {

using AllFloatTypes = FloatTypes::With<Float16, BFloat16>;

template <typename From>
void convert_from(const Tensor& source, Tensor& result) {
  AllFloatTypes::visit(result.type(), [&]<typename To>() {
    std::ranges::transform(std::span(elements<From>(source), source.element_count()),
                           elements<To>(result), convert<To, From>);
  });
}

}  // namespace

DataType precision_named(std::string_view name) {
  constexpr std::array types{DataType::float32, DataType::float16, DataType::bfloat16};
  const auto* found = std::ranges::find(types, name, name_of);
  TARE_CHECK(found != types.end(),
             "there is no precision '{}'; expected float32, float16 or bfloat16", name);
  return *found;
}

Tensor converted(const Tensor& tensor, DataType type, const TensorFactory& memory) {
  Tensor result = memory.make(type, tensor.shape(), tensor.layout());
  AllFloatTypes::visit(tensor.type(), [&]<typename From>() { convert_from<From>(tensor, result); });
  return result;
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  AllFloatTypes::visit(tensor.type(), [&]<typename T>() {
    for (const T element : std::span(elements<T>(tensor), tensor.element_count())) {
      const double magnitude = std::abs(convert<double>(element));
      largest = std::isfinite(magnitude) ? std::max(largest, magnitude) : largest;
    }
  });
  return largest;
}

}  // namespace tare::internal
