/* The C interface: allocators, which are also the ABI of plug-ins, and the memory of devices.
 * It is C99. No exception crosses it. */
#ifndef TARE_C_API_H
#define TARE_C_API_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a struct below changes otherwise than by growing at its end. */
#define TARE_ABI_VERSION 1

typedef enum tare_status {
  TARE_OK = 0,
  TARE_INVALID_ARGUMENT = 1,
  TARE_INVALID_MODEL = 2,
  TARE_UNSUPPORTED = 3,
  TARE_OUT_OF_MEMORY = 4,
  TARE_DEVICE_ERROR = 5,
  TARE_INTERNAL_ERROR = 6
} tare_status;

/* The message of this thread's last failed call, valid until its next. */
const char* tare_last_error(void);

/* `device` is "cpu", "cuda" or "cuda:N". The thread's current CUDA device is left as it was. */
tare_status tare_memory_info(const char* device, uint64_t* free_bytes, uint64_t* total_bytes);

enum { TARE_MEMORY_HOST = 0, TARE_MEMORY_DEVICE = 1 };
enum { TARE_FOR_WEIGHTS = 0, TARE_FOR_ARENA = 1, TARE_FOR_TRANSFER = 2, TARE_FOR_OUTPUT = 3 };
/* As in tare::AllocatorTraits. */
enum { TARE_PAGE_LOCKED = 1, TARE_STREAM_ORDERED = 2, TARE_PER_TENSOR = 4 };

typedef struct tare_allocator_query {
  /* The index of the GPU that the memory is on or works for, or -1 for the CPU. */
  int32_t gpu;
  int32_t cuda_enabled;
  int32_t numa_node;
} tare_allocator_query;

typedef struct tare_allocation_request {
  uint64_t bytes;
  uint64_t alignment;
  /* The cudaStream_t whose work will use the memory, or null. */
  void* stream;
  /* The index of the GPU that the memory is on, or -1 for host memory. */
  int32_t gpu;
  /* One of TARE_FOR_*. */
  int32_t purpose;
} tare_allocation_request;

/* An entry for the registry. Its functions are called from many threads at once. */
typedef struct tare_allocator {
  /* TARE_ABI_VERSION and sizeof(tare_allocator). */
  uint32_t abi_version;
  uint32_t struct_size;

  const char* name;
  /* One of TARE_MEMORY_*. */
  int32_t kind;
  /* The C++ default is 50: above `system` and `growth`, and below `pinned`. */
  int32_t priority;
  /* TARE_PAGE_LOCKED and the like, or 0. */
  uint32_t traits;
  /* The most that it can hand out at once, or 0 if it does not know. */
  uint64_t capacity_bytes;
  /* Passed to `refusal` and `create`. Without `create`, it is also the state. */
  void* context;

  /* Returns null if there is no room. */
  void* (*allocate)(void* state, const tare_allocation_request* request);
  void (*deallocate)(void* state, void* pointer, const tare_allocation_request* request);

  /* The rest may be null. */

  /* Says why the entry cannot serve, or returns null if it can. */
  const char* (*refusal)(void* context, const tare_allocator_query* query);
  /* Makes the state for one device. Returns null on success, and else a message. */
  const char* (*create)(void* context, const tare_allocator_query* query, void** state);
  /* Called after the state's last block has been freed. */
  void (*destroy)(void* state);
  /* Hands cached memory back. */
  void (*trim)(void* state);
} tare_allocator;

typedef struct tare_registration tare_registration;

/* Copies `allocator` into the registry, until `*registration` is passed to tare_unregister. */
tare_status tare_register_allocator(const tare_allocator* allocator,
                                    tare_registration** registration);
/* Blocks that are still in use go back to their allocator later. Null is ignored. */
void tare_unregister(tare_registration* registration);

/* A plug-in is a shared library that defines this function, and need not link to tare. It gives
 * its allocators for the indices 0, 1 and so on, and then null. */
const tare_allocator* tare_plugin_allocator(uint32_t index);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
