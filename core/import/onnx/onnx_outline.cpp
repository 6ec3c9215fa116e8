#include "core/import/onnx/onnx_outline.h"

#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <string>

#include "core/import/graph_size.h"
#include "core/import/onnx/onnx_import.h"
#include "core/import/wire_reader.h"

namespace tare::internal {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

/// Each level of If or Loop takes three, and Protobuf's own parser stops at 100.
constexpr int deepest_message = 92;

/// A tensor can lie within those that come before it.
enum class Message : uint8_t {
  none,
  model,
  function,
  graph,
  node,
  attribute,
  sparse_tensor,
  tensor,
  value_info,
  type,
  tensor_type,
  shape,
};

/// By message and field. Those with neither lists nor messages in them are left out.
constexpr auto children = [] {
  constexpr int last_field = tare_onnx::Model::kFunctionsFieldNumber;
  std::array<std::array<Message, last_field + 1>, static_cast<size_t>(Message::shape) + 1> table{};
  const auto link = [&](Message parent, int field, Message child) {
    table.at(static_cast<size_t>(parent)).at(field) = child;
  };
  link(Message::model, tare_onnx::Model::kGraphFieldNumber, Message::graph);
  link(Message::model, tare_onnx::Model::kFunctionsFieldNumber, Message::function);
  link(Message::function, tare_onnx::Function::kNodeFieldNumber, Message::node);
  link(Message::function, tare_onnx::Function::kAttributeProtoFieldNumber, Message::attribute);
  link(Message::graph, tare_onnx::Graph::kNodeFieldNumber, Message::node);
  link(Message::graph, tare_onnx::Graph::kInitializerFieldNumber, Message::tensor);
  link(Message::graph, tare_onnx::Graph::kSparseInitializerFieldNumber, Message::sparse_tensor);
  link(Message::sparse_tensor, tare_onnx::SparseTensor::kValuesFieldNumber, Message::tensor);
  link(Message::sparse_tensor, tare_onnx::SparseTensor::kIndicesFieldNumber, Message::tensor);
  link(Message::graph, tare_onnx::Graph::kInputFieldNumber, Message::value_info);
  link(Message::graph, tare_onnx::Graph::kOutputFieldNumber, Message::value_info);
  link(Message::node, tare_onnx::Node::kAttributeFieldNumber, Message::attribute);
  link(Message::attribute, tare_onnx::Attribute::kTFieldNumber, Message::tensor);
  link(Message::attribute, tare_onnx::Attribute::kGFieldNumber, Message::graph);
  link(Message::value_info, tare_onnx::ValueInfo::kTypeFieldNumber, Message::type);
  link(Message::type, tare_onnx::Type::kTensorTypeFieldNumber, Message::tensor_type);
  link(Message::tensor_type, tare_onnx::TensorType::kShapeFieldNumber, Message::shape);
  return table;
}();

Message child_at(Message parent, uint32_t tag) {
  const auto& fields = children[static_cast<size_t>(parent)];
  const size_t field = Wire::GetTagFieldNumber(tag);
  return field < fields.size() && Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED
             ? fields[field]
             : Message::none;
}

bool holds_elements(int field) {
  return (field >= tensor_field::float_data && field <= tensor_field::int64_data) ||
         (field >= tensor_field::raw_data && field <= tensor_field::uint64_data);
}

/// Passes over a field of sizes, packed or not, and gives the least number that it can hold.
int skip_axes(WireReader& reader, Message message, uint32_t tag) {
  constexpr int longest_varint = 10;
  const uint64_t start = reader.position();
  reader.skip_field(tag);
  return message == Message::shape
             ? 1
             : 1 + static_cast<int>(reader.position() - start) / longest_varint;
}

/// Walks the file and keeps nothing of it.
void check_size(WireReader& reader, Message message, int depth, GraphSize& size) {
  // Fewer are left for the importer to refuse, which can name the value.
  constexpr int absurd_rank = 1000;
  static_assert(int{tare_onnx::Shape::kDimFieldNumber} == tare_onnx::Tensor::kDimsFieldNumber);
  TARE_CHECK_SUPPORTED(depth <= deepest_message || message >= Message::tensor,
                       "graphs may be nested at most {} deep", deepest_message / 3 - 1);
  if (message == Message::node) {
    size.add_node();
  }
  int axes = 0;
  while (const uint32_t tag = reader.next_tag()) {
    const int field = Wire::GetTagFieldNumber(tag);
    if (message != Message::tensor || !holds_elements(field)) {
      size.add_field();
    }
    if (const Message child = child_at(message, tag); child != Message::none) {
      const auto outer = reader.stream().PushLimit(reader.read_length());
      check_size(reader, child, depth + 1, size);
      reader.stream().PopLimit(outer);
    } else if ((message == Message::tensor || message == Message::shape) &&
               field == tare_onnx::Shape::kDimFieldNumber) {
      axes += skip_axes(reader, message, tag);
      TARE_CHECK_SUPPORTED(axes < absurd_rank, "a tensor may have at most {} axes",
                           Shape::max_rank);
    } else {
      reader.skip_field(tag);
    }
  }
}

// Written straight into a string, since Protobuf's output streams crash if the heap runs out.

void append_varint(std::string& bytes, uint64_t value) {
  std::array<uint8_t, 10> encoded{};
  bytes.append(encoded.data(), io::CodedOutputStream::WriteVarint64ToArray(value, encoded.data()));
}

void append_number(std::string& bytes, int field, uint64_t value) {
  append_varint(bytes, Wire::MakeTag(field, Wire::WIRETYPE_VARINT));
  append_varint(bytes, value);
}

void copy_field(WireReader& reader, uint32_t tag, std::string& bytes) {
  const Wire::WireType type = Wire::GetTagWireType(tag);
  append_varint(bytes, tag);
  if (type == Wire::WIRETYPE_VARINT) {
    uint64_t value = 0;
    reader.expect(reader.stream().ReadVarint64(&value));
    append_varint(bytes, value);
    return;
  }
  int length = type == Wire::WIRETYPE_FIXED32 ? 4 : 8;
  if (type == Wire::WIRETYPE_LENGTH_DELIMITED) {
    length = reader.read_length();
    append_varint(bytes, length);
  } else {
    reader.expect(type == Wire::WIRETYPE_FIXED32 || type == Wire::WIRETYPE_FIXED64);
  }
  bytes.resize(bytes.size() + length);
  reader.expect(reader.stream().ReadRaw(bytes.data() + bytes.size() - length, length));
}

std::string outline(WireReader& reader, Message message) {
  std::string bytes;
  FileRange place{reader.position(), static_cast<uint64_t>(reader.stream().BytesUntilLimit())};
  bool raw = false;
  while (const uint32_t tag = reader.next_tag()) {
    const int field = Wire::GetTagFieldNumber(tag);
    const bool delimited = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (message == Message::tensor && field == tensor_field::raw_data && delimited) {
      const int length = reader.read_length();
      place = {reader.position(), static_cast<uint64_t>(length)};
      raw = true;
      reader.expect(reader.stream().Skip(length));
    } else if (message == Message::tensor && holds_elements(field)) {
      reader.skip_field(tag);
    } else if (const Message child = child_at(message, tag);
               child != Message::none && child <= Message::tensor) {
      const auto outer = reader.stream().PushLimit(reader.read_length());
      const std::string inner = outline(reader, child);
      reader.stream().PopLimit(outer);
      append_varint(bytes, tag);
      append_varint(bytes, inner.size());
      bytes += inner;
    } else {
      copy_field(reader, tag, bytes);
    }
  }
  if (message == Message::tensor) {
    // Written last, so that they override anything that the file has under these numbers.
    append_number(bytes, tare_onnx::Tensor::kOffsetFieldNumber, place.offset);
    append_number(bytes, tare_onnx::Tensor::kLengthFieldNumber, place.bytes);
    append_number(bytes, tare_onnx::Tensor::kRawFieldNumber, raw ? 1 : 0);
  }
  return bytes;
}

void parse_outline(const File& file, FileRange range, Message message,
                   google::protobuf::MessageLite& proto) {
  WireReader counter(file, range);
  GraphSize size;
  check_size(counter, message, 0, size);
  WireReader reader(file, range);
  reader.expect(proto.ParseFromString(outline(reader, message)));
}

}  // namespace

