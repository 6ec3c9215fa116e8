// What every function of the C interface does at its edge: statuses, pointers, and structs that
// grow.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/check.h"
#include "core/base/function_ref.h"
#include "tare/c_api.h"
#include "tare/c_op.h"
#include "tare/tensor.h"

struct tare_tensor {  // NOLINT(readability-identifier-naming): the C API's name.
  tare::Tensor value;
};

namespace tare::internal {

/// Turns whatever `action` throws into a status and the thread's last error.
tare_status with_status(const char* function, FunctionRef<void()> action) noexcept;

/// `name` is the parameter's.
template <typename T>
T* not_null(T* pointer, const char* name) {
  TARE_CHECK(pointer != nullptr, "'{}' is null", name);
  return pointer;
}

/// An empty array may be null.
template <typename T>
std::span<T> array_at(T* first, size_t count, const char* name) {
  return {count == 0 ? first : not_null(first, name), count};
}

inline std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

inline std::optional<uint64_t> unless_zero(uint64_t bytes) {
  return bytes != 0 ? std::optional(bytes) : std::nullopt;
}

inline Shape shape_from_c(const int64_t* sizes, size_t rank) {
  TARE_CHECK(rank <= Shape::max_rank, "the rank is {}; expected {} at most", rank, Shape::max_rank);
  return Shape(array_at(sizes, rank, "sizes"));
}

/// The least `struct_size` there can be: that of the release in which the struct first appeared.
template <typename Struct>
constexpr size_t first_size() = delete;

#define TARE_FIRST_ENDED_WITH(type, field)              \
  template <>                                           \
  constexpr size_t first_size<type>() {                 \
    return offsetof(type, field) + sizeof(type::field); \
  }
TARE_FIRST_ENDED_WITH(tare_allocator, trim)
TARE_FIRST_ENDED_WITH(tare_device_info, description)
TARE_FIRST_ENDED_WITH(tare_device_options, allocator)
TARE_FIRST_ENDED_WITH(tare_kernel, scratch_bytes)
TARE_FIRST_ENDED_WITH(tare_metadata, property_count)
TARE_FIRST_ENDED_WITH(tare_operator, output_shapes)
TARE_FIRST_ENDED_WITH(tare_plan, least_bytes)
TARE_FIRST_ENDED_WITH(tare_port, name)
TARE_FIRST_ENDED_WITH(tare_run_options, stop_context)
TARE_FIRST_ENDED_WITH(tare_session_info, limit_bytes)
TARE_FIRST_ENDED_WITH(tare_session_options, timeout_ms)
TARE_FIRST_ENDED_WITH(tare_tensor_info, bytes)
#undef TARE_FIRST_ENDED_WITH

/// The bytes of a caller's struct, whose header may be older or newer than this library.
template <typename Struct>
size_t size_given(const Struct* given, const char* name) {
  static_assert(std::has_unique_object_representations_v<Struct>,
                "a later field could not be told from padding");
  constexpr size_t most = 4096;  // Any more is a field that was never set.
  const size_t size = not_null(given, name)->struct_size;
  TARE_CHECK(size >= first_size<Struct>() && size <= most,
             "the struct_size of '{}' is {}; set it to the struct's sizeof, {}", name, size,
             sizeof(Struct));
  return size;
}

/// Fields that the caller lacks are 0. It is an error if it has set one that this library lacks.
template <typename Struct>
Struct read_options(const Struct* given) {
  Struct options{};
  if (given != nullptr) {
    const std::span bytes(reinterpret_cast<const char*>(given), size_given(given, "options"));
    const size_t known = std::min(bytes.size(), sizeof options);
    TARE_CHECK_SUPPORTED(
        std::ranges::all_of(bytes.subspan(known), [](char byte) { return byte == 0; }),
        "an option is set that is newer than tare {}", TARE_VERSION);
    std::memcpy(&options, bytes.data(), known);
  }
  return options;
}

/// A copy of a plug-in's table, with 0 for the fields that it lacks. `noun` is for errors.
template <typename Table>
Table read_table(const Table* given, std::string_view noun) {
  TARE_CHECK(given->abi_version == TARE_ABI_VERSION,
             "the {} is built for ABI version {}, and tare has version {}", noun,
             given->abi_version, TARE_ABI_VERSION);
  TARE_CHECK(given->struct_size >= first_size<Table>(),
             "the {}'s struct_size is {}; expected {} or more", noun, given->struct_size,
             first_size<Table>());
  Table table{};
  std::memcpy(&table, given, std::min<size_t>(given->struct_size, sizeof table));
  return table;
}

/// Fills as much as the caller has room for, with 0 for fields that this library lacks.
template <typename Struct>
void write_result(Struct value, Struct* result, const char* name) {
  const size_t size = size_given(result, name);
  value.struct_size = result->struct_size;
  std::memset(result, 0, size);
  std::memcpy(result, &value, std::min(size, sizeof value));
}

}  // namespace tare::internal
