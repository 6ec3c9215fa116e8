#include "core/import/onnx/onnx_values.h"

#include <google/protobuf/wire_format_lite.h>

#include "core/graph/containers.h"
#include "core/import/graph_size.h"
#include "core/import/onnx/onnx_outline.h"
#include "core/import/onnx/onnx_tensors.h"
#include "core/import/wire_reader.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

// Of SequenceProto and OptionalProto alike.
constexpr int tensors_field = 3;
constexpr int sequences_field = 5;

/// Where each of a message's fields of that number lies.
std::vector<FileRange> fields_of(const File& file, FileRange message, int field) {
  using Format = google::protobuf::internal::WireFormatLite;
  std::vector<FileRange> found;
  WireReader reader(file, message);
  GraphSize size;
  while (const uint32_t tag = reader.next_tag()) {
    size.add_field();
    if (tag == Format::MakeTag(field, Format::WIRETYPE_LENGTH_DELIMITED)) {
      const int length = reader.read_length();
      found.push_back({reader.position(), static_cast<uint64_t>(length)});
      reader.expect(reader.stream().Skip(length));
    } else {
      reader.skip_field(tag);
    }
  }
  return found;
}

Tensor tensor_at(const std::shared_ptr<const File>& file, FileRange message,
                 const TensorFactory& memory) {
  return OnnxTensors(file).constant(read_tensor_outline(*file, message))->load(memory);
}

FlatSequence sequence_at(const std::shared_ptr<const File>& file, FileRange message, DataType type,
                         const TensorFactory& memory) {
  std::vector<Tensor> tensors;
  for (const FileRange range : fields_of(*file, message, tensors_field)) {
    tensors.push_back(tensor_at(file, range, memory));
  }
  const bool is_undeclared = type == DataType::undefined && !tensors.empty();
  return flattened(is_undeclared ? tensors[0].type() : type, tensors, memory);
}

}  // namespace

NamedTensor read_onnx_tensor(const std::shared_ptr<const File>& file, const TensorFactory& memory) {
  const tare_onnx::Tensor outline = read_tensor_outline(*file, {0, file->size()});
  return {outline.name(), OnnxTensors(file).constant(outline)->load(memory)};
}

std::vector<NamedTensor> read_onnx_value(const std::shared_ptr<const File>& file, const Port& port,
                                         const TensorFactory& memory) {
  const FileRange whole{0, file->size()};
  const auto has = [&](int field) { return !fields_of(*file, whole, field).empty(); };
  // The other two messages have neither field.
  if (!(port.is_sequence || port.is_optional) || has(tare_onnx::Tensor::kNameFieldNumber) ||
      has(tensor_field::raw_data)) {
    return {read_onnx_tensor(file, memory)};
  }
  const std::vector<FileRange> content =
      port.is_optional ? fields_of(*file, whole, port.is_sequence ? sequences_field : tensors_field)
                       : std::vector{whole};
  TARE_CHECK(!content.empty() || !(has(tensors_field) || has(sequences_field) ||
                                   has(tensor_field::float_data) || has(tensor_field::int64_data)),
             "expected {} for '{}'", describe(Container{port.is_sequence, true}), port.name);
  if (!port.is_sequence) {
    return {{port.name, content.empty() ? placeholder(port.type, shape_of_nothing())
                                        : tensor_at(file, content[0], memory)}};
  }
  const FlatSequence flat =
      content.empty()
          ? FlatSequence{placeholder(port.type, shape_of_nothing()), table_of_shapes({}, memory)}
          : sequence_at(file, content[0], port.type, memory);
  return {{port.name, flat.elements}, {shapes_port(port).name, flat.shapes}};
}

}  // namespace tare::internal
