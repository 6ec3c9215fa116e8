#include "core/import/onnx/onnx_tensors.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "core/base/arithmetic.h"
#include "core/import/foreign_file.h"
#include "core/import/onnx/external_data.h"
#include "core/import/onnx/onnx_import.h"
#include "core/import/onnx/onnx_outline.h"
#include "core/import/wire_reader.h"
#include "core/tensor/booleans.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

static_assert(std::endian::native == std::endian::little, "ONNX stores elements little-endian");

constexpr int external_location = 1;

/// Some exporters write a file for each weight, and a process may often open only 1,024.
constexpr size_t most_kept_open = 64;

/// Gives a byte each to elements that share the bytes which `read` gives.
template <int bits>
ReadPart spreading_reader(const ReadPart& read) {
  return [read](uint64_t first, uint64_t count, void* destination) {
    constexpr uint64_t shared = 8 / bits;
    constexpr uint64_t most_bytes = 1U << 14U;
    std::array<uint8_t, most_bytes> stored;
    std::array<uint8_t, most_bytes * shared> spread;
    auto* next = static_cast<uint8_t*>(destination);
    for (const uint64_t end = first + count; first < end;) {
      const uint64_t skipped = first % shared;
      const uint64_t taken = std::min(end - first, spread.size() - skipped);
      const uint64_t bytes = ceil_divide(skipped + taken, shared);
      read(first / shared, bytes, stored.data());
      for (uint64_t index = 0; index < bytes; ++index) {
        for (uint64_t place = 0; place < shared; ++place) {
          spread[index * shared + place] = (stored[index] >> (place * bits)) & ((1U << bits) - 1);
        }
      }
      next = std::copy_n(spread.data() + skipped, taken, next);
      first += taken;
    }
  };
}

/// Loading calls `open`, which gives the file that holds the range.
template <typename Open>
void read_raw(Constant& constant, Open open, FileRange range) {
  const uint64_t needed = stored_bytes(constant.type, constant.shape.element_count());
  TARE_CHECK_MODEL(range.bytes == needed, "{} {} takes {} bytes, but {} are stored",
                   name_of(constant.type), constant.shape.to_string(), needed, range.bytes);
  const ReadPart read = [open, range](uint64_t offset, uint64_t bytes, void* destination) {
    open()->read(range.offset + offset, bytes, destination);
  };
  if (needed < constant.byte_count()) {
    constant.read = SmallType(constant.type).bits() == 4 ? spreading_reader<4>(read)
                                                         : spreading_reader<2>(read);
  } else if (constant.type != DataType::boolean) {
    constant.read = read;
  }
  constant.load = [open = std::move(open), range, type = constant.type,
                   shape = constant.shape](const TensorFactory& memory) {
    Tensor tensor = memory.make(type, shape);
    open()->read(range.offset, range.bytes, tensor.data());
    normalise_booleans(tensor);
    unpack_in_place(tensor);
    return tensor;
  };
}

void expect_within(const File& file, FileRange range) {
  TARE_CHECK_MODEL(range.offset <= file.size() && range.bytes <= file.size() - range.offset,
                   "its {} bytes at offset {} pass the end of {}, which has {}: that file is cut "
                   "off, or belongs to another export",
                   range.bytes, range.offset, file.path(), file.size());
}

std::shared_ptr<const File> open_weights(const std::string& path) {
  const auto file = std::make_shared<const File>(path);
  try {
    refuse_foreign_file(*file, Wanted::weights);
  } catch (...) {
    rethrow_within(path);
  }
  return file;
}

int field_for(DataType type) {
  switch (type) {
    case DataType::float32:
      return tensor_field::float_data;
    case DataType::float64:
      return tensor_field::double_data;
    case DataType::int64:
      return tensor_field::int64_data;
    case DataType::uint32:
    case DataType::uint64:
      return tensor_field::uint64_data;
    default:
      return tensor_field::int32_data;
  }
}

/// Each number in a typed field holds a byte's worth of the smallest types.
int64_t stored_count(DataType type, const Shape& shape) {
  return static_cast<int64_t>(stored_bytes(type, shape.element_count()) / size_of(type));
}

/// Reads elements that are stored in a typed field, packed or not.
void decode_elements(WireReader& reader, Tensor& tensor) {
  const int64_t expected = stored_count(tensor.type(), tensor.shape());
  const size_t size = size_of(tensor.type());
  const bool fixed_width = tensor.type() == DataType::float32 || tensor.type() == DataType::float64;
  const Wire::WireType fixed = size == 4 ? Wire::WIRETYPE_FIXED32 : Wire::WIRETYPE_FIXED64;
  int64_t count = 0;
  const auto read_one = [&] {
    uint64_t bits = 0;
    reader.expect(fixed_width ? reader.stream().ReadRaw(&bits, static_cast<int>(size))
                              : reader.stream().ReadVarint64(&bits));
    if (tensor.type() == DataType::boolean) {
      bits = bits != 0 ? 1 : 0;
    }
    if (count < expected) {
      std::memcpy(elements<char>(tensor) + count * size, &bits, size);
    }
    ++count;
  };
  while (const uint32_t tag = reader.next_tag()) {
    if (Wire::GetTagFieldNumber(tag) != field_for(tensor.type())) {
      reader.skip_field(tag);
    } else if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED) {
      const auto outer = reader.stream().PushLimit(reader.read_length());
      while (reader.stream().BytesUntilLimit() > 0) {
        read_one();
      }
      reader.stream().PopLimit(outer);
    } else {
      reader.expect(Wire::GetTagWireType(tag) == (fixed_width ? fixed : Wire::WIRETYPE_VARINT));
      read_one();
    }
  }
  TARE_CHECK_MODEL(count == expected, "{} has {} elements, but {} are stored", describe(tensor),
                   expected, count);
  unpack_in_place(tensor);
}

