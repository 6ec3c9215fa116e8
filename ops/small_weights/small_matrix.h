// The right-hand matrix of a tare.SmallMatMul as a file stores it, for every device.
#pragma once

#include "core/op/kernel.h"
#include "core/tensor/floats.h"

namespace tare::internal {

/// What the inputs of a tare.SmallMatMul may be, but for its integers.
using SmallProductTypes = Float32Type::With<Float16, BFloat16>;

/// The integer at `position`, among those of `bits` that fill each byte from its low end.
constexpr int packed_integer(const uint8_t* bytes, int64_t position, int bits, bool is_signed) {
  const int64_t bit = position * bits;
  const int code = (bytes[bit / 8] >> (bit % 8)) & ((1 << bits) - 1);
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  return (code ^ sign) - sign;
}

/// It is an error unless the node's `bits` is 2, 4 or 8.
int integer_bits(const Node& node, int64_t fallback);

/// Floats of 32 or 16 bits, or integers of 8.
struct Numbers {
  const void* data = nullptr;
  DataType type = DataType::undefined;

  constexpr float operator[](int64_t index) const {
    switch (type) {
      case DataType::float16:
        return static_cast<float>(static_cast<const Float16*>(data)[index]);
      case DataType::bfloat16:
        return static_cast<float>(static_cast<const BFloat16*>(data)[index]);
      case DataType::int8:
        return static_cast<const int8_t*>(data)[index];
      case DataType::uint8:
        return static_cast<const uint8_t*>(data)[index];
      default:
        return static_cast<const float*>(data)[index];
    }
  }
};

/// What a node's attributes say of its matrix.
struct SmallFormat {
  int64_t depth;
  int64_t columns;
  /// The rows that share a scale and a zero point.
  int64_t block;
  /// Of one weight: 2, 4 or 8 for integers, and 16 for floats.
  int bits;
  /// It is stored column by column, and so are its scales and zero points.
  bool transposed;

  explicit SmallFormat(const Node& node);

  constexpr bool is_quantized() const { return bits < 16; }
  constexpr int64_t blocks() const { return ceil_divide(depth, block); }
  constexpr int64_t stored_rows() const { return transposed ? columns : depth; }
  /// Which of `count` scales or zero points a column has in a block.
  constexpr int64_t parameter_at(int64_t count, int64_t block_index, int64_t column) const {
    if (count == 1) {
      return 0;
    }
    return transposed ? column * blocks() + block_index : block_index * columns + column;
  }

  /// Each stored row begins on a byte, and may have room to spare.
  void check_weights(const Shape& shape) const;
  /// There is one of them, or one for each block of each column.
  void check_parameters(const Shape& shape, std::string_view role) const;
};

struct SmallMatrix {
  SmallFormat format;
  Numbers weights;
  /// The elements of the tensor in each stored row.
  int64_t pitch = 0;
  Numbers scales;
  int64_t scale_count = 0;
  Numbers zeros;
  int64_t zero_count = 0;

  SmallMatrix(const SmallFormat& stored, Inputs inputs);

  constexpr float operator()(int64_t row, int64_t column) const {
    const int64_t start = (format.transposed ? column : row) * pitch;
    const int64_t position = format.transposed ? row : column;
    if (!format.is_quantized()) {
      return weights[start + position];
    }
    const auto steps =
        static_cast<float>(packed_integer(static_cast<const uint8_t*>(weights.data) + start,
                                          position, format.bits, weights.type == DataType::int8));
    const int64_t block = row / format.block;
    const float zero = zero_count > 0 ? zeros[format.parameter_at(zero_count, block, column)] : 0;
    return (steps - zero) * scales[format.parameter_at(scale_count, block, column)];
  }
};

}  // namespace tare::internal
