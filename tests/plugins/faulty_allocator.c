/* A host allocator with the fault that TARE_TEST_FAULT names. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tare/c_api.h"

static void* aligned(uint64_t bytes, uint64_t alignment) {
  void* block = NULL;
  return posix_memalign(&block, alignment < 64 ? 64 : alignment, bytes) == 0 ? block : NULL;
}

static int has_fault(const void* state, const char* fault) { return strcmp(state, fault) == 0; }

/* It keeps one spare block, and lets other threads in between looking at it and taking it. */
enum { spare_bytes = 4096 };
static void* volatile spare;

static void* allocate_with_a_race(const tare_allocation_request* request) {
  void* block = spare;
  if (block == NULL || request->bytes > spare_bytes) {
    return aligned(request->bytes < spare_bytes ? spare_bytes : request->bytes, spare_bytes);
  }
  sched_yield();
  spare = NULL;
  return block;
}

static void* allocate(void* state, const tare_allocation_request* request) {
  static void* only;
  const int is_impossible = request->bytes >> 50U != 0;
  if (has_fault(state, "aborts_on_zero") && request->bytes == 0) {
    abort();
  }
  if (has_fault(state, "exits_when_full") && is_impossible) {
    _Exit(0);
  }
  if (has_fault(state, "truncates_sizes")) {
    return aligned((uint32_t)request->bytes + 1, request->alignment);
  }
  if (has_fault(state, "misaligns")) {
    char* block = aligned(request->bytes + 16, 64);
    return block != NULL ? block + 16 : NULL;
  }
  if (has_fault(state, "repeats_a_block") && request->bytes <= 128) {
    return only = only != NULL ? only : aligned(128, 4096);
  }
  return has_fault(state, "races") ? allocate_with_a_race(request)
                                   : aligned(request->bytes, request->alignment);
}

static void deallocate(void* state, void* block, const tare_allocation_request* request) {
  if (has_fault(state, "races") && spare == NULL) {
    spare = block;
  } else if (!has_fault(state, "repeats_a_block") || request->bytes > 128) {
    free((char*)block - (has_fault(state, "misaligns") ? 16 : 0));
  }
}

const tare_allocator* tare_plugin_allocator(uint32_t index) {
  static tare_allocator entry = {.abi_version = TARE_ABI_VERSION,
                                 .struct_size = sizeof(tare_allocator),
                                 .name = "suspect",
                                 .kind = TARE_MEMORY_HOST,
                                 .priority = 50,
                                 .allocate = allocate,
                                 .deallocate = deallocate};
  entry.context = getenv("TARE_TEST_FAULT"); /* NOLINT(concurrency-mt-unsafe) */
  return index == 0 ? &entry : NULL;
}
