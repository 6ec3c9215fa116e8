#include "tools/formats/numpy.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <charconv>
#include <regex>

#include "core/base/arithmetic.h"
#include "core/base/join.h"
#include "core/tensor/views.h"
#include "ops/cpu/strided_copy.h"
#include "tools/formats/write_file.h"

namespace tare::internal {
namespace {

/// Reads exactly the next bytes of an array, or throws.
using Reader = FunctionRef<void(void*, uint64_t)>;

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

std::string field(const std::string& header, const char* pattern) {
  std::smatch match;
  TARE_CHECK(std::regex_search(header, match, std::regex(pattern)),
             "expected an array of plain numbers, but its header is {}",
             header.substr(0, header.find('}') + 1));
  return match[1];
}

Header parse_header(const std::string& text) {
  Header header;
  const std::string code = field(text, R"('descr'\s*:\s*'([<>|=]\w+)')");
  for (const DataType type : NumberOrBooleanTypes::With<Float16>::values) {
    header.type = type_code(type) == code.substr(1) ? type : header.type;
  }
  TARE_CHECK(header.type != DataType::undefined,
             "expected an array of numbers or booleans, but its type is '{}'", code);
  header.big_endian = code.front() == '>';
  header.column_major = field(text, R"('fortran_order'\s*:\s*(True|False))") == "True";
  const std::string sizes = field(text, R"('shape'\s*:\s*\(([\d\s,L]*)\))");
  const char* const end = sizes.data() + sizes.size();
  for (size_t at = 0; (at = sizes.find_first_of("0123456789", at)) != std::string::npos;) {
    int64_t size = 0;
    const std::from_chars_result parsed = std::from_chars(&sizes[at], end, size);
    TARE_CHECK(parsed.ec == std::errc(), "the shape ({}) is too large", sizes);
    header.shape.push_back(size);
    at = parsed.ptr - sizes.data();
  }
  return header;
}

Tensor to_row_major(const Tensor& stored, const TensorFactory& memory) {
  Region columns;
  for (int axis = 0; axis < stored.shape().rank(); ++axis) {
    columns.strides[axis] = count_between(stored.shape(), 0, axis);
  }
  Tensor tensor = memory.make(stored.type(), stored.shape());
  ThreadPool threads(1);
  copy_region(stored.shape(), stored, columns, tensor, Region::whole(tensor), threads);
  return tensor;
}

Tensor read_array(Reader read, uint64_t total_bytes, const TensorFactory& memory) {
  std::string start(npy_signature.size() + 2, '\0');
  read(start.data(), start.size());
  TARE_CHECK(start.starts_with(npy_signature), "this is not a NumPy array");
  const uint64_t length_bytes = start[npy_signature.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  read(&length, length_bytes);
  constexpr uint32_t longest_header = 4096;
  TARE_CHECK(length <= longest_header,
             "its header has {} bytes; expected an array of plain numbers", length);
  std::string text(length, '\0');
  read(text.data(), length);

  const Header header = parse_header(text);
  const Tensor expected = placeholder(header.type, header.shape);
  const uint64_t stored = total_bytes - start.size() - length_bytes - length;
  TARE_CHECK(expected.byte_count() == stored, "{} takes {} bytes, but {} are stored",
             describe(expected), expected.byte_count(), stored);
  Tensor tensor = memory.make(header.type, header.shape);
  read(tensor.data(), stored);
  const std::span bytes(elements<uint8_t>(tensor), stored);
  for (uint64_t at = 0; header.big_endian && at < stored; at += size_of(header.type)) {
    std::ranges::reverse(bytes.subspan(at, size_of(header.type)));
  }
  if (header.type == DataType::boolean) {
    std::ranges::replace_if(bytes, [](uint8_t byte) { return byte > 1; }, 1);
  }
  return header.column_major ? to_row_major(tensor, memory) : tensor;
}

NamedTensor read_member(unzFile archive, const TensorFactory& memory) {
  const auto expect_intact = [](bool intact) { TARE_CHECK(intact, "the archive is damaged"); };
  unz_file_info64 entry{};
  std::array<char, 1024> name{};
  expect_intact(unzGetCurrentFileInfo64(archive, &entry, name.data(), name.size() - 1, nullptr, 0,
                                        nullptr, 0) == UNZ_OK &&
                unzOpenCurrentFile(archive) == UNZ_OK);
  const auto read = [&](void* destination, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes;) {
      const auto step = static_cast<unsigned>(std::min<uint64_t>(bytes - done, 1U << 30U));
      const int count = unzReadCurrentFile(archive, static_cast<char*>(destination) + done, step);
      expect_intact(count > 0);
      done += count;
    }
  };
  NamedTensor member{name.data()};
  try {
    member.tensor = read_array(read, entry.uncompressed_size, memory);
    expect_intact(unzCloseCurrentFile(archive) == UNZ_OK);
  } catch (...) {
    rethrow_within(member.name);
  }
  if (member.name.ends_with(".npy")) {
    member.name.resize(member.name.rfind('.'));
  }
  return member;
}

}  // namespace

Tensor read_npy(const File& file, const TensorFactory& memory) {
  uint64_t offset = 0;
  const auto read = [&](void* destination, uint64_t bytes) {
    file.read(offset, bytes, destination);
    offset += bytes;
  };
  return read_array(read, file.size(), memory);
}

std::vector<NamedTensor> read_npz(const File& file, const TensorFactory& memory) {
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(file.path().c_str()), unzClose);
  TARE_CHECK(archive != nullptr, "the archive is damaged or cut short");
  std::vector<NamedTensor> members;
  int status = unzGoToFirstFile(archive.get());
  for (; status == UNZ_OK; status = unzGoToNextFile(archive.get())) {
    members.push_back(read_member(archive.get(), memory));
  }
  TARE_CHECK(status == UNZ_END_OF_LIST_OF_FILE, "the archive is damaged");
  return members;
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  if (tensor.type() == DataType::bfloat16) {
    Tensor wide(DataType::float32, tensor.shape());
    std::ranges::transform(tensor.values<BFloat16>(), elements<float>(wide),
                           convert<float, BFloat16>);
    write_npy(path, wide);
    return;
  }
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.type()) == 1 ? '|' : '<', type_code(tensor.type()),
                  join(tensor.shape(), [](int64_t size) { return std::to_string(size); }),
                  tensor.shape().rank() == 1 ? "," : "");
  // Version 1.0, the header's length, and padding that aligns the data to 64 bytes.
  const size_t lead = npy_signature.size() + 4;
  header.resize(round_up<size_t>(lead + header.size() + 1, 64) - lead, ' ');
  header.back() = '\n';
  const std::string fields{1, 0, static_cast<char>(header.size() & 0xFFU),
                           static_cast<char>(header.size() >> 8U)};
  write_file(path, {npy_signature, fields, header, {elements<char>(tensor), tensor.byte_count()}});
}

}  // namespace tare::internal
