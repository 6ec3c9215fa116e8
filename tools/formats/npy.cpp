#include "tools/formats/npy.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/join.h"
#include "core/tensor/booleans.h"
#include "tools/formats/gather.h"
#include "tools/formats/shape_text.h"

namespace tare::internal {
namespace {

/// NumPy's own default.
constexpr uint32_t longest_header = 10'000;

/// As in "f4".
std::string type_code(DataType type) {
  return fmt::format("{}{}", name_of(type).front(), size_of(type));
}

struct Header {
  DataType type = DataType::undefined;
  Shape shape;
  bool big_endian = false;
  bool column_major = false;
};

/// The rest of a Python dictionary's text, from the value of `key` on. It is never empty.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const auto next_word = [&](size_t from) { return dictionary.find_first_not_of(" \t\r\n", from); };
  for (const char quote : {'\'', '"'}) {
    const size_t at = dictionary.find(fmt::format("{0}{1}{0}", quote, key));
    const size_t colon = at == std::string_view::npos ? at : next_word(at + key.size() + 2);
    if (colon < dictionary.size() && dictionary[colon] == ':' &&
        next_word(colon + 1) < dictionary.size()) {
      return dictionary.substr(next_word(colon + 1));
    }
  }
  fail(ErrorCode::invalid_argument, "its header is damaged: it has no '{}'", key);
}

void read_type(std::string_view value, Header& header) {
  TARE_CHECK(value.front() != '[',
             "expected an array of numbers, but it holds records; save each field as an array");
  const std::string_view code = value.substr(1, value.find(value.front(), 1) - 1);
  TARE_CHECK(!code.starts_with("|O"),
             "expected an array of numbers, but it holds pickled Python objects, which tare never "
             "loads; save a plain array, or several with numpy.savez");
  for (const DataType type : NumberOrBooleanTypes::With<Float16>::values) {
    if (code.find_first_of("<>|=") == 0 && code.substr(1) == type_code(type)) {
      header.type = type;
      header.big_endian = code.front() == '>';
      return;
    }
  }
  fail(ErrorCode::invalid_argument,
       "expected an array of numbers or booleans, but its type is '{}'; convert it with astype",
       code.substr(0, 20));
}

Header parse_header(std::string_view text) {
  Header header;
  read_type(value_of(text, "descr"), header);
  const std::string_view order = value_of(text, "fortran_order");
  const std::string_view sizes = value_of(text, "shape");
  header.column_major = order.starts_with("True");
  TARE_CHECK((header.column_major || order.starts_with("False")) && sizes.starts_with('(') &&
                 sizes.find(')') != std::string_view::npos,
             "its header is damaged: it has no valid order or shape");
  header.shape = parse_shape(sizes.substr(0, sizes.find(')') + 1));
  return header;
}

/// Takes the header's bytes off `bytes_left`.
Header read_header(ReadBytes read, uint64_t& bytes_left) {
  const auto next = [&](uint64_t count) {
    TARE_CHECK(count <= bytes_left, "the array is cut off within its header");
    std::string bytes(count, '\0');
    read(bytes.data(), count);
    bytes_left -= count;
    return bytes;
  };
  TARE_CHECK(next(std::min(bytes_left, npy_signature.size())) == npy_signature,
             "this is not a NumPy array");
  const int version = static_cast<uint8_t>(next(2).front());
  TARE_CHECK(version >= 1 && version <= 3, "its format has version {}, and tare reads 1 to 3",
             version);
  const std::string field = next(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  TARE_CHECK(length <= longest_header,
             "its header has {} bytes, and the limit is {}; save a plain array of numbers", length,
             longest_header);
  return parse_header(next(length));
}

Tensor to_row_major(const Tensor& stored, const TensorFactory& memory) {
  Region columns;
  for (int axis = 0; axis < stored.shape().rank(); ++axis) {
    columns.strides[axis] = count_between(stored.shape(), 0, axis);
  }
  return gather(stored, columns, stored.shape(), memory);
}

}  // namespace

Tensor read_npy(ReadBytes read, uint64_t total_bytes, const TensorFactory& memory) {
  uint64_t stored = total_bytes;
  const Header header = read_header(read, stored);
  const Tensor expected = placeholder(header.type, header.shape);
  TARE_CHECK(expected.byte_count() == stored, "{} takes {} bytes, but {} are stored: {}",
             describe(expected), expected.byte_count(), stored,
             stored < expected.byte_count() ? "the file is cut off"
                                            : "save one array to a file, or use numpy.savez");
  Tensor tensor = memory.make(header.type, header.shape);
  read(tensor.data(), stored);
  const std::span bytes(elements<uint8_t>(tensor), stored);
  const size_t size = size_of(header.type);
  for (uint64_t at = 0; header.big_endian && at < stored; at += size) {
    std::ranges::reverse(bytes.subspan(at, size));
  }
  normalise_booleans(tensor);
  return header.column_major ? to_row_major(tensor, memory) : tensor;
}

Tensor read_npy(const File& file, const TensorFactory& memory) {
  uint64_t offset = 0;
  const auto read = [&](void* destination, uint64_t bytes) {
    file.read(offset, bytes, destination);
    offset += bytes;
  };
  return read_npy(read, file.size(), memory);
}

std::string npy_header(const Tensor& tensor) {
  TARE_CHECK_AS(internal, tensor.type() != DataType::bfloat16, "NumPy has no bfloat16");
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.type()) == 1 ? '|' : '<', type_code(tensor.type()),
                  join(tensor.shape(), [](int64_t size) { return std::to_string(size); }),
                  tensor.shape().rank() == 1 ? "," : "");
  // Version 1.0, the text's length, and padding that aligns the data to 64 bytes.
  const size_t lead = npy_signature.size() + 4;
  text.resize(round_up<size_t>(lead + text.size() + 1, 64) - lead, ' ');
  text.back() = '\n';
  const std::string fields{1, 0, static_cast<char>(text.size() & 0xFFU),
                           static_cast<char>(text.size() >> 8U)};
  return std::string(npy_signature) + fields + text;
}

}  // namespace tare::internal
