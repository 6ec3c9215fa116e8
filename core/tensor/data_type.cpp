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
    case DataType::undefined:
      break;
  }
  return {"undefined", 0};
}

}  // namespace

size_t size_of(DataType type) { return describe(type).bytes; }

std::string_view name_of(DataType type) { return describe(type).name; }

DataType internal::data_type_from_onnx(int64_t number) {
  for (const DataType type : AllTypes::values) {
    if (static_cast<int64_t>(type) == number) {
      return type;
    }
  }
  TARE_CHECK_MODEL(number > 0, "an element type is missing");
  constexpr int64_t string_number = 8;
  TARE_CHECK_SUPPORTED(number != string_number, "tensors of strings are not supported");
  fail(ErrorCode::unsupported,
       "element type {} is not supported; complex numbers and types under 8 bits or floats under "
       "16 are not",
       number);
}

}  // namespace tare
