/* A plug-in built for a version of the ABI that does not exist. */
#include <stddef.h>
#include <tare/c_api.h>

const tare_allocator* tare_plugin_allocator(uint32_t index) {
  static const tare_allocator future = {.abi_version = TARE_ABI_VERSION + 1};
  return index == 0 ? &future : NULL;
}
