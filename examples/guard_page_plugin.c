/* A plug-in that ends every tensor at a page that cannot be touched, so that a kernel which runs
 * past one crashes on the spot.
 *
 *   build/bin/tare run models/shapes models/shapes/picture.png --plugin
 * build/lib/guard_page_plugin.so
 */
#include <stddef.h>
#include <sys/mman.h>
#include <tare/c_api.h>
#include <unistd.h>

static uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

static uint64_t page_bytes(void) { return (uint64_t)sysconf(_SC_PAGESIZE); }

/* The bytes of a block's pages that lie before it. */
static uint64_t lead_bytes(const tare_allocation_request* request) {
  return round_up(request->bytes, page_bytes()) - round_up(request->bytes, request->alignment);
}

static void* allocate(void* state, const tare_allocation_request* request) {
  (void)state;
  const uint64_t usable = round_up(request->bytes, page_bytes());
  char* pages = mmap(NULL, usable + page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    return NULL;
  }
  if (request->alignment > page_bytes() || mprotect(pages, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(pages, usable + page_bytes());
    return NULL;
  }
  return pages + lead_bytes(request);
}

static void deallocate(void* state, void* pointer, const tare_allocation_request* request) {
  (void)state;
  munmap((char*)pointer - lead_bytes(request),
         round_up(request->bytes, page_bytes()) + page_bytes());
}

static const tare_allocator guard_page = {
    .abi_version = TARE_ABI_VERSION,
    .struct_size = sizeof(tare_allocator),
    .name = "guard_page",
    .kind = TARE_MEMORY_HOST,
    .priority = 50,
    .traits = TARE_PER_TENSOR,
    .allocate = allocate,
    .deallocate = deallocate,
};

const tare_allocator* tare_plugin_allocator(uint32_t index) {
  return index == 0 ? &guard_page : NULL;
}
