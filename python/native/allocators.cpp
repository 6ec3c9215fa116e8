// Binds allocators that are written in Python, and the check of any that is registered.
#include "core/base/check.h"
#include "core/device/allocator_check.h"
#include "python/native/bindings.h"
#include "python/native/callbacks.h"
#include "python/native/without_gil.h"

namespace tare::python {
namespace {

/// Any thread may drop it. After the interpreter has gone, the object is left to the system.
std::shared_ptr<PyObject> shared(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (const Callback callback; callback) {
              Py_DECREF(held);
            }
          }};
}

/// Its object is the package's adaptor, which takes a request's fields and lets only a few errors
/// out.
class PythonAllocator final : public Allocator {
 public:
  explicit PythonAllocator(std::shared_ptr<PyObject> adaptor) : adaptor_(std::move(adaptor)) {}

  void* allocate(const AllocationRequest& request) override {
    const Callback callback;
    TARE_CHECK(static_cast<bool>(callback), "Python has exited");
    try {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      return reinterpret_cast<void*>(nb::cast<uintptr_t>(call("allocate", request)));
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_KeyboardInterrupt)) {
        PyErr_SetInterrupt();  // It is raised again once the thread is back in Python.
      }
      internal::fail(ErrorCode::invalid_argument, "{}", nb::repr(error.value()).c_str());
    }
  }

  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    if (const Callback callback; callback) {
      const nb::error_scope pending;
      try {
        call("deallocate", request, reinterpret_cast<uintptr_t>(pointer));
      } catch (nb::python_error& error) {
        error.discard_as_unraisable("an allocator's deallocate");
      }
    }
  }

 private:
  template <typename... Address>
  nb::object call(const char* method, const AllocationRequest& request, Address... address) const {
    const int gpu = request.device.kind == DeviceKind::cpu ? -1 : request.device.index;
    return nb::handle(adaptor_.get())
        .attr(method)(address..., request.bytes, request.alignment,
                      static_cast<int>(request.purpose), gpu,
                      reinterpret_cast<uintptr_t>(request.stream));
  }

  std::shared_ptr<PyObject> adaptor_;
};

Registration register_python_allocator(nb::handle adaptor, const std::string& name, int priority,
                                       bool is_for_a_device) {
  Callback::enable();
  const auto create = [held = shared(adaptor)](const AllocatorQuery& /*query*/) {
    return std::make_shared<PythonAllocator>(held);
  };
  return without_gil([&] {
    return register_allocator(
        {name, is_for_a_device ? MemoryKind::device : MemoryKind::host, priority, create});
  });
}

/// The rules that it breaks, each with how.
std::map<std::string, std::string> breaches_by(const std::string& name,
                                               std::string_view device_name) {
  const Device device = Device::parse(device_name);
  const AllocatorVerdict subject = internal::allocators_to_check(device, name).at(0);
  std::map<std::string, std::string> breaches;
  for (const auto& [rule, is_checked, breach] :
       internal::check_each_rule([&](const internal::ContractRule& each) {
         return internal::breach_by(subject, device, each);
       })) {
    if (breach) {
      breaches[rule] = *breach;
    }
  }
  return breaches;
}

}  // namespace

void bind_allocators(nb::module_& module) {
  module.def("register_allocator", register_python_allocator);
  module.def("breaches_by", breaches_by, nb::call_guard<ReleasedGil>());
}

}  // namespace tare::python
