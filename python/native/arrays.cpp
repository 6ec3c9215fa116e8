#include "python/native/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>

#include "core/base/check.h"
#include "core/device/open_device.h"
#include "core/tensor/small_types.h"
#include "python/native/caches.h"
#include "python/native/without_gil.h"

namespace tare::python {
namespace {

using Array = nb::ndarray<nb::ro>;
using Code = nb::dlpack::dtype_code;

struct TypeCode {
  DataType type;
  Code code;
};

constexpr std::array<TypeCode, 13> type_codes{{
    {DataType::float32, Code::Float},
    {DataType::float64, Code::Float},
    {DataType::float16, Code::Float},
    {DataType::bfloat16, Code::Bfloat},
    {DataType::int8, Code::Int},
    {DataType::int16, Code::Int},
    {DataType::int32, Code::Int},
    {DataType::int64, Code::Int},
    {DataType::uint8, Code::UInt},
    {DataType::uint16, Code::UInt},
    {DataType::uint32, Code::UInt},
    {DataType::uint64, Code::UInt},
    {DataType::boolean, Code::Bool},
}};

nb::dlpack::dtype dtype_of(DataType type) {
  const auto* found = std::ranges::find(type_codes, type, &TypeCode::type);
  TARE_CHECK_SUPPORTED(found != type_codes.end(), "DLPack has no type {}", name_of(type));
  return {static_cast<uint8_t>(found->code), static_cast<uint8_t>(8 * size_of(type)), 1};
}

DataType type_of(const Array& array) {
  const auto* found = std::ranges::find(type_codes, array.dtype(),
                                        [](const TypeCode& entry) { return dtype_of(entry.type); });
  TARE_CHECK(found != type_codes.end(),
             "its element type is not supported; complex numbers are not, and floats under 16 bits "
             "only from NumPy");
  return found->type;
}

/// Among those that NumPy has from ml_dtypes.
DataType type_named(std::string_view name) {
  for (auto number = static_cast<int>(DataType::bfloat16);
       size_of(static_cast<DataType>(number)) > 0; ++number) {
    if (const auto type = static_cast<DataType>(number); name_of(type) == name) {
      return type;
    }
  }
  internal::fail(ErrorCode::invalid_argument, "arrays of {} are not supported", name);
}

Device device_of(const Array& array) {
  const int kind = array.device_type();
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) {
    return {};
  }
  TARE_CHECK(kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value,
             "it is on DLPack's device type {}; expected the host or CUDA", kind);
  return {DeviceKind::cuda, array.device_id()};
}

bool is_dense_and_aligned(const Array& array) {
  if (array.size() == 0) {
    return true;
  }
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0;) {
    if (array.shape(axis) != 1 && array.stride(axis) != stride) {
      return false;
    }
    stride *= array.shape_ptr()[axis];
  }
  return reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() == 0;
}

/// NumPy makes it, and sees unsigned integers so that the type need not be one that it knows.
Array dense_copy(const Array& array) {
  const std::vector<size_t> sizes(array.shape_ptr(), array.shape_ptr() + array.ndim());
  nb::ndarray<nb::numpy, nb::ro> view(array.data(), sizes.size(), sizes.data(), {},
                                      array.stride_ptr(),
                                      {static_cast<uint8_t>(Code::UInt), array.dtype().bits, 1});
  return nb::cast<Array>(view.cast(nb::rv_policy::reference).attr("copy")("C"));
}

Array share(const nb::object& object, Access access) {
  if (access == Access::write) {
    nb::ndarray<> writable;
    TARE_CHECK(nb::try_cast(object, writable, false),
               "the array is read-only, or cannot be shared through DLPack");
    TARE_CHECK(is_dense_and_aligned(Array(writable)),
               "the array must be contiguous, row-major and aligned");
    return Array(writable);
  }
  Array array;
  TARE_CHECK(nb::try_cast(object, array, false), "the array cannot be shared through DLPack");
  return array;
}

