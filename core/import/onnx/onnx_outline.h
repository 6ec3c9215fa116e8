// Parses an ONNX file without its tensors' elements.
//
// A plain Protobuf parse would copy every weight to the heap, outside the allocator registry. So
// the file is first walked down to each tensor, whose elements are replaced by a note of where
// they lie, and only what remains is parsed.
#pragma once

#include "core/base/file.h"
#include "core/import/wire_reader.h"
#include "onnx.pb.h"

namespace tare::internal {

/// The fields of ONNX's TensorProto that hold elements.
namespace tensor_field {
inline constexpr int float_data = 4;
inline constexpr int int32_data = 5;
inline constexpr int string_data = 6;
inline constexpr int int64_data = 7;
inline constexpr int raw_data = 9;
inline constexpr int double_data = 10;
inline constexpr int uint64_data = 11;
}  // namespace tensor_field

/// The numbers of AttributeProto.type.
namespace attribute_type {
enum Number : uint8_t {
  number = 1,
  integer,
  text,
  tensor,
  graph,
  numbers,
  integers,
  texts,
  type = 13
};
}  // namespace attribute_type

/// In an arena, because a parse on the heap leaks if that runs out.
const tare_onnx::Model& read_model_outline(const File& file, google::protobuf::Arena& arena);
tare_onnx::Tensor read_tensor_outline(const File& file, FileRange range);

}  // namespace tare::internal
