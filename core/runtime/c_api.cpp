#include "tare/c_api.h"

#include "core/base/check.h"
#include "core/memory/c_allocators.h"
#include "tare/devices.h"

struct tare_registration {  // NOLINT(readability-identifier-naming): the C API's name.
  tare::Registration entry;
};

namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

template <typename Action>
tare_status with_status(const char* function, const Action& action) noexcept {
  static_assert(static_cast<int>(tare::ErrorCode::internal) + 1 == TARE_INTERNAL_ERROR);
  try {
    try {
      action();
      return TARE_OK;
    } catch (...) {
      tare::internal::rethrow_within(function);
    }
  } catch (const tare::Error& error) {
    last_error() = error.what();
    return static_cast<tare_status>(static_cast<int>(error.code()) + 1);
  } catch (...) {
    last_error().clear();  // There was no memory even for the message.
    return TARE_OUT_OF_MEMORY;
  }
}

}  // namespace

const char* tare_last_error() { return last_error().c_str(); }

tare_status tare_memory_info(const char* device, uint64_t* free_bytes, uint64_t* total_bytes) {
  return with_status("tare_memory_info", [&] {
    TARE_CHECK(device != nullptr && free_bytes != nullptr && total_bytes != nullptr,
               "an argument is null");
    const tare::DeviceInfo info = tare::device_info(tare::Device::parse(device));
    *free_bytes = info.free_bytes;
    *total_bytes = info.total_bytes;
  });
}

tare_status tare_register_allocator(const tare_allocator* allocator,
                                    tare_registration** registration) {
  return with_status("tare_register_allocator", [&] {
    TARE_CHECK(allocator != nullptr && registration != nullptr, "an argument is null");
    *registration = std::make_unique<tare_registration>(
                        tare_registration{tare::internal::register_c_allocator(*allocator)})
                        .release();
  });
}

void tare_unregister(tare_registration* registration) {
  const std::unique_ptr<tare_registration> owner(registration);
}
