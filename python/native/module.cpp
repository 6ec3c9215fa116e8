// The entry point of tare._native, and the way its errors reach Python.
#include <cstring>

#include "python/native/bindings.h"
#include "python/native/without_gil.h"
#include "tare/c_api.h"
#include "tare/error.h"

namespace tare::python {
namespace {

const char* class_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
      return "InvalidArgumentError";
    case ErrorCode::invalid_model:
      return "InvalidModelError";
    case ErrorCode::unsupported:
      return "UnsupportedError";
    case ErrorCode::out_of_memory:
      return "OutOfMemoryError";
    case ErrorCode::device:
      return "DeviceError";
    case ErrorCode::internal:
      return "InternalError";
    case ErrorCode::cancelled:
      return "CancelledError";
  }
  return "Error";
}

template <typename... Details>
void set_error(nb::handle errors, const Error& error, Details... details) {
  // It may quote a path, or a name from a damaged file.
  const nb::object message =
      nb::bytes(error.what(), std::strlen(error.what())).attr("decode")("utf-8", "replace");
  const nb::object type = errors.attr(class_for(error.code()));
  PyErr_SetObject(type.ptr(), type(message, details...).ptr());
}

void translate(const std::exception_ptr& thrown, void* errors) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemory& error) {
    set_error(static_cast<PyObject*>(errors), error, error.requested_bytes(), error.used_bytes(),
              error.allowed_bytes());
  } catch (const Error& error) {
    set_error(static_cast<PyObject*>(errors), error);
  }
}

}  // namespace
}  // namespace tare::python

NB_MODULE(_native, module) {
  using namespace tare::python;
  // What a daemon thread holds at exit is never freed, and that is no fault.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate,
                                    nb::module_::import_("tare._errors").release().ptr());
  finish_calls_at_exit();

  module.attr("version") = tare_version();
  bind_devices(module);
  bind_allocators(module);
  bind_sessions(module);
  bind_caches(module);
  bind_raw_arrays(module);
}
