// A file with a place for each of a model's large weights, as its kernels read them.
#pragma once

#include <map>
#include <memory>

#include "core/base/file.h"
#include "core/weights/weight_list.h"

namespace tare::internal {

/// Any number of threads may read it, while none writes.
class WeightFile {
 public:
  /// What lies before the first weight.
  static constexpr uint64_t header_bytes = 4096;

  /// Unless it is given a file, it makes a nameless one in the temporary folder at the first write.
  explicit WeightFile(const WeightList& list);
  /// `is_filled` says that it holds every weight.
  void use(std::unique_ptr<const File> file, bool is_filled);

  /// With the header.
  uint64_t size() const { return size_; }
  const File& file() const { return *file_; }
  bool has_room_for(ValueId id) const { return places_.contains(id); }

  /// These do nothing if it holds the weight already.
  void write(ValueId id, const Tensor& tensor);
  void write(ValueId id, const Constant& constant, const TensorFactory& memory);

  void read(ValueId id, uint64_t offset, uint64_t bytes, void* destination) const;
  void read(ValueId id, Tensor& destination, ThreadPool& threads) const;
  /// The file's own pages, which must not be written to.
  Tensor map(ValueId id, DataType type, const Shape& shape) const;

 private:
  struct Place {
    uint64_t offset;
    bool is_filled = false;
  };

  const File& writable_file();

  std::map<ValueId, Place> places_;
  uint64_t size_ = header_bytes;
  std::unique_ptr<const File> file_;
};

}  // namespace tare::internal
