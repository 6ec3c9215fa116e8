// Loads a plug-in, and registers its allocators, operators and kernels.
#include <array>
#include <vector>

#include "core/api/c_allocators.h"
#include "core/api/c_operators.h"
#include "core/base/shared_library.h"

namespace tare {
namespace internal {
namespace {

/// False if the library does not define the function.
template <typename Table>
bool register_all(void* library, const char* function, Registration (*register_one)(const Table*),
                  std::vector<Registration>& entries) {
  constexpr uint32_t most_entries = 1024;
  auto* const table_at = reinterpret_cast<const Table* (*)(uint32_t)>(dlsym(library, function));
  if (table_at == nullptr) {
    return false;
  }
  for (uint32_t index = 0; const Table* table = table_at(index); ++index) {
    TARE_CHECK(index < most_entries, "the list of {} does not end", function);
    entries.push_back(register_one(table));
  }
  return true;
}

Registration register_plugin(void* library) {
  const auto entries = std::make_shared<std::vector<Registration>>();
  const std::array defined{
      register_all(library, "tare_plugin_allocator", register_c_allocator, *entries),
      register_all(library, "tare_plugin_operator", register_c_operator, *entries),
      register_all(library, "tare_plugin_kernel", register_c_kernel, *entries)};
  TARE_CHECK(
      defined != decltype(defined){},
      "it does not define tare_plugin_allocator, tare_plugin_operator or tare_plugin_kernel");
  return Registration(entries);
}

}  // namespace
}  // namespace internal

Registration load_plugin(const std::filesystem::path& library) {
  try {
    return internal::register_plugin(internal::open_library(library, ErrorCode::invalid_argument));
  } catch (...) {
    internal::rethrow_within("plug-in " + library.string());
  }
}

}  // namespace tare
