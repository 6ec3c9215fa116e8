// The C interface to tensors.
#include "core/api/c_boundary.h"

namespace {

using namespace tare;
using namespace tare::internal;

DataType type_from_c(int32_t number) {
  const auto type = static_cast<DataType>(number);
  TARE_CHECK(static_cast<int32_t>(type) == number && size_of(type) != 0,
             "{} is not an element type; expected TARE_FLOAT32 or the like", number);
  return type;
}

void hand_over(Tensor value, tare_tensor** tensor) {
  not_null(tensor, "tensor");
  *tensor = std::make_unique<tare_tensor>(tare_tensor{std::move(value)}).release();
}

}  // namespace

tare_status tare_tensor_create(int32_t type, const int64_t* sizes, size_t rank,
                               tare_tensor** tensor) {
  return with_status(
      __func__, [&] { hand_over(Tensor(type_from_c(type), shape_from_c(sizes, rank)), tensor); });
}

tare_status tare_tensor_wrap(int32_t type, const int64_t* sizes, size_t rank, void* data,
                             uint64_t bytes, const char* device, tare_tensor** tensor) {
  return with_status(__func__, [&] {
    const Tensor view(type_from_c(type), shape_from_c(sizes, rank), data, {},
                      Device::parse(not_null(device, "device")));
    const size_t element_bytes = size_of(view.type());
    TARE_CHECK(static_cast<uint64_t>(view.element_count()) <= bytes / element_bytes,
               "{} {} does not fit in {} bytes", name_of(view.type()), view.shape().to_string(),
               bytes);
    TARE_CHECK(data != nullptr || view.element_count() == 0, "'data' is null");
    TARE_CHECK(reinterpret_cast<uintptr_t>(data) % element_bytes == 0,
               "'data' is not aligned to the {} bytes of a {}", element_bytes,
               name_of(view.type()));
    hand_over(view, tensor);
  });
}

void tare_tensor_destroy(tare_tensor* tensor) { const std::unique_ptr<tare_tensor> owner(tensor); }

tare_status tare_tensor_describe(const tare_tensor* tensor, tare_tensor_info* info) {
  return with_status(__func__, [&] {
    const Tensor& value = not_null(tensor, "tensor")->value;
    write_result({.type = static_cast<int32_t>(value.type()),
                  .rank = value.shape().rank(),
                  .gpu = value.device().kind == DeviceKind::cpu ? -1 : value.device().index,
                  .sizes = value.shape().begin(),
                  .data = const_cast<void*>(value.data()),
                  .bytes = value.byte_count()},
                 info, "info");
  });
}
