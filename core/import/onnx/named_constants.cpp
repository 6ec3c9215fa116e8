#include "core/import/onnx/named_constants.h"

#include <string>
#include <string_view>
#include <utility>

#include "core/base/check.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

void expect_equal_copies(bool are_equal, const std::string& name) {
  TARE_CHECK_MODEL(are_equal,
                   "the constant '{}' is defined twice, with different values; remove one, or give "
                   "each a name of its own",
                   name);
}

std::string_view bytes_in_memory(const Tensor& tensor) {
  return {elements<char>(tensor), tensor.byte_count()};
}

}  // namespace

void NamedConstants::give(ValueId id, FunctionRef<ConstantPointer()> read) {
  Value& value = model_.values[id];
  if (value.constant) {
    add_copy(id, read());
    return;
  }
  try {
    value.constant = read();
    value.type = value.constant->type;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    errors_.emplace(id, error);
  }
}

void NamedConstants::check_readable(ValueId id) const {
  if (const auto found = errors_.find(id); found != errors_.end()) {
    fail(found->second.code(), "{}", found->second.what());
  }
}

void NamedConstants::add_copy(ValueId id, ConstantPointer copy) {
  Value& value = model_.values[id];
  const ConstantPointer first = value.constant;
  expect_equal_copies(copy->type == first->type && copy->shape == first->shape, value.name);
  std::shared_ptr<Copies>& copies = copies_[id];
  if (!copies) {
    copies = std::make_shared<Copies>();
    const auto load = [first, copies, name = value.name](const TensorFactory& memory) {
      Tensor tensor = first->load(memory);
      for (const ConstantPointer& other : *copies) {
        expect_equal_copies(bytes_in_memory(other->load(memory)) == bytes_in_memory(tensor), name);
      }
      return tensor;
    };
    value.constant =
        std::make_shared<const Constant>(Constant{.type = first->type,
                                                  .shape = first->shape,
                                                  .load = load,
                                                  .working_bytes = first->byte_count()});
  }
  copies->push_back(std::move(copy));
}

}  // namespace tare::internal