const tare_onnx::Model& read_model_outline(const File& file, google::protobuf::Arena& arena) {
  // Protobuf 30 has no Arena::CreateMessage, and the Arena::Create of 3.21 leaves the message's
  // parts on the heap.
  tare_onnx::Model& model = *tare_onnx::Model::default_instance().New(&arena);
  parse_outline(file, {0, file.size()}, Message::model, model);
  return model;
}

tare_onnx::Tensor read_tensor_outline(const File& file, FileRange range) {
  tare_onnx::Tensor tensor;
  parse_outline(file, range, Message::tensor, tensor);
  return tensor;
}

bool looks_like_onnx_model(const File& file) {
  const auto tag_of = [](int field, Wire::WireType type) { return Wire::MakeTag(field, type); };
  try {
    WireReader reader(file, {0, file.size()});
    uint32_t tag = reader.next_tag();
    if (tag != tag_of(tare_onnx::Model::kIrVersionFieldNumber, Wire::WIRETYPE_VARINT)) {
      return false;
    }
    bool has_graph = false;
    bool has_opset = false;
    for (GraphSize size; tag != 0; tag = reader.next_tag()) {
      size.add_field();
      const auto is = [&](int field) {
        return tag == tag_of(field, Wire::WIRETYPE_LENGTH_DELIMITED);
      };
      has_graph = has_graph || is(tare_onnx::Model::kGraphFieldNumber);
      has_opset = has_opset || is(tare_onnx::Model::kOpsetImportFieldNumber);
      reader.skip_field(tag);
    }
    return has_graph && has_opset;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tare::internal
