#include "core/tensor/small_types.h"

#include "core/base/arithmetic.h"
#include "core/tensor/tensor_factory.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

int elements_per_byte(DataType type) { return is_small(type) ? 8 / SmallType(type).bits() : 1; }

}  // namespace

uint64_t stored_bytes(DataType type, int64_t count) {
  return ceil_divide(count, elements_per_byte(type)) * size_of(type);
}

std::string stored_form(const Tensor& tensor) {
  const int shared = elements_per_byte(tensor.type());
  if (shared == 1) {
    return std::string(std::string_view(elements<char>(tensor), tensor.byte_count()));
  }
  const int bits = 8 / shared;
  std::string bytes(stored_bytes(tensor.type(), tensor.element_count()), '\0');
  for (int64_t index = 0; index < tensor.element_count(); ++index) {
    const int code = elements<uint8_t>(tensor)[index] & ((1 << bits) - 1);
    char& byte = bytes[index / shared];
    byte = static_cast<char>(byte | (code << (index % shared * bits)));
  }
  return bytes;
}

void unpack_in_place(Tensor& tensor) {
  const auto spread = [&]<int bits>() {
    constexpr int shared = 8 / bits;
    auto* bytes = elements<uint8_t>(tensor);
    // Backwards, so that no byte is overwritten before it has been read.
    for (size_t index = tensor.element_count(); index-- > 0;) {
      bytes[index] = (bytes[index / shared] >> (index % shared * bits)) & ((1 << bits) - 1);
    }
  };
  if (const int bits = SmallType(tensor.type()).bits(); bits == 4) {
    spread.operator()<4>();
  } else if (bits == 2) {
    spread.operator()<2>();
  }
}

Tensor in_ordinary_type(const Tensor& tensor, const TensorFactory& memory) {
  if (!is_small(tensor.type())) {
    return tensor;
  }
  const SmallType small(tensor.type());
  Tensor wide = memory.make(small.wider(), tensor.shape(), tensor.layout());
  TypeList<float, int8_t, uint8_t>::visit(wide.type(), [&]<typename T>() {
    for (int64_t index = 0; index < wide.element_count(); ++index) {
      elements<T>(wide)[index] = static_cast<T>(small.decode(elements<uint8_t>(tensor)[index]));
    }
  });
  return wide;
}

}  // namespace tare::internal
