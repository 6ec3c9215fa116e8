#include "core/import/caffe2/net.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#include "core/import/graph_size.h"
#include "core/tensor/views.h"

namespace tare::internal::caffe2 {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

// The field numbers of caffe2.proto.
enum NetField : uint8_t { net_operator = 2, net_argument = 6, net_input, net_output };
enum OperatorField : uint8_t { op_input = 1, op_output, op_name, op_type, op_argument };
enum ArgumentField : uint8_t { key = 1, number, integer, text, numbers, integers };

constexpr uint32_t tag_of(int field, Wire::WireType type = Wire::WIRETYPE_LENGTH_DELIMITED) {
  return Wire::MakeTag(field, type);
}

std::string read_string(WireReader& reader) {
  std::string bytes;
  reader.expect(reader.stream().ReadString(&bytes, reader.read_length()));
  return bytes;
}

float read_float(WireReader& reader) {
  uint32_t bits = 0;
  reader.expect(reader.stream().ReadLittleEndian32(&bits));
  return std::bit_cast<float>(bits);
}

int64_t read_integer(WireReader& reader) {
  uint64_t bits = 0;
  reader.expect(reader.stream().ReadVarint64(&bits));
  return static_cast<int64_t>(bits);
}

/// Calls `read` until the length-delimited field that comes next has ended.
template <typename Read>
void read_delimited(WireReader& reader, const Read& read) {
  const auto outer = reader.stream().PushLimit(reader.read_length());
  while (reader.stream().BytesUntilLimit() > 0) {
    read();
  }
  reader.stream().PopLimit(outer);
}

/// Reads a field of `floats` or `ints`, packed or not. It is false for any other.
template <typename Take>
bool read_list(WireReader& reader, uint32_t tag, const Take& take) {
  if (tag == tag_of(numbers, Wire::WIRETYPE_FIXED32)) {
    // Weights come this way, each behind a tag of its own.
    do {
      take(read_float(reader));
    } while (reader.stream().ExpectTag(tag_of(numbers, Wire::WIRETYPE_FIXED32)));
  } else if (tag == tag_of(numbers)) {
    read_delimited(reader, [&] { take(read_float(reader)); });
  } else if (tag == tag_of(integers, Wire::WIRETYPE_VARINT)) {
    take(read_integer(reader));
  } else if (tag == tag_of(integers)) {
    read_delimited(reader, [&] { take(read_integer(reader)); });
  } else {
    return false;
  }
  return true;
}

/// The field that is present decides an argument's type. One with none is as good as absent.
std::optional<FileRange> read_argument(WireReader& reader, Arguments& arguments) {
  const int length = reader.read_length();
  const FileRange range{reader.position(), static_cast<uint64_t>(length)};
  const auto outer = reader.stream().PushLimit(length);
  std::string name;
  Attribute value = std::monostate();
  const auto append = [&]<typename T>(T element) {
    if (!std::holds_alternative<std::vector<T>>(value)) {
      value = std::vector<T>();
    }
    std::get<std::vector<T>>(value).push_back(element);
  };
  for (uint32_t tag = 0; name != "values" && (tag = reader.next_tag()) != 0;) {
    if (tag == tag_of(key)) {
      name = read_string(reader);
    } else if (tag == tag_of(number, Wire::WIRETYPE_FIXED32)) {
      value = read_float(reader);
    } else if (tag == tag_of(integer, Wire::WIRETYPE_VARINT)) {
      value = read_integer(reader);
    } else if (tag == tag_of(text)) {
      value = read_string(reader);
    } else if (!read_list(reader, tag, append)) {
      reader.skip_field(tag);
    }
  }
  reader.expect(reader.stream().Skip(reader.stream().BytesUntilLimit()));
  reader.stream().PopLimit(outer);
  if (name == "values") {
    return range;
  }
  if (!std::holds_alternative<std::monostate>(value)) {
    arguments.emplace(name, std::move(value));
  }
  return std::nullopt;
}

Operator read_operator(WireReader& reader) {
  Operator op;
  read_delimited(reader, [&] {
    switch (const uint32_t tag = reader.next_tag()) {
      case tag_of(op_input):
        op.inputs.push_back(read_string(reader));
        break;
      case tag_of(op_output):
        op.outputs.push_back(read_string(reader));
        break;
      case tag_of(op_name):
        op.name = read_string(reader);
        break;
      case tag_of(op_type):
        op.type = read_string(reader);
        break;
      case tag_of(op_argument):
        if (const std::optional<FileRange> values = read_argument(reader, op.arguments)) {
          op.values = values;
        }
        break;
      default:
        reader.skip_field(tag);
    }
  });
  TARE_CHECK_MODEL(!op.type.empty(), "expected a Caffe2 NetDef, but an operator has no type");
  return op;
}

/// The argument "dtype" is a TensorProto::DataType, by number or by name in either case.
DataType declared_type(const Node& arguments) {
  struct Entry {
    int64_t number;
    std::string_view name;
    DataType type;
  };
  constexpr std::array<Entry, 9> entries{{{1, "float", DataType::float32},
                                          {2, "int32", DataType::int32},
                                          {5, "bool", DataType::boolean},
                                          {6, "uint8", DataType::uint8},
                                          {7, "int8", DataType::int8},
                                          {8, "uint16", DataType::uint16},
                                          {9, "int16", DataType::int16},
                                          {10, "int64", DataType::int64},
                                          {13, "double", DataType::float64}}};
  const auto code = arguments.attribute<int64_t>("dtype", 0);
  auto name = arguments.attribute<std::string>("dtype", std::to_string(code));
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  const auto* const found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return entry.number == code || entry.name == name; });
  TARE_CHECK_SUPPORTED(found != entries.end(), "the dtype {} is not supported", name);
  return found->type;
}

