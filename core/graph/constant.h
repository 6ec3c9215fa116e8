// A weight or other constant, which is read or computed only when it is needed.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "core/tensor/tensor_factory.h"

namespace tare::internal {

/// Copies some of a constant's bytes. It may be called from many threads at once.
using ReadPart = std::function<void(uint64_t offset, uint64_t bytes, void* destination)>;

/// Passes work on these recipes instead of on bytes. That is how weights come to be read, folded
/// and packed one at a time, and never held twice.
struct Constant {
  DataType type = DataType::undefined;
  Shape shape;
  /// May be called more than once. The result may be shared, so it must not be written to.
  std::function<Tensor(const TensorFactory&)> load;
  /// How many recipes lie between this one and stored bytes.
  int depth = 0;
  /// At least as much as `load` holds at once beside its result.
  uint64_t working_bytes = 0;
  /// Its bytes are in memory already, so `load` takes none.
  bool is_resident = false;
  /// It is another constant, rearranged for a kernel.
  bool is_packed = false;
  /// Empty unless a part can be read without the rest.
  ReadPart read;

  uint64_t byte_count() const {
    return static_cast<uint64_t>(shape.element_count()) * size_of(type);
  }
  uint64_t loading_bytes() const { return is_resident ? 0 : byte_count() + working_bytes; }
};

using ConstantPointer = std::shared_ptr<const Constant>;

/// A constant whose bytes are already in memory.
inline ConstantPointer make_constant(const Tensor& tensor) {
  return std::make_shared<const Constant>(
      Constant{.type = tensor.type(),
               .shape = tensor.shape(),
               .load = [tensor](const TensorFactory&) { return tensor; },
               .is_resident = true});
}

}  // namespace tare::internal
