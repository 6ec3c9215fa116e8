// Changes a Protobuf message without its schema: whatever parses as a message is taken for one.
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <limits>

#include "tests/fuzz/fuzz.h"

namespace tare::internal {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

struct Field {
  uint32_t tag;
  /// A varint's value, or else the bytes.
  uint64_t number = 0;
  std::string bytes;
};

/// Empty if it is no message.
std::vector<Field> parse_fields(std::string_view message) {
  io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                              static_cast<int>(message.size()));
  std::vector<Field> fields;
  while (stream.CurrentPosition() < std::ssize(message)) {
    Field& field = fields.emplace_back(Field{stream.ReadTag()});
    const Wire::WireType type = Wire::GetTagWireType(field.tag);
    const bool is_read =
        (type == Wire::WIRETYPE_VARINT && stream.ReadVarint64(&field.number)) ||
        (type == Wire::WIRETYPE_FIXED32 && stream.ReadString(&field.bytes, 4)) ||
        (type == Wire::WIRETYPE_LENGTH_DELIMITED && Wire::ReadBytes(&stream, &field.bytes));
    if (Wire::GetTagFieldNumber(field.tag) == 0 || !is_read) {
      return {};
    }
  }
  return fields;
}

std::string serialize_fields(const std::vector<Field>& fields) {
  std::string message;
  {
    io::StringOutputStream sink(&message);
    io::CodedOutputStream stream(&sink);
    for (const auto& [tag, number, bytes] : fields) {
      stream.WriteTag(tag);
      if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_FIXED32) {
        stream.WriteVarint64(Wire::GetTagWireType(tag) == Wire::WIRETYPE_VARINT ? number
                                                                                : bytes.size());
      }
      stream.WriteString(bytes);
    }
  }
  return message;
}

/// Mostly a small one, and else one near a power of two, of either sign.
uint64_t awkward_integer(std::mt19937& random) {
  const uint64_t near =
      random() % 2 == 0 ? random() % 14 : (uint64_t{1} << random() % 64) - random() % 2;
  return random() % 4 == 0 ? 0 - near : near;
}

/// Overwrites one int64 or one float among raw elements.
void mutate_elements(std::string& bytes, std::mt19937& random) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array floats{0.0F,
                              -1.0F,
                              0.5F,
                              1e-30F,
                              1e9F,
                              -1e9F,
                              Limits::max(),
                              Limits::infinity(),
                              -Limits::infinity(),
                              Limits::quiet_NaN()};
  if (bytes.size() >= 8 && random() % 2 == 0) {
    const uint64_t integer = awkward_integer(random);
    std::memcpy(&bytes[random() % (bytes.size() / 8) * 8], &integer, 8);
  } else if (bytes.size() >= 4) {
    std::memcpy(&bytes[random() % (bytes.size() / 4) * 4], &floats[random() % floats.size()], 4);
  } else {
    bytes.resize(random() % 2 == 0 ? 0 : bytes.size());
  }
}

}  // namespace

std::string mutate_message(std::string_view message, std::mt19937& random) {
  std::vector<Field> fields = parse_fields(message);
  if (fields.empty()) {
    return {};
  }
  // A long field is more likely, since more lies within it.
  std::vector<double> weights(fields.size());
  std::ranges::transform(fields, weights.begin(), [](const Field& field) {
    return 4 + std::min(static_cast<double>(field.bytes.size()), 300.0);
  });
  const auto chosen =
      fields.begin() + std::discrete_distribution<int>(weights.begin(), weights.end())(random);
  const Field other = fields[random() % fields.size()];
  const auto action = random() % 24;
  if (action == 0) {
    fields.erase(chosen);
  } else if (action == 1) {
    fields.insert(chosen, other);
  } else if (action == 2) {
    *chosen = other;
  } else if (Wire::GetTagWireType(chosen->tag) == Wire::WIRETYPE_VARINT) {
    chosen->number = awkward_integer(random);
  } else if (const std::string inner = Wire::GetTagWireType(chosen->tag) == Wire::WIRETYPE_FIXED32
                                           ? ""
                                           : mutate_message(chosen->bytes, random);
             !inner.empty()) {
    chosen->bytes = inner;
  } else {
    mutate_elements(chosen->bytes, random);
  }
  return serialize_fields(fields);
}

}  // namespace tare::internal
