// One allocation, and the allocator that it goes back to.
#pragma once

#include <memory>
#include <utility>

#include "core/base/byte_size.h"
#include "tare/allocator.h"

namespace tare::internal {

class Buffer {
 public:
  Buffer(std::shared_ptr<Allocator> allocator, const AllocationRequest& request)
      : allocator_(std::move(allocator)), request_(request), data_(allocator_->allocate(request)) {
    if (data_ == nullptr) {
      throw OutOfMemory("no allocator has room for " + format_bytes(request.bytes), request.bytes,
                        allocator_->statistics().used_bytes, 0);
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { allocator_->deallocate(data_, request_); }

  void* data() const { return data_; }

 private:
  std::shared_ptr<Allocator> allocator_;
  AllocationRequest request_;
  void* data_;
};

}  // namespace tare::internal
