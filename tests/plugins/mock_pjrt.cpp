// A PJRT plug-in that passes each call on to a real one. The environment says what else it does:
//   MOCK_PJRT_REAL     the real plug-in
//   MOCK_PJRT_LOG      a file for a line of JSON about each upload, program and run, and a last one
//                      that counts what has not been destroyed
//   MOCK_PJRT_FAIL     "CALL N CODE": that call fails with the code after it has worked N times
//   MOCK_PJRT_REPLACE  "OLD NEW": changes a word in each program
//   MOCK_PJRT_MAJOR    the version that it claims
//   MOCK_PJRT_BYTES    the memory that it claims for each device
#include <dlfcn.h>
#include <fmt/core.h>
#include <pjrt_c_api.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>

namespace {

std::string setting(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment.
  const char* value = std::getenv(("MOCK_PJRT_" + name).c_str());
  return value != nullptr ? value : "";
}

struct Mock {
  const PJRT_Api* real = nullptr;
  PJRT_Api table{};
  std::mutex mutex;
  std::ofstream log{setting("LOG")};
  std::string failing_call;
  std::atomic<int> successes = 0;
  int failure_code = 0;
  std::atomic<int> buffers = 0;
  std::atomic<int> executables = 0;
  std::atomic<int> events = 0;
  std::atomic<int> errors = 0;

  ~Mock() {
    log << R"({"alive": {"buffers": )" << buffers << R"(, "executables": )" << executables
        << R"(, "events": )" << events << R"(, "errors": )" << errors << "}}\n";
  }

  void note(const std::string& line) {
    const std::scoped_lock lock(mutex);
    log << line << '\n' << std::flush;
  }

  PJRT_Error* planted() { return reinterpret_cast<PJRT_Error*>(this); }

  /// `pass_on` gives the real plug-in's answer.
  template <typename PassOn>
  PJRT_Error* answer(std::string_view call, const PassOn& pass_on) {
    PJRT_Error* error = call == failing_call && successes-- <= 0 ? planted() : pass_on();
    errors += error != nullptr ? 1 : 0;
    return error;
  }
};

Mock mock;

/// Lets a call fail. `on_success` is a statement about its `arguments`.
#define WRAP(call, on_success)                                 \
  mock.table.PJRT_##call = [](PJRT_##call##_Args* arguments) { \
    return mock.answer(#call, [&] {                            \
      PJRT_Error* error = mock.real->PJRT_##call(arguments);   \
      if (error == nullptr) {                                  \
        on_success;                                            \
      }                                                        \
      return error;                                            \
    });                                                        \
  }

void wrap_errors() {
  mock.table.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* arguments) {
    mock.errors -= arguments->error != nullptr ? 1 : 0;
    if (arguments->error != mock.planted()) {
      mock.real->PJRT_Error_Destroy(arguments);
    }
  };
  mock.table.PJRT_Error_Message = [](PJRT_Error_Message_Args* arguments) {
    if (arguments->error != mock.planted()) {
      mock.real->PJRT_Error_Message(arguments);
      return;
    }
    constexpr std::string_view message = "a planted failure";
    arguments->message = message.data();
    arguments->message_size = message.size();
  };
  mock.table.PJRT_Error_GetCode = [](PJRT_Error_GetCode_Args* arguments) {
    arguments->code = static_cast<PJRT_Error_Code>(mock.failure_code);
    return arguments->error != mock.planted() ? mock.real->PJRT_Error_GetCode(arguments) : nullptr;
  };
}

PJRT_Error* compile(PJRT_Client_Compile_Args* arguments) {
  std::string text(arguments->program->code, arguments->program->code_size);
  std::string old_word;
  std::string new_word;
  std::istringstream(setting("REPLACE")) >> old_word >> new_word;
  for (size_t at = text.find(old_word); !old_word.empty() && at != std::string::npos;
       at = text.find(old_word, at + new_word.size())) {
    text.replace(at, old_word.size(), new_word);
  }
  PJRT_Program changed = *arguments->program;
  changed.code = text.data();
  changed.code_size = text.size();
  const PJRT_Program* given = std::exchange(arguments->program, &changed);
  PJRT_Error* error =
      mock.answer("Client_Compile", [&] { return mock.real->PJRT_Client_Compile(arguments); });
  arguments->program = given;
  mock.executables += error == nullptr ? 1 : 0;
  std::ranges::replace(text, '"', '\'');
  std::ranges::replace(text, '\n', ';');
  mock.note(fmt::format(R"({{"compile": "{}"}})", text));
  return error;
}

