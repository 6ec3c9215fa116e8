// Tensors: a type, a shape, and shared ownership of the bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "tare/device.h"

namespace tare {

/// The numbers are ONNX's.
enum class DataType : uint8_t {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  // Each element of these has a byte to itself, and lies in its low bits.
  float8_e4m3fn = 17,
  float8_e4m3fnuz = 18,
  float8_e5m2 = 19,
  float8_e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4_e2m1fn = 23,
  float8_e8m0fnu = 24,
  uint2 = 25,
  int2 = 26,
};

/// Bytes in one element; 0 for `undefined`.
size_t size_of(DataType type);
/// NumPy's name for the type.
std::string_view name_of(DataType type);

/// The DataType of a C++ type.
template <typename T>
inline constexpr DataType data_type_of = DataType::undefined;
template <>
inline constexpr DataType data_type_of<float> = DataType::float32;
template <>
inline constexpr DataType data_type_of<double> = DataType::float64;
template <>
inline constexpr DataType data_type_of<bool> = DataType::boolean;
template <>
inline constexpr DataType data_type_of<int8_t> = DataType::int8;
template <>
inline constexpr DataType data_type_of<int16_t> = DataType::int16;
template <>
inline constexpr DataType data_type_of<int32_t> = DataType::int32;
template <>
inline constexpr DataType data_type_of<int64_t> = DataType::int64;
template <>
inline constexpr DataType data_type_of<uint8_t> = DataType::uint8;
template <>
inline constexpr DataType data_type_of<uint16_t> = DataType::uint16;
template <>
inline constexpr DataType data_type_of<uint32_t> = DataType::uint32;
template <>
inline constexpr DataType data_type_of<uint64_t> = DataType::uint64;

/// The size along each axis. It never allocates; passing `max_rank` is an error.
class Shape {
 public:
  static constexpr int max_rank = 12;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return sizes_[axis]; }
  int64_t& operator[](int axis) { return sizes_[axis]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }
  void push_back(int64_t size);

  /// The product of the sizes. A negative size or an overflow is an error.
  int64_t element_count() const;
  /// As in "[1, 3, 224, 224]".
  std::string to_string() const;

  bool operator==(const Shape& other) const;

 private:
  std::array<int64_t, max_rank> sizes_{};
  int rank_ = 0;
};

/// How elements lie in memory. Shapes are always logical: a channels-last tensor has the shape
/// [N, C, H, W] and is stored as [N, H, W, C]. A session takes and gives row-major tensors, but for
/// a decoder's cache that is to grow in place: its shape is [batch, heads, tokens, size], and with
/// `tokens_first` it is stored as [tokens, batch, heads, size] (see docs/language-models.md).
enum class Layout : uint8_t { row_major, channels_last, tokens_first };

/// A dense array. Copies share their bytes.
class Tensor {
 public:
  /// No tensor: its type is `undefined`.
  Tensor() = default;

  /// Uninitialised host memory from the allocator registry.
  Tensor(DataType type, const Shape& shape);

  /// Uses `data` where it lies. `owner`, if given, is kept for as long as any copy lives;
  /// without one, the caller keeps the memory alive.
  Tensor(DataType type, const Shape& shape, void* data, std::shared_ptr<void> owner = {},
         Device device = {}, Layout layout = Layout::row_major);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  Device device() const { return device_; }
  Layout layout() const { return layout_; }
  int64_t element_count() const { return element_count_; }
  uint64_t byte_count() const { return static_cast<uint64_t>(element_count_) * size_of(type_); }

  const void* data() const { return data_; }
  void* data() { return data_; }
  const std::shared_ptr<void>& owner() const { return owner_; }

  /// The elements. It is an error if they are not of type T.
  template <typename T>
  std::span<const T> values() const {
    expect_type(data_type_of<T>);
    return {static_cast<const T*>(data_), static_cast<size_t>(element_count_)};
  }
  template <typename T>
  std::span<T> values() {
    expect_type(data_type_of<T>);
    return {static_cast<T*>(data_), static_cast<size_t>(element_count_)};
  }

 private:
  void expect_type(DataType type) const;

  Shape shape_;
  int64_t element_count_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
  Device device_;
  DataType type_ = DataType::undefined;
  Layout layout_ = Layout::row_major;
};

}  // namespace tare
