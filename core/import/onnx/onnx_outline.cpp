#include "core/import/onnx/onnx_outline.h"

#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <optional>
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

enum class Message : uint8_t { model, function, graph, node, attribute, tensor };

/// The message in `field` of `parent`, if a tensor can lie within it.
std::optional<Message> child_of(Message parent, int field) {
  struct Link {
    Message parent;
    int field;
    Message child;
  };
  for (const Link link : {
           Link{Message::model, tare_onnx::Model::kGraphFieldNumber, Message::graph},
           Link{Message::model, tare_onnx::Model::kFunctionsFieldNumber, Message::function},
           Link{Message::function, tare_onnx::Function::kNodeFieldNumber, Message::node},
           Link{Message::function, tare_onnx::Function::kAttributeProtoFieldNumber,
                Message::attribute},
           Link{Message::graph, tare_onnx::Graph::kNodeFieldNumber, Message::node},
           Link{Message::graph, tare_onnx::Graph::kInitializerFieldNumber, Message::tensor},
           Link{Message::node, tare_onnx::Node::kAttributeFieldNumber, Message::attribute},
           Link{Message::attribute, tare_onnx::Attribute::kTFieldNumber, Message::tensor},
           Link{Message::attribute, tare_onnx::Attribute::kGFieldNumber, Message::graph},
       }) {
    if (link.parent == parent && link.field == field) {
      return link.child;
    }
  }
  return std::nullopt;
}

bool holds_elements(int field) {
  return (field >= tensor_field::float_data && field <= tensor_field::int64_data) ||
         (field >= tensor_field::raw_data && field <= tensor_field::uint64_data);
}

/// Walks the file and keeps nothing of it.
void check_size(WireReader& reader, Message message, int depth, GraphSize& size) {
  TARE_CHECK_SUPPORTED(depth <= deepest_message, "graphs may be nested at most {} deep",
                       deepest_message / 3 - 1);
  if (message == Message::node) {
    size.add_node();
  }
  while (const uint32_t tag = reader.next_tag()) {
    size.add_field();
    const auto child = child_of(message, Wire::GetTagFieldNumber(tag));
    if (child && child != Message::tensor &&
        Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED) {
      const auto outer = reader.stream().PushLimit(reader.read_length());
      check_size(reader, *child, depth + 1, size);
      reader.stream().PopLimit(outer);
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
    } else if (const auto child = child_of(message, field); child && delimited) {
      const auto outer = reader.stream().PushLimit(reader.read_length());
      const std::string inner = outline(reader, *child);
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

void parse_outline(const File& file, Message message, google::protobuf::MessageLite& proto) {
  WireReader reader(file, {0, file.size()});
  reader.expect(proto.ParseFromString(outline(reader, message)));
}

}  // namespace

const tare_onnx::Model& read_model_outline(const File& file, google::protobuf::Arena& arena) {
  WireReader reader(file, {0, file.size()});
  GraphSize size;
  check_size(reader, Message::model, 0, size);
  auto& model = *google::protobuf::Arena::CreateMessage<tare_onnx::Model>(&arena);
  parse_outline(file, Message::model, model);
  return model;
}

tare_onnx::Tensor read_tensor_outline(const File& file) {
  tare_onnx::Tensor tensor;
  parse_outline(file, Message::tensor, tensor);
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
    for (; tag != 0; tag = reader.next_tag()) {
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
