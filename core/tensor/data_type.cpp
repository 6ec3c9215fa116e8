#include <algorithm>

#include "core/tensor/element_types.h"

namespace tare {
namespace {

struct Description {
  std::string_view name;
  size_t bytes;
};

constexpr Description describe(DataType type) {
  switch (type) {
    case DataType::float32:
      return {"float32", 4};
    case DataType::float64:
      return {"float64", 8};
    case DataType::float16:
      return {"float16", 2};
    case DataType::bfloat16:
      return {"bfloat16", 2};
    case DataType::int8:
      return {"int8", 1};
    case DataType::int16:
      return {"int16", 2};
    case DataType::int32:
      return {"int32", 4};
    case DataType::int64:
      return {"int64", 8};
    case DataType::uint8:
      return {"uint8", 1};
    case DataType::uint16:
      return {"uint16", 2};
    case DataType::uint32:
      return {"uint32", 4};
    case DataType::uint64:
      return {"uint64", 8};
    case DataType::boolean:
      return {"bool", 1};
    case DataType::float8_e4m3fn:
      return {"float8_e4m3fn", 1};
    case DataType::float8_e4m3fnuz:
      return {"float8_e4m3fnuz", 1};
    case DataType::float8_e5m2:
      return {"float8_e5m2", 1};
    case DataType::float8_e5m2fnuz:
      return {"float8_e5m2fnuz", 1};
    case DataType::uint4:
      return {"uint4", 1};
    case DataType::int4:
      return {"int4", 1};
    case DataType::float4_e2m1fn:
      return {"float4_e2m1fn", 1};
    case DataType::float8_e8m0fnu:
      return {"float8_e8m0fnu", 1};
    case DataType::uint2:
      return {"uint2", 1};
    case DataType::int2:
      return {"int2", 1};
    case DataType::undefined:
      break;
  }
  return {"undefined", 0};
}

}  // namespace

size_t size_of(DataType type) { return describe(type).bytes; }

std::string_view name_of(DataType type) { return describe(type).name; }

DataType internal::data_type_from_onnx(int64_t number) {
  if (const auto type = static_cast<DataType>(number);
      static_cast<int64_t>(type) == number && size_of(type) > 0) {
    return type;
  }
  TARE_CHECK_MODEL(number > 0, "an element type is missing");
  constexpr int64_t string_number = 8;
  TARE_CHECK_SUPPORTED(number != string_number, "tensors of strings are not supported");
  constexpr std::array<int64_t, 2> complex_numbers{14, 15};
  fail(ErrorCode::unsupported, "element type {} is not supported{}", number,
       std::ranges::count(complex_numbers, number) > 0 ? "; complex numbers are not" : "");
}

}  // namespace tare