void read_typed(Constant& constant, const std::shared_ptr<const File>& file, FileRange message) {
  TARE_CHECK_MODEL(std::cmp_less_equal(stored_count(constant.type, constant.shape), message.bytes),
                   "the shape {} has more elements than are stored", constant.shape.to_string());
  constant.load = [file, message, type = constant.type,
                   shape = constant.shape](const TensorFactory& memory) {
    Tensor tensor = memory.make(type, shape);
    WireReader reader(*file, message);
    decode_elements(reader, tensor);
    return tensor;
  };
}

uint64_t parse_count(const tare_onnx::Pair& entry) {
  uint64_t count = 0;
  const char* end = entry.value().data() + entry.value().size();
  const auto parsed = std::from_chars(entry.value().data(), end, count);
  TARE_CHECK_MODEL(parsed.ec == std::errc() && parsed.ptr == end,
                   "its external {} is '{}', which is not a number", entry.key(), entry.value());
  return count;
}

/// A length of 0 is one that was never filled in, as ONNX Runtime reads it.
FileRange external_range(const tare_onnx::Tensor& tensor, uint64_t needed_bytes) {
  FileRange range{0, needed_bytes};
  for (const tare_onnx::Pair& entry : tensor.external_data()) {
    if (entry.key() == "offset") {
      range.offset = parse_count(entry);
    } else if (entry.key() == "length" && parse_count(entry) > 0) {
      range.bytes = parse_count(entry);
    }
  }
  return range;
}

}  // namespace

ConstantPointer OnnxTensors::constant(const tare_onnx::Tensor& tensor) {
  try {
    // Before the type is judged, so that the file of a tensor that nobody reads is still listed.
    const OpenFile open =
        tensor.data_location() == external_location ? external_file_of(tensor) : nullptr;
    Constant constant{data_type_from_onnx(tensor.data_type()),
                      Shape(std::span(tensor.dims().data(), tensor.dims().size()))};
    const FileRange range{tensor.offset(), tensor.length()};
    if (open) {
      const FileRange outside =
          external_range(tensor, stored_bytes(constant.type, constant.shape.element_count()));
      read_raw(constant, open, outside);
      expect_within(*open(), outside);
    } else if (tensor.raw()) {
      read_raw(constant, [file = file_] { return file; }, range);
    } else {
      read_typed(constant, file_, range);
    }
    return std::make_shared<const Constant>(std::move(constant));
  } catch (...) {
    rethrow_within(fmt::format("tensor '{}'", tensor.name()));
  }
}

ConstantPointer OnnxTensors::lasting_constant(const tare_onnx::Tensor& tensor) {
  if (!file_->is_in_memory()) {
    return constant(tensor);
  }
  tare_onnx::Tensor moved = tensor;
  moved.set_offset(0);
  return OnnxTensors(std::make_shared<const File>(*file_, tensor.offset(), tensor.length()))
      .constant(moved);
}

std::vector<std::string> OnnxTensors::external_locations() const {
  std::vector<std::string> locations;
  locations.reserve(external_files_.size());
  for (const auto& [location, file] : external_files_) {
    locations.push_back(location);
  }
  return locations;
}

std::vector<OpenFile> OnnxTensors::files() const {
  std::vector<OpenFile> files{[file = file_] { return file; }};
  for (const auto& [location, file] : external_files_) {
    files.push_back(file);
  }
  return files;
}

OpenFile OnnxTensors::external_file_of(const tare_onnx::Tensor& tensor) {
  std::string location;
  for (const tare_onnx::Pair& entry : tensor.external_data()) {
    location = entry.key() == "location" ? entry.value() : location;
  }
  TARE_CHECK(!file_->is_in_memory(),
             "its elements are in the external file '{}', and a model in memory has no folder to "
             "look in; load the model by its path",
             location);
  if (const auto known = external_files_.find(location); known != external_files_.end()) {
    return known->second;
  }
  OpenFile open = [path = find_external_data(file_->path(), location).string()] {
    return open_weights(path);
  };
  if (external_files_.size() < most_kept_open) {
    open = [file = open()] { return file; };
  }
  return external_files_[location] = open;
}

}  // namespace tare::internal
