// Makes, describes and copies arrays outside any run, for programs that have no other library to
// reach a GPU's memory with.
#include <cstring>

#include "core/device/host_memory.h"
#include "core/op/device_queue.h"
#include "core/tensor/element_types.h"
#include "core/tensor/views.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/callbacks.h"
#include "python/native/without_gil.h"

namespace tare::python {
namespace {

using namespace nb::literals;

/// Under the device's limit, and no session's budget.
internal::DeviceMemory memory_of(Device device) {
  const std::shared_ptr<internal::OpenDevice> open = internal::open_device(device);
  return {.device = open,
          .budgeted = open->allocator(),
          .host = internal::host_memory(device).allocator,
          .staging = internal::transfer_memory(device).allocator};
}

nb::object describe_array(nb::handle array) {
  const Tensor tensor = to_tensor(array, Access::read);
  return record("address"_a = reinterpret_cast<uintptr_t>(tensor.data()),
                "element_type"_a = static_cast<int>(tensor.type()),
                "shape"_a = std::vector(tensor.shape().begin(), tensor.shape().end()),
                "bytes"_a = tensor.byte_count(), "device"_a = tensor.device().name());
}

nb::object array_at(uintptr_t address, int64_t element_type, const std::vector<int64_t>& sizes,
                    std::string_view device) {
  void* data = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  const Tensor tensor(internal::data_type_from_onnx(element_type), Shape(sizes), data, {},
                      Device::parse(device));
  TARE_CHECK(address != 0 || tensor.element_count() == 0, "the buffer's address is 0");
  TARE_CHECK(address % size_of(tensor.type()) == 0, "the buffer's address is not aligned for {}",
             name_of(tensor.type()));
  return to_array(tensor);
}

nb::object empty_array(int64_t element_type, const std::vector<int64_t>& sizes,
                       std::string_view device_name) {
  const DataType type = internal::data_type_from_onnx(element_type);
  const Device device = Device::parse(device_name);
  const Dropped tensor(without_gil([&] {
    if (device.kind == DeviceKind::cpu) {
      return Tensor(type, Shape(sizes));
    }
    internal::DeviceQueue queue(memory_of(device), Purpose::arena);
    Tensor made = queue.memory_for(Purpose::output).make(type, Shape(sizes));
    queue.finish();
    return made;
  }));
  return to_array(*tensor);
}

void copy_array(nb::handle from, nb::handle to) {
  const Tensor source = to_tensors(nb::borrow<nb::dict>(record("source"_a = from))).at("source");
  Tensor destination =
      to_buffers(nb::borrow<nb::dict>(record("destination"_a = to))).at("destination");
  TARE_CHECK(
      source.type() == destination.type() && source.element_count() == destination.element_count(),
      "cannot copy {} into {}", internal::describe(source), internal::describe(destination));
  const Device device = internal::is_on_host(source) ? destination.device() : source.device();
  TARE_CHECK(internal::is_on_host(destination) || destination.device() == device,
             "cannot copy straight from {} to {}", device.name(), destination.device().name());
  if (source.element_count() == 0) {
    return;
  }
  const ReleasedGil released;
  if (device.kind == DeviceKind::cpu) {
    std::memmove(destination.data(), source.data(), source.byte_count());
    return;
  }
  internal::DeviceQueue queue(memory_of(device), Purpose::arena);
  queue.copy(source, destination);
  queue.finish();
}

}  // namespace

void bind_raw_arrays(nb::module_& module) {
  module.def("share_array",
             [](nb::handle array) { return to_array(to_tensor(array, Access::read)); });
  module.def("describe_array", describe_array);
  module.def("array_at", array_at);
  module.def("empty_array", empty_array);
  module.def("copy_array", copy_array);
}

}  // namespace tare::python
