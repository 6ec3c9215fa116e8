// An input of int32 or int64, for a job that runs on any device.
#pragma once

#include "tare/tensor.h"

namespace tare::internal {

class IntegerInput {
 public:
  explicit IntegerInput(const Tensor& tensor)
      : data_(tensor.data()), is_wide_(tensor.type() == DataType::int64) {}

  constexpr int64_t operator[](int64_t index) const {
    return is_wide_ ? static_cast<const int64_t*>(data_)[index]
                    : static_cast<const int32_t*>(data_)[index];
  }

 private:
  const void* data_;
  bool is_wide_;
};

}  // namespace tare::internal
