#include "tools/verify/node_changes.h"

#include <algorithm>
#include <set>

#include "core/base/join.h"
#include "core/compare/elements.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr int64_t most_spelled_out = 8;

const Attribute* find_attribute(const Node& node, const std::string& key) {
  return node.attributes.contains(key) ? &node.attributes.find(key)->second : nullptr;
}

}  // namespace

size_t NodeComparer::fingerprint(const ConstantPointer& constant) {
  const auto [place, is_new] = fingerprints_.try_emplace(constant.get());
  if (is_new) {
    const Tensor tensor = constant->load(memory_);
    const std::hash<std::string_view> hash;
    place->second = hash({elements<char>(tensor), tensor.byte_count()}) ^ hash(describe(tensor));
  }
  return place->second;
}

bool NodeComparer::are_equal(const ConstantPointer& older, const ConstantPointer& newer) {
  return older && newer ? fingerprint(older) == fingerprint(newer) : older == newer;
}

std::string NodeComparer::text_of(const ConstantPointer& constant) const {
  if (!constant) {
    return "no constant";
  }
  if (constant->shape.element_count() > most_spelled_out) {
    return describe(placeholder(constant->type, constant->shape));
  }
  const Tensor tensor = constant->load(memory_);
  std::vector<std::string> texts(tensor.element_count());
  for (int64_t index = 0; index < tensor.element_count(); ++index) {
    texts[index] = element_text(tensor, index);
  }
  return tensor.shape().rank() == 0 ? texts[0] : "[" + join(texts) + "]";
}

/// Two attributes are equal if their texts are.
std::string NodeComparer::text_of(const Attribute* attribute) {
  if (attribute == nullptr) {
    return "unset";
  }
  const auto as_text = [&]<typename T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, ConstantPointer>) {
      return value->shape.element_count() > most_spelled_out
                 ? fmt::format("{} (hash {:x})", text_of(value), fingerprint(value))
                 : text_of(value);
    } else if constexpr (std::is_same_v<T, Integers> || std::is_same_v<T, Floats> ||
                         std::is_same_v<T, Strings>) {
      return "[" + join(value, [](auto number) { return fmt::format("{}", number); }) + "]";
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      return "unknown";
    } else {
      return fmt::format("{}", value);
    }
  };
  return std::visit(as_text, *attribute);
}

std::string NodeComparer::describe_change(const ConstantPointer& older,
                                          const ConstantPointer& newer) const {
  const std::string before = text_of(older);
  const std::string after = text_of(newer);
  if (before != after) {
    return fmt::format("was {}, and is {}", before, after);
  }
  const OutputComparison change =
      compare_elements({}, newer->load(memory_), older->load(memory_), {{0.0, 0.0}});
  return change.failed_count == 0
             ? "has the same values, in another type, shape or spelling"
             : fmt::format("differs in {} of {} elements, by up to {:.3g}", change.failed_count,
                           change.element_count, change.worst_error);
}

bool NodeComparer::are_alike(const Node& older, const Node& newer) {
  for (size_t index = 0; index < std::max(older.inputs.size(), newer.inputs.size()); ++index) {
    if (!are_equal(older_.constant(older.input(index)), newer_.constant(newer.input(index)))) {
      return false;
    }
  }
  return differences(older, newer).empty();
}

std::vector<std::pair<std::string, std::string>> NodeComparer::differences(const Node& older,
                                                                           const Node& newer) {
  std::vector<std::pair<std::string, std::string>> found;
  if (older.op != newer.op) {
    found.emplace_back("operator", "it was a " + older.op);
  }
  std::set<std::string> keys;
  for (const Node* node : {&older, &newer}) {
    for (const auto& [key, value] : node->attributes) {
      keys.insert(key);
    }
  }
  for (const std::string& key : keys) {
    const std::string before = text_of(find_attribute(older, key));
    if (const std::string after = text_of(find_attribute(newer, key)); before != after) {
      found.emplace_back("attribute", fmt::format("{} was {}, and is {}", key, before, after));
    }
  }
  for (size_t index = 0; index < std::max(older.inputs.size(), newer.inputs.size()); ++index) {
    const ConstantPointer before = older_.constant(older.input(index));
    const ConstantPointer after = newer_.constant(newer.input(index));
    if (!are_equal(before, after)) {
      const Value& value =
          after ? newer_.values[newer.inputs[index]] : older_.values[older.inputs[index]];
      found.emplace_back("weights", fmt::format("input {}, '{}', {}", index, value.name,
                                                describe_change(before, after)));
    }
  }
  return found;
}

}  // namespace tare::internal
