/* The C interface: devices, tensors, sessions, plans, and allocators, which are also the ABI of
 * plug-ins. It is C99. No exception crosses it, and any thread may call it.
 *
 * A struct with a `struct_size` may grow. Set that to its sizeof and all else to 0, which is every
 * option's default; a null pointer to options gives them all. A call that fails leaves its results
 * as they were. A function that destroys ignores null. */
#ifndef TARE_C_API_H
#define TARE_C_API_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stddef.h>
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
  TARE_INTERNAL_ERROR = 6,
  TARE_CANCELLED = 7
} tare_status;

/* The message of this thread's last failed call, valid until its next. */
const char* tare_last_error(void);

/* That of the library that is loaded, as in "0.1.0". */
const char* tare_version(void);

/* Devices. Each is named "cpu", "cuda" or "cuda:N". */

/* The thread's current CUDA device is left as it was. */
tare_status tare_memory_info(const char* device, uint64_t* free_bytes, uint64_t* total_bytes);

/* It is 0, and no error, where there is no driver or no back end. */
tare_status tare_gpu_count(int32_t* count);

typedef struct tare_device_info {
  uint32_t struct_size;
  int32_t simulated;
  uint64_t total_bytes;
  uint64_t free_bytes;
  /* The limit in force, or 0 before the device's first use. */
  uint64_t limit_bytes;
  /* What tare holds, in use or cached. */
  uint64_t held_bytes;
  /* The maker's name for it. */
  char description[256];
} tare_device_info;

tare_status tare_describe_device(const char* device, tare_device_info* info);

enum { TARE_GROWTH_DEFAULT = 0, TARE_GROWTH_ON = 1, TARE_GROWTH_OFF = 2 };

/* As in tare::DeviceOptions. */
typedef struct tare_device_options {
  uint32_t struct_size;
  /* One of TARE_GROWTH_*. */
  int32_t growth;
  uint64_t memory_limit;
  uint64_t pinned_limit;
  const char* allocator;
} tare_device_options;

/* For the whole process. Asking for other values after the device's first use is an error. */
tare_status tare_configure_device(const char* device, const tare_device_options* options);

/* Hands back the memory that is cached on every device. */
tare_status tare_trim(void);

/* Tensors. They are dense and row-major. */

/* The numbers are ONNX's. */
enum {
  TARE_FLOAT32 = 1,
  TARE_UINT8 = 2,
  TARE_INT8 = 3,
  TARE_UINT16 = 4,
  TARE_INT16 = 5,
  TARE_INT32 = 6,
  TARE_INT64 = 7,
  TARE_BOOL = 9,
  TARE_FLOAT16 = 10,
  TARE_FLOAT64 = 11,
  TARE_UINT32 = 12,
  TARE_UINT64 = 13,
  TARE_BFLOAT16 = 16,
  /* Each element of these has a byte to itself, and lies in its low bits. */
  TARE_FLOAT8_E4M3FN = 17,
  TARE_FLOAT8_E4M3FNUZ = 18,
  TARE_FLOAT8_E5M2 = 19,
  TARE_FLOAT8_E5M2FNUZ = 20,
  TARE_UINT4 = 21,
  TARE_INT4 = 22,
  TARE_FLOAT4_E2M1FN = 23,
  TARE_FLOAT8_E8M0FNU = 24,
  TARE_UINT2 = 25,
  TARE_INT2 = 26
};

typedef struct tare_tensor tare_tensor;

/* Takes uninitialised host memory from the allocator registry. */
tare_status tare_tensor_create(int32_t type, const int64_t* sizes, size_t rank,
                               tare_tensor** tensor);
/* Uses the `bytes` at `data` on `device` where they lie. The caller keeps them alive. */
tare_status tare_tensor_wrap(int32_t type, const int64_t* sizes, size_t rank, void* data,
                             uint64_t bytes, const char* device, tare_tensor** tensor);
void tare_tensor_destroy(tare_tensor* tensor);

/* Its pointers are valid for as long as the tensor is. */
typedef struct tare_tensor_info {
  uint32_t struct_size;
  int32_t type;
  int32_t rank;
  /* The index of the GPU that the data is on, or -1 for host memory. */
  int32_t gpu;
  const int64_t* sizes;
  void* data;
  uint64_t bytes;
} tare_tensor_info;

tare_status tare_tensor_describe(const tare_tensor* tensor, tare_tensor_info* info);

/* Sessions. */

/* These two are passed in arrays, so they never grow. */
typedef struct tare_named_tensor {
  const char* name;
  const tare_tensor* tensor;
} tare_named_tensor;

typedef struct tare_named_shape {
  const char* name;
  const int64_t* sizes;
  size_t rank;
} tare_named_shape;

/* As in tare::SessionOptions. */
typedef struct tare_session_options {
  uint32_t struct_size;
  int32_t threads;
  const char* device;
  uint64_t memory_limit;
  const char* allocator;
  const tare_named_shape* expected_shapes;
  size_t expected_shape_count;
  int32_t no_optimize;
  int32_t allow_tf32;
  /* For each run. */
  uint64_t timeout_ms;
  int32_t no_graphs;
  /* TARE_FLOAT16 or TARE_BFLOAT16; 0 for TARE_FLOAT32. */
  int32_t precision;
  const char* const* keep_float32;
  size_t keep_float32_count;
  int32_t fit;
  int32_t map_weights;
  const char* weights_cache;
  /* Null for none, since 0 is a seed like any other. */
  const uint64_t* seed;
  /* The outputs to give, in this order; none for all. */
  const char* const* outputs;
  size_t output_count;
} tare_session_options;

