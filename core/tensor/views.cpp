#include "core/tensor/views.h"

namespace tare::internal {

Tensor borrow(const Tensor& tensor) {
  return is_present(tensor)
             ? Tensor(tensor.type(), tensor.shape(), const_cast<void*>(tensor.data()), {},
                      tensor.device(), tensor.layout())
             : Tensor();
}

Tensor view_as(const Tensor& tensor, const Shape& shape, Layout layout, int64_t offset) {
  char* data = const_cast<char*>(elements<char>(tensor)) + offset * size_of(tensor.type());
  return {tensor.type(), shape, data, tensor.owner(), tensor.device(), layout};
}

std::vector<int64_t> read_integers(const Tensor& tensor) {
  constexpr int64_t longest = int64_t{1} << 20U;
  TARE_CHECK(tensor.element_count() <= longest, "a list of sizes or axes has the shape {}",
             tensor.shape().to_string());
  std::vector<int64_t> integers;
  IndexTypes::visit(tensor.type(), [&]<typename T>() {
    integers.assign(elements<T>(tensor), elements<T>(tensor) + tensor.element_count());
  });
  return integers;
}

std::string describe(const Tensor& tensor) {
  return fmt::format("{} {}", name_of(tensor.type()), tensor.shape().to_string());
}

}  // namespace tare::internal
