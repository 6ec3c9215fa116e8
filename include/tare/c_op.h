/* Operators and kernels in a plug-in. It is C99, and mirrors tare/op.h, which says more.
 *
 * A function that can fail returns null on success, and else a message, which must last until the
 * thread's next call.
 * Types are the numbers of ONNX's TensorProto.DataType, with 0 for what a node leaves out. */
#ifndef TARE_C_OP_H
#define TARE_C_OP_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stdint.h>

#include "tare/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TARE_OP_MAX_RANK = 12 };
enum { TARE_ON_CPU = 0, TARE_ON_CUDA = 1 };
/* As in tare::KernelEntry. */
enum { TARE_KERNEL_CAPTURABLE = 1 };

/* A row-major tensor that the callee does not own. */
typedef struct tare_operand {
  void* data;
  int32_t type;
  int32_t rank;
  int64_t shape[TARE_OP_MAX_RANK];
} tare_operand;

/* A single value is a list of one. At most one of the three lists is not null. */
typedef struct tare_attribute {
  const char* name;
  uint64_t count;
  const int64_t* integers;
  const float* floats;
  const char* const* strings;
} tare_attribute;

/* It lasts only for the call that it is passed to. */
typedef struct tare_node {
  const char* name;
  int64_t opset;
  uint64_t attribute_count;
  const tare_attribute* attributes;
} tare_node;

typedef struct tare_kernel_call {
  uint64_t input_count;
  const tare_operand* inputs;
  uint64_t output_count;
  const tare_operand* outputs;
  void* scratch;
  /* On CUDA, the cudaStream_t to queue the work on. */
  void* stream;
} tare_kernel_call;

typedef struct tare_operator {
  /* TARE_ABI_VERSION and sizeof(tare_operator). */
  uint32_t abi_version;
  uint32_t struct_size;

  /* With its domain in front: "com.example.Gate". */
  const char* op;
  int64_t since;
  uint32_t required_inputs;
  uint32_t optional_inputs;
  uint32_t outputs;
  /* Bit N is set if `output_shapes` reads the elements of input N. */
  uint32_t shape_inputs;
  void* context;

  /* Outputs start out with the first input's type and shape, so either may be null. */
  const char* (*output_types)(void* context, const tare_node* node, uint64_t input_count,
                              const int32_t* inputs, int32_t* outputs);
  const char* (*output_shapes)(void* context, const tare_node* node, uint64_t input_count,
                               const tare_operand* inputs, tare_operand* outputs);
} tare_operator;

typedef struct tare_kernel {
  /* TARE_ABI_VERSION and sizeof(tare_kernel). */
  uint32_t abi_version;
  uint32_t struct_size;

  const char* op;
  const char* name;
  /* One of TARE_ON_*. */
  int32_t device;
  /* tare's own kernels have 0 to 40. */
  int32_t priority;
  /* Passed to `refusal` and `create`. Without `create`, it is also the state. */
  void* context;

  /* Called from many threads at once. */
  const char* (*run)(void* state, const tare_kernel_call* call);

  /* The rest may be null. */

  /* Says why the kernel cannot take a node, or returns null if it can. */
  const char* (*refusal)(void* context, const tare_node* node, uint64_t input_count,
                         const int32_t* input_types);
  /* Makes the state for one node. */
  const char* (*create)(void* context, const tare_node* node, void** state);
  void (*destroy)(void* state);
  /* Goes by shapes alone. */
  uint64_t (*scratch_bytes)(void* state, uint64_t input_count, const tare_operand* inputs);

  /* Any of TARE_KERNEL_*. */
  uint64_t flags;
} tare_kernel;

/* A plug-in defines any of these and tare_plugin_allocator. Each gives its entries for the indices
 * 0, 1 and so on, and then null. */
const tare_operator* tare_plugin_operator(uint32_t index);
const tare_kernel* tare_plugin_kernel(uint32_t index);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
