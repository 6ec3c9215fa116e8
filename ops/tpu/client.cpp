#include "ops/tpu/client.h"

#include <pjrt_c_api.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "core/base/fork.h"
#include "core/base/shared_library.h"
#include "core/device/host_memory.h"
#include "ops/tpu/find_plugin.h"

/// Declares the zeroed arguments of a call, with their size and the fields that follow.
#define TARE_PJRT_ARGUMENTS(call, name, ...) \
  PJRT_##call##_Args name { .struct_size = PJRT_##call##_Args_STRUCT_SIZE, __VA_ARGS__ }

namespace tare::internal::tpu {
namespace {

/// A CompileOptionsProto: one replica, one partition, and tied to no device. With none at all, XLA
/// ends the process.
constexpr std::string_view compile_options = "\x1a\x04\x20\x01\x28\x01\x20\x01";

PJRT_Buffer_Type buffer_type(DataType type) {
  switch (type) {
    case DataType::boolean:
      return PJRT_Buffer_Type_PRED;
    case DataType::int8:
      return PJRT_Buffer_Type_S8;
    case DataType::int16:
      return PJRT_Buffer_Type_S16;
    case DataType::int32:
      return PJRT_Buffer_Type_S32;
    case DataType::int64:
      return PJRT_Buffer_Type_S64;
    case DataType::uint8:
      return PJRT_Buffer_Type_U8;
    case DataType::uint16:
      return PJRT_Buffer_Type_U16;
    case DataType::uint32:
      return PJRT_Buffer_Type_U32;
    case DataType::uint64:
      return PJRT_Buffer_Type_U64;
    case DataType::float16:
      return PJRT_Buffer_Type_F16;
    case DataType::bfloat16:
      return PJRT_Buffer_Type_BF16;
    case DataType::float32:
      return PJRT_Buffer_Type_F32;
    default:
      fail(ErrorCode::internal, "a TPU takes no {}", name_of(type));
  }
}

Mutex opening;

}  // namespace

const Client& Client::of_the_process() {
  static const Client* client = nullptr;
  const std::scoped_lock lock(opening);
  if (client == nullptr) {
    const std::filesystem::path plugin = find_plugin();
    try {
      client = std::make_unique<Client>(Client(plugin)).release();
    } catch (...) {
      rethrow_within(
          fmt::format("cannot use {} as a PJRT plug-in (set TPU_LIBRARY_PATH to choose another)",
                      plugin.string()));
    }
  }
  return *client;
}

Client::Client(const std::filesystem::path& plugin)
    : api_(load_function<const PJRT_Api*()>(plugin, "GetPjrtApi", ErrorCode::device)()) {
  check_version();
  const std::string start =
      fmt::format("start it, with version {}.{} of the interface where tare has {}.{}",
                  api_->pjrt_api_version.major_version, api_->pjrt_api_version.minor_version,
                  PJRT_API_MAJOR, PJRT_API_MINOR);
  TARE_PJRT_ARGUMENTS(Plugin_Initialize, initialize);
  check(api_->PJRT_Plugin_Initialize(&initialize), start);
  TARE_PJRT_ARGUMENTS(Client_Create, create);
  check(api_->PJRT_Client_Create(&create), start);
  client_ = {create.client, [api = api_](PJRT_Client* client) {
               TARE_PJRT_ARGUMENTS(Client_Destroy, destroy, .client = client);
               TARE_PJRT_ARGUMENTS(Error_Destroy, failure,
                                   .error = api->PJRT_Client_Destroy(&destroy));
               api->PJRT_Error_Destroy(&failure);
             }};

  TARE_PJRT_ARGUMENTS(Client_PlatformName, name, .client = client_.get());
  check(api_->PJRT_Client_PlatformName(&name), "name its platform");
  platform_.assign(name.platform_name, name.platform_name_size);
  TARE_PJRT_ARGUMENTS(Client_AddressableDevices, list, .client = client_.get());
  check(api_->PJRT_Client_AddressableDevices(&list), "list its devices");
  devices_.assign(list.addressable_devices,
                  list.addressable_devices + list.num_addressable_devices);
  TARE_CHECK_AS(device, !devices_.empty(), "it has no device");
}

void Client::check_version() const {
  TARE_CHECK_AS(device, api_ != nullptr, "its GetPjrtApi gives nothing");
  // The table only grows, and this is the latest entry that tare calls.
  constexpr size_t least_size =
      offsetof(PJRT_Api, PJRT_Executable_GetCompiledMemoryStats) + sizeof(void*);
  const PJRT_Api_Version& version = api_->pjrt_api_version;
  TARE_CHECK_AS(device, version.major_version == PJRT_API_MAJOR && api_->struct_size >= least_size,
                "it has version {}.{} of the interface, and tare was built for {}.{}",
                version.major_version, version.minor_version, PJRT_API_MAJOR, PJRT_API_MINOR);
}

void Client::discard(PJRT_Error* error) const noexcept {
  if (error != nullptr) {
    TARE_PJRT_ARGUMENTS(Error_Destroy, destroy, .error = error);
    api_->PJRT_Error_Destroy(&destroy);
  }
}

void Client::check(PJRT_Error* error, std::string_view action) const {
  if (error == nullptr) {
    return;
  }
  const std::shared_ptr<PJRT_Error> owner(error, [this](PJRT_Error* own) { discard(own); });
  TARE_PJRT_ARGUMENTS(Error_GetCode, code, .error = error);
  discard(api_->PJRT_Error_GetCode(&code));
  TARE_PJRT_ARGUMENTS(Error_Message, text, .error = error);
  api_->PJRT_Error_Message(&text);
  const std::string message = fmt::format("the PJRT plug-in cannot {}: {}", action,
                                          std::string_view(text.message, text.message_size));
  if (code.code == PJRT_Error_Code_RESOURCE_EXHAUSTED) {
    throw OutOfMemory(message, 0, 0, 0);
  }
  throw Error(ErrorCode::device, message);
}

void Client::await(PJRT_Event* event, std::string_view action) const {
  if (event == nullptr) {
    return;
  }
  TARE_PJRT_ARGUMENTS(Event_Await, wait, .event = event);
  PJRT_Error* const error = api_->PJRT_Event_Await(&wait);
  TARE_PJRT_ARGUMENTS(Event_Destroy, destroy, .event = event);
  discard(api_->PJRT_Event_Destroy(&destroy));
  check(error, action);
}

DeviceInfo Client::describe(int device) const {
  TARE_PJRT_ARGUMENTS(Device_GetDescription, get, .device = devices_[device]);
  check(api_->PJRT_Device_GetDescription(&get), "describe a device");
  TARE_PJRT_ARGUMENTS(DeviceDescription_Kind, kind, .device_description = get.device_description);
  check(api_->PJRT_DeviceDescription_Kind(&kind), "describe a device");
  DeviceInfo info{.device = {DeviceKind::tpu, device},
                  .description{kind.device_kind, kind.device_kind_size},
                  .simulated = platform_ != "tpu"};
  if (info.simulated) {
    info.description = fmt::format("PJRT's platform '{}', which is no TPU", platform_);
  }

  TARE_PJRT_ARGUMENTS(Device_MemoryStats, memory, .device = devices_[device]);
  PJRT_Error* const error = api_->PJRT_Device_MemoryStats(&memory);
  const bool is_told = error == nullptr && memory.bytes_limit_is_set;
  discard(error);
  if (is_told) {
    info.total_bytes = memory.bytes_limit;
    info.free_bytes = std::max<int64_t>(memory.bytes_limit - memory.bytes_in_use, 0);
  } else {
    const DeviceInfo host = describe_cpu();
    info.total_bytes = host.total_bytes;
    info.free_bytes = host.free_bytes;
  }
  return info;
}

DeviceBuffer Client::own(PJRT_Buffer* buffer) const {
  return {buffer, [this](PJRT_Buffer* owned) {
            if (owned != nullptr) {
              TARE_PJRT_ARGUMENTS(Buffer_Destroy, destroy, .buffer = owned);
              discard(api_->PJRT_Buffer_Destroy(&destroy));
            }
          }};
}

DeviceBuffer Client::upload(const Tensor& tensor, const Shape& shape, int device) const {
  TARE_PJRT_ARGUMENTS(Client_BufferFromHostBuffer, copy, .client = client_.get(),
                      .data = tensor.data(), .type = buffer_type(tensor.type()),
                      .dims = shape.begin(), .num_dims = static_cast<size_t>(shape.rank()),
                      .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
                      .device = devices_[device]);
  check(api_->PJRT_Client_BufferFromHostBuffer(&copy), "copy a tensor to the device");
  DeviceBuffer buffer = own(copy.buffer);
  await(copy.done_with_host_buffer, "copy a tensor to the device");
  return buffer;
}

void Client::download(PJRT_Buffer* buffer, Tensor& tensor) const {
  TARE_PJRT_ARGUMENTS(Buffer_ToHostBuffer, copy, .src = buffer, .dst = tensor.data(),
                      .dst_size = tensor.byte_count());
  check(api_->PJRT_Buffer_ToHostBuffer(&copy), "copy a result to the host");
  await(copy.event, "copy a result to the host");
}

CompiledProgram Client::compile(std::string_view text) const {
  constexpr std::string_view format = "mlir";
  const PJRT_Program source{.struct_size = PJRT_Program_STRUCT_SIZE,
                            .code = const_cast<char*>(text.data()),
                            .code_size = text.size(),
                            .format = format.data(),
                            .format_size = format.size()};
  TARE_PJRT_ARGUMENTS(Client_Compile, call, .client = client_.get(), .program = &source,
                      .compile_options = compile_options.data(),
                      .compile_options_size = compile_options.size());
  check(api_->PJRT_Client_Compile(&call), "compile the program that ends here");
  CompiledProgram program{{call.executable, [this](PJRT_LoadedExecutable* executable) {
                             TARE_PJRT_ARGUMENTS(LoadedExecutable_Destroy, destroy,
                                                 .executable = executable);
                             discard(api_->PJRT_LoadedExecutable_Destroy(&destroy));
                           }}};
  measure(program);
  return program;
}

void Client::measure(CompiledProgram& program) const {
  constexpr std::string_view action = "describe the program that ends here";
  TARE_PJRT_ARGUMENTS(LoadedExecutable_GetExecutable, get,
                      .loaded_executable = program.executable.get());
  check(api_->PJRT_LoadedExecutable_GetExecutable(&get), action);
  const std::shared_ptr<PJRT_Executable> owner(get.executable, [this](PJRT_Executable* own) {
    TARE_PJRT_ARGUMENTS(Executable_Destroy, destroy, .executable = own);
    discard(api_->PJRT_Executable_Destroy(&destroy));
  });
  TARE_PJRT_ARGUMENTS(Executable_NumOutputs, count, .executable = get.executable);
  check(api_->PJRT_Executable_NumOutputs(&count), action);
  program.result_count = count.num_outputs;

  // This call ignores `struct_size`, so a newer plug-in may write more fields.
  struct {
    TARE_PJRT_ARGUMENTS(Executable_GetCompiledMemoryStats, figures);
    std::array<int64_t, 64> room_for_more{};
  } padded;
  auto& figures = padded.figures;
  figures.executable = get.executable;
  check(api_->PJRT_Executable_GetCompiledMemoryStats(&figures), action);
  // The peak can be less than the sum of the parts.
  program.bytes = std::max(figures.peak_memory_in_bytes,
                           figures.argument_size_in_bytes + figures.output_size_in_bytes -
                               figures.alias_size_in_bytes + figures.temp_size_in_bytes +
                               figures.generated_code_size_in_bytes);
}

std::vector<DeviceBuffer> Client::run(const CompiledProgram& program,
                                      std::span<PJRT_Buffer* const> arguments, int device) const {
  constexpr std::string_view action = "run the program that ends here";
  std::vector<DeviceBuffer> results;
  results.reserve(program.result_count);
  std::vector<PJRT_Buffer*> made(program.result_count);
  PJRT_Buffer* const* const argument_list = arguments.data();
  PJRT_Buffer** const result_list = made.data();
  PJRT_ExecuteOptions options{.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
  PJRT_Event* done = nullptr;
  TARE_PJRT_ARGUMENTS(LoadedExecutable_Execute, call, .executable = program.executable.get(),
                      .options = &options, .argument_lists = &argument_list, .num_devices = 1,
                      .num_args = arguments.size(), .output_lists = &result_list,
                      .device_complete_events = &done, .execute_device = devices_[device]);
  check(api_->PJRT_LoadedExecutable_Execute(&call), action);
  for (PJRT_Buffer* buffer : made) {
    results.push_back(own(buffer));
  }
  await(done, action);
  return results;
}

}  // namespace tare::internal::tpu