DataType type_of(const Operator& fill, const Node& arguments) {
  const std::map<std::string_view, DataType> by_name{{"GivenTensorIntFill", DataType::int32},
                                                     {"GivenTensorInt64Fill", DataType::int64},
                                                     {"GivenTensorInt16Fill", DataType::int16},
                                                     {"GivenTensorBoolFill", DataType::boolean},
                                                     {"GivenTensorDoubleFill", DataType::float64}};
  if (fill.type != "GivenTensorFill" && fill.type != "ConstantFill") {
    return by_name.contains(fill.type) ? by_name.at(fill.type) : DataType::undefined;
  }
  if (fill.arguments.contains("dtype")) {
    return declared_type(arguments);
  }
  const bool is_whole = fill.type == "ConstantFill" && arguments.find<int64_t>("value") != nullptr;
  return is_whole ? DataType::int64 : DataType::float32;
}

template <typename T>
void read_values(const File& file, FileRange range, Tensor& tensor) {
  T* const stored = elements<T>(tensor);
  const int64_t wanted = tensor.element_count();
  int64_t count = 0;
  const auto take = [&](auto value) {
    if (count < wanted) {
      stored[count] = convert<T>(value);
    }
    ++count;
  };
  WireReader reader(file, range);
  while (const uint32_t tag = reader.next_tag()) {
    if (!read_list(reader, tag, take)) {
      reader.skip_field(tag);
    }
  }
  TARE_CHECK_MODEL(count == wanted, "its shape {} has {} elements, but {} values are stored",
                   tensor.shape().to_string(), wanted, count);
}

void check_net_size(const File& file) {
  WireReader reader(file, {0, file.size()});
  GraphSize size;
  const auto pass_field = [&](uint32_t tag) {
    size.add_field();
    reader.skip_field(tag);
  };
  while (const uint32_t tag = reader.next_tag()) {
    if (tag == tag_of(net_operator)) {
      size.add_node();
      read_delimited(reader, [&] { pass_field(reader.next_tag()); });
    } else {
      pass_field(tag);
    }
  }
}

}  // namespace

Net read_net(const File& file) {
  check_net_size(file);
  Net net;
  WireReader reader(file, {0, file.size()});
  while (const uint32_t tag = reader.next_tag()) {
    if (tag == tag_of(net_operator)) {
      net.operators.push_back(read_operator(reader));
    } else if (tag == tag_of(net_argument)) {
      read_argument(reader, net.arguments);
    } else if (tag == tag_of(net_input) || tag == tag_of(net_output)) {
      (tag == tag_of(net_input) ? net.inputs : net.outputs).push_back(read_string(reader));
    } else {
      reader.skip_field(tag);
    }
  }
  return net;
}

ConstantPointer constant_from(const Operator& fill, const std::shared_ptr<const File>& file) {
  const Node arguments{.attributes = fill.arguments};
  const DataType type = fill.inputs.empty() ? type_of(fill, arguments) : DataType::undefined;
  if (type == DataType::undefined) {
    return nullptr;
  }
  TARE_CHECK_MODEL(
      !fill.arguments.contains("shape") || arguments.find<Integers>("shape") != nullptr,
      "expected its shape to be a list of integers");
  const Shape shape(arguments.integers("shape"));
  const bool is_given = fill.type != "ConstantFill";
  const FileRange range = fill.values.value_or(FileRange());
  TARE_CHECK_MODEL(
      std::cmp_less_equal(shape.element_count(), is_given ? range.bytes : INT64_MAX / 8),
      "its shape {} has {} elements, but fewer values are stored", shape.to_string(),
      shape.element_count());
  const auto load = [=, whole = arguments.attribute<int64_t>("value", 0),
                     value = arguments.attribute("value", 0.0F)](const TensorFactory& memory) {
    Tensor tensor = memory.make(type, shape);
    AllTypes::visit(type, [&]<typename T>() {
      if (is_given) {
        read_values<T>(*file, range, tensor);
      } else {
        std::fill_n(elements<T>(tensor), tensor.element_count(),
                    whole != 0 ? convert<T>(whole) : convert<T>(value));
      }
    });
    return tensor;
  };
  return std::make_shared<const Constant>(Constant{type, shape, load});
}

}  // namespace tare::internal::caffe2
