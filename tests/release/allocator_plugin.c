/* An allocator that knows only the release's C header, and fills in all of its fenced table. When
 * it is destroyed, it says on standard error what it was asked for. It serves one thread. */
#include <stdio.h>
#include <tare/c_api.h>

#include "fenced.h"

struct Counts {
  int taken;
  int given_back;
  int trims;
};

static const char* refusal(void* context, const tare_allocator_query* query) {
  return query->gpu == -1 ? NULL : context;
}

static const char* create(void* context, const tare_allocator_query* query, void** state) {
  (void)context, (void)query;
  *state = calloc(1, sizeof(struct Counts));
  return *state != NULL ? NULL : "out of memory";
}

static void* allocate(void* state, const tare_allocation_request* request) {
  void* block = NULL;
  if (request->gpu != -1 || request->stream != NULL || request->purpose > TARE_FOR_OUTPUT ||
      posix_memalign(&block, request->alignment, request->bytes) != 0) {
    return NULL;
  }
  ++((struct Counts*)state)->taken;
  return block;
}

static void deallocate(void* state, void* block, const tare_allocation_request* request) {
  (void)request;
  ++((struct Counts*)state)->given_back;
  free(block);
}

static void trim(void* state) { ++((struct Counts*)state)->trims; }

static void destroy(void* state) {
  const struct Counts* counts = state;
  (void)fprintf(stderr, "%d taken, %d given back, %d trims\n", counts->taken, counts->given_back,
                counts->trims);
  free(state);
}

const tare_allocator* tare_plugin_allocator(uint32_t index) {
  if (index > 0) {
    return NULL;
  }
  return FENCED(tare_allocator, .abi_version = TARE_ABI_VERSION, .name = "counting",
                .kind = TARE_MEMORY_HOST, .priority = 50, .traits = TARE_PER_TENSOR,
                .capacity_bytes = UINT64_C(1) << 30U, .context = "serves only the CPU",
                .allocate = allocate, .deallocate = deallocate, .refusal = refusal,
                .create = create, .destroy = destroy, .trim = trim);
}