typedef struct tare_session tare_session;

/* `model` is a file, or a folder that holds one model. */
tare_status tare_session_create(const char* model, const tare_session_options* options,
                                tare_session** session);
/* `model` is the bytes of an ONNX file with no external data. They are needed only in this call. */
tare_status tare_session_create_from_bytes(const void* model, size_t bytes,
                                           const tare_session_options* options,
                                           tare_session** session);
/* No run may be under way. Outputs stay valid. */
void tare_session_destroy(tare_session* session);

typedef struct tare_session_info {
  uint32_t struct_size;
  uint32_t input_count;
  uint32_t output_count;
  /* The nodes that run on the CPU because the session's GPU has no kernel for them. */
  uint32_t cpu_fallback_count;
  /* Of its budget. The limit is 0 if it has none. */
  uint64_t used_bytes;
  uint64_t peak_bytes;
  uint64_t limit_bytes;
} tare_session_info;

tare_status tare_session_describe(const tare_session* session, tare_session_info* info);

/* An input or output, as the model declares it. Its pointers are valid as long as the session. */
typedef struct tare_port {
  uint32_t struct_size;
  int32_t type;
  /* -1 if the model does not give it. */
  int32_t rank;
  /* Not 0 for an input that may be left out. */
  int32_t has_default;
  /* Each is -1 if any size will do. */
  const int64_t* sizes;
  const char* name;
} tare_port;

tare_status tare_session_input(const tare_session* session, size_t index, tare_port* port);
tare_status tare_session_output(const tare_session* session, size_t index, tare_port* port);

/* It is passed in arrays, so it never grows. */
typedef struct tare_property {
  const char* key;
  const char* value;
} tare_property;

/* As in tare::ModelMetadata. No text is null, and all are valid as long as the session. */
typedef struct tare_metadata {
  uint32_t struct_size;
  int32_t has_version;
  int64_t version;
  const char* producer_name;
  const char* producer_version;
  const char* domain;
  const char* description;
  const char* graph_name;
  const char* graph_description;
  /* In the order of their keys. */
  const tare_property* properties;
  size_t property_count;
} tare_metadata;

tare_status tare_session_metadata(const tare_session* session, tare_metadata* metadata);

/* As in tare::RunOptions. */
typedef struct tare_run_options {
  uint32_t struct_size;
  int32_t outputs_on_device;
  /* Null gives the run a stream of its own. The default stream is passed as cudaStreamLegacy. */
  void* stream;
  const tare_named_tensor* output_buffers;
  size_t output_buffer_count;
  /* Called with `stop_context` before each step. Anything but 0 ends the run with TARE_CANCELLED.
   */
  int32_t (*should_stop)(void* context);
  void* stop_context;
} tare_run_options;

/* Gives all of the session's outputs in order, so `output_count` must be their number. The caller
 * destroys each. Any number of threads may run one session at once. */
tare_status tare_session_run(const tare_session* session, const tare_named_tensor* inputs,
                             size_t input_count, const tare_run_options* options,
                             tare_tensor** outputs, size_t output_count);

/* Plans. */

/* As in tare::MemoryPlan. */
typedef struct tare_plan {
  uint32_t struct_size;
  int32_t exact;
  uint64_t weights_bytes;
  uint64_t inputs_bytes;
  uint64_t arena_bytes;
  uint64_t lower_bound_bytes;
  uint64_t loading_bytes;
  uint64_t total_bytes;
  uint64_t least_bytes;
  uint64_t streamed_bytes;
  uint64_t least_fit_bytes;
} tare_plan;

/* What a run with inputs of these shapes will take, and the largest batch that fits. */
tare_status tare_session_plan(const tare_session* session, const tare_named_shape* shapes,
                              size_t shape_count, tare_plan* plan);
tare_status tare_session_max_batch(const tare_session* session, const tare_named_shape* shapes,
                                   size_t shape_count, int64_t* batch);

/* The same at the options' expected shapes, without loading the model. */
tare_status tare_plan_memory(const char* model, const tare_session_options* options,
                             tare_plan* plan);
tare_status tare_max_batch(const char* model, const tare_session_options* options, int64_t* batch);

/* Allocators. */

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

/* Registers what a plug-in holds, until `*registration` is passed to tare_unregister. */
tare_status tare_load_plugin(const char* library, tare_registration** registration);

typedef struct tare_allocator_verdict {
  uint32_t struct_size;
  /* One of TARE_MEMORY_*. */
  int32_t kind;
  int32_t priority;
  int32_t selected;
  const char* name;
  /* Why it won or lost. */
  const char* reason;
} tare_allocator_verdict;

/* Calls `visit` for each allocator that a session on `device` would choose among. A verdict is
 * valid during that call. */
tare_status tare_explain_allocators(const char* device,
                                    void (*visit)(void* context,
                                                  const tare_allocator_verdict* verdict),
                                    void* context);

/* A plug-in is a shared library that defines this function, and need not link to tare. It gives
 * its allocators for the indices 0, 1 and so on, and then null. */
const tare_allocator* tare_plugin_allocator(uint32_t index);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
