// PJRT's C interface, with owners for its objects and exceptions for its errors.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tare/devices.h"
#include "tare/tensor.h"

// NOLINTBEGIN(readability-identifier-naming)
struct PJRT_Api;
struct PJRT_Buffer;
struct PJRT_Client;
struct PJRT_Device;
struct PJRT_Error;
struct PJRT_Event;
struct PJRT_LoadedExecutable;
// NOLINTEND(readability-identifier-naming)

namespace tare::internal::tpu {

using DeviceBuffer = std::shared_ptr<PJRT_Buffer>;

/// It runs on any of the client's devices.
struct CompiledProgram {
  std::shared_ptr<PJRT_LoadedExecutable> executable;
  size_t result_count = 0;
  /// Of the device, while it runs: its arguments, results, temporaries and code.
  uint64_t bytes = 0;
};

/// Any number of threads may call it. It must outlive all that it makes.
class Client {
 public:
  /// A chip serves one process and one client, so this opens the plug-in once and never closes it.
  static const Client& of_the_process();

  int device_count() const { return static_cast<int>(devices_.size()); }
  DeviceInfo describe(int device) const;

  /// Under `shape`, which has as many elements. It has read the tensor when it returns.
  DeviceBuffer upload(const Tensor& tensor, const Shape& shape, int device) const;
  /// The buffer has one axis, so that the device's choice of a layout cannot matter.
  void download(PJRT_Buffer* buffer, Tensor& tensor) const;

  CompiledProgram compile(std::string_view text) const;
  /// The plug-in checks only the sizes of the arguments. It has finished when this returns.
  std::vector<DeviceBuffer> run(const CompiledProgram& program,
                                std::span<PJRT_Buffer* const> arguments, int device) const;

 private:
  explicit Client(const std::filesystem::path& plugin);

  void check_version() const;
  /// These two take over their argument, which may be null. `action` follows "cannot".
  void check(PJRT_Error* error, std::string_view action) const;
  void await(PJRT_Event* event, std::string_view action) const;
  void discard(PJRT_Error* error) const noexcept;
  DeviceBuffer own(PJRT_Buffer* buffer) const;
  void measure(CompiledProgram& program) const;

  const PJRT_Api* api_;
  std::shared_ptr<PJRT_Client> client_;
  std::string platform_;
  std::vector<PJRT_Device*> devices_;
};

}  // namespace tare::internal::tpu