/// Holds a tensor for as long as Python uses its bytes.
class Loan {
 public:
  explicit Loan(Tensor tensor) : tensor_(std::move(tensor)) {
    if (tensor_.device().kind != DeviceKind::cpu) {
      device_ = internal::open_device(tensor_.device());
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  /// A borrower may let go with work still queued, on a stream that the pool knows nothing of.
  ~Loan() {
    if (device_) {
      device_->note_work_anywhere();
    }
  }

 private:
  Tensor tensor_;
  std::shared_ptr<internal::OpenDevice> device_;
};

nb::capsule lend(const Tensor& tensor) {
  using Held = Dropped<std::unique_ptr<Loan>>;
  const auto borrow = [&] { return std::make_unique<Loan>(tensor); };
  // Only that of a GPU's tensor takes a lock.
  auto held = std::make_unique<Held>(tensor.device().kind == DeviceKind::cpu ? borrow()
                                                                             : without_gil(borrow));
  return {held.release(),
          [](void* loan) noexcept { const std::unique_ptr<Held> owner(static_cast<Held*>(loan)); }};
}

TensorMap share_all(const nb::dict& arrays, Access access) {
  TensorMap tensors;
  Device gpu;
  for (const auto& [key, array] : arrays) {
    const auto name = nb::cast<std::string>(key);
    try {
      const Device device = tensors.emplace(name, to_tensor(array, access)).first->second.device();
      gpu = device.kind != DeviceKind::cpu ? device : gpu;
    } catch (const Error&) {
      internal::rethrow_within(
          fmt::format("{} '{}'", access == Access::read ? "input" : "output", name));
    }
  }
  // The run's stream is not ordered after the one that fills the arrays. They are all on one GPU,
  // or the session refuses them.
  if (gpu.kind != DeviceKind::cpu) {
    TARE_CHECK_AS(
        device,
        without_gil([&] { return internal::backend_for(gpu)->try_wait_for_device(gpu.index); }),
        "a run waits for the whole GPU before it reads arrays that are there, and cannot while the "
        "program captures a graph");
  }
  return tensors;
}

}  // namespace

// NumPy cannot hand over the types of ml_dtypes, so the package passes their bits and their names.
Tensor to_tensor(nb::handle object, Access access) {
  if (access == Access::read && nb::isinstance<HeldCache>(object)) {
    return *nb::cast<const HeldCache&>(object);
  }
  const bool is_bits = nb::isinstance<nb::tuple>(object);
  Array array = share(is_bits ? object[0] : nb::borrow(object), access);
  const DataType type = is_bits ? type_named(nb::cast<std::string>(object[1])) : type_of(array);
  const Shape shape(std::span(array.shape_ptr(), array.ndim()));
  const Device device = device_of(array);
  TARE_CHECK(array.data() != nullptr || array.size() == 0,
             "the array has a shape but no memory, like a fake or a lazy tensor");
  if (!is_dense_and_aligned(array)) {
    TARE_CHECK(device.kind == DeviceKind::cpu,
               "an array on a GPU must be contiguous, row-major and aligned");
    array = dense_copy(array);
  }
  return {type, shape, const_cast<void*>(array.data()), std::make_shared<Array>(array), device};
}

TensorMap to_tensors(const nb::dict& arrays) { return share_all(arrays, Access::read); }

TensorMap to_buffers(const nb::dict& arrays) { return share_all(arrays, Access::write); }

nb::object to_array(const Tensor& tensor) {
  if (tensor.layout() == Layout::tokens_first) {
    return nb::module_::import_("tare._cache").attr("wrapped")(HeldCache(tensor));
  }
  std::array<size_t, Shape::max_rank> sizes{};
  std::ranges::copy(tensor.shape(), sizes.begin());
  const auto as = [&]<typename Framework>(Framework, DataType type, int device_type) -> nb::object {
    return nb::ndarray<Framework>(const_cast<void*>(tensor.data()), tensor.shape().rank(),
                                  sizes.data(), lend(tensor), nullptr, dtype_of(type), device_type,
                                  tensor.device().index)
        .cast();
  };
  if (tensor.device().kind != DeviceKind::cpu) {
    return as(nb::array_api(), tensor.type(), nb::device::cuda::value);
  }
  if (tensor.type() == DataType::bfloat16 || internal::is_small(tensor.type())) {
    const DataType bits = size_of(tensor.type()) == 1 ? DataType::uint8 : DataType::uint16;
    const nb::object dtype = nb::module_::import_("tare._arrays")
                                 .attr("dtype_named")(std::string(name_of(tensor.type())));
    return as(nb::numpy(), bits, nb::device::cpu::value).attr("view")(dtype);
  }
  return as(nb::numpy(), tensor.type(), nb::device::cpu::value);
}

}  // namespace tare::python