/// An event is waited for even so, since its work uses the caller's memory.
PJRT_Error* await(PJRT_Event_Await_Args* arguments) {
  PJRT_Error* error = mock.real->PJRT_Event_Await(arguments);
  return mock.answer("Event_Await", [&] { return error; });
}

PJRT_Error* tell_memory(PJRT_Device_MemoryStats_Args* arguments) {
  if (setting("BYTES").empty()) {
    return mock.answer("Device_MemoryStats",
                       [&] { return mock.real->PJRT_Device_MemoryStats(arguments); });
  }
  arguments->bytes_limit = std::stoll(setting("BYTES"));
  arguments->bytes_limit_is_set = true;
  return nullptr;
}

void note_upload(const PJRT_Client_BufferFromHostBuffer_Args& arguments) {
  int64_t count = 1;
  for (size_t axis = 0; axis < arguments.num_dims; ++axis) {
    count *= arguments.dims[axis];
  }
  ++mock.buffers;
  ++mock.events;
  mock.note(fmt::format(R"({{"upload": {}}})", count));
}

void note_run(const PJRT_LoadedExecutable_Execute_Args& arguments) {
  PJRT_LoadedExecutable_GetExecutable_Args get{.struct_size = sizeof get,
                                               .loaded_executable = arguments.executable};
  mock.real->PJRT_LoadedExecutable_GetExecutable(&get);
  PJRT_Executable_NumOutputs_Args count{.struct_size = sizeof count, .executable = get.executable};
  mock.real->PJRT_Executable_NumOutputs(&count);
  PJRT_Executable_Destroy_Args destroy{.struct_size = sizeof destroy, .executable = get.executable};
  mock.real->PJRT_Executable_Destroy(&destroy);
  PJRT_Device_LocalHardwareId_Args chip{.struct_size = sizeof chip,
                                        .device = arguments.execute_device};
  mock.real->PJRT_Device_LocalHardwareId(&chip);
  mock.buffers += static_cast<int>(count.num_outputs);
  ++mock.events;
  mock.note(fmt::format(R"({{"run": {}}})", chip.local_hardware_id));
}

void note_figures(const PJRT_Executable_GetCompiledMemoryStats_Args& figures) {
  mock.note(fmt::format(
      R"({{"figures": {{"parts": {}, "peak": {}}}}})",
      figures.argument_size_in_bytes + figures.output_size_in_bytes + figures.temp_size_in_bytes,
      figures.peak_memory_in_bytes));
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {  // NOLINT(readability-identifier-naming)
  void* library = dlopen(setting("REAL").c_str(), RTLD_NOW);
  if (library == nullptr) {
    return nullptr;
  }
  mock.real = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"))();
  mock.table = *mock.real;
  if (!setting("MAJOR").empty()) {
    mock.table.pjrt_api_version.major_version = std::stoi(setting("MAJOR"));
  }
  int successes = 0;
  std::istringstream(setting("FAIL")) >> mock.failing_call >> successes >> mock.failure_code;
  mock.successes = successes;

  wrap_errors();
  mock.table.PJRT_Client_Compile = compile;
  mock.table.PJRT_Event_Await = await;
  mock.table.PJRT_Device_MemoryStats = tell_memory;
  WRAP(Client_Create, );
  WRAP(Client_AddressableDevices, );
  WRAP(Client_BufferFromHostBuffer, note_upload(*arguments));
  WRAP(LoadedExecutable_GetExecutable, ++mock.executables);
  WRAP(Executable_GetCompiledMemoryStats, note_figures(*arguments));
  WRAP(LoadedExecutable_Execute, note_run(*arguments));
  WRAP(Buffer_ToHostBuffer, ++mock.events);
  WRAP(Buffer_Destroy, --mock.buffers);
  WRAP(Event_Destroy, --mock.events);
  WRAP(Executable_Destroy, --mock.executables);
  WRAP(LoadedExecutable_Destroy, --mock.executables);
  return &mock.table;
}
