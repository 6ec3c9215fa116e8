/* A plug-in with an operator of its own, and a kernel that outranks one of tare's.
 *   tare run MODEL INPUT --plugin operators_plugin.so
 * com.example.Repeat repeats each element of the last axis `times` times. The Relu says on
 * standard error how many elements it cut. */
#include <stdio.h>
#include <string.h>

#include "tare/c_op.h"

enum { float32 = 1 };

static int64_t count_of(const tare_operand* tensor) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < tensor->rank; ++axis) {
    count *= tensor->shape[axis];
  }
  return count;
}

static const char* unless_float32(void* context, const tare_node* node, uint64_t input_count,
                                  const int32_t* types) {
  (void)context, (void)node, (void)input_count;
  return types[0] == float32 ? NULL : "takes only float32";
}

static const char* repeat_shape(void* context, const tare_node* node, uint64_t input_count,
                                const tare_operand* inputs, tare_operand* outputs) {
  (void)context, (void)input_count;
  const tare_attribute* times = node->attributes;
  if (node->attribute_count != 1 || strcmp(times->name, "times") != 0 || times->integers == NULL ||
      times->count != 1 || times->integers[0] < 1 || times->integers[0] > 1000) {
    return "expected the one attribute 'times', from 1 to 1000";
  }
  if (inputs[0].rank == 0) {
    return "expected an input with an axis";
  }
  outputs[0].shape[outputs[0].rank - 1] *= times->integers[0];
  return NULL;
}

static const char* run_repeat(void* state, const tare_kernel_call* call) {
  (void)state;
  const float* input = call->inputs[0].data;
  float* output = call->outputs[0].data;
  const int64_t count = count_of(&call->outputs[0]);
  const int64_t times = count / count_of(&call->inputs[0]);
  for (int64_t index = 0; index < count; ++index) {
    output[index] = input[index / times];
  }
  return NULL;
}

static const char* run_relu(void* state, const tare_kernel_call* call) {
  (void)state;
  const float* input = call->inputs[0].data;
  float* output = call->outputs[0].data;
  const int64_t count = count_of(&call->outputs[0]);
  int64_t cut = 0;
  for (int64_t index = 0; index < count; ++index) {
    cut += input[index] < 0;
    output[index] = input[index] < 0 ? 0 : input[index];
  }
  (void)fprintf(stderr, "Relu: %lld of %lld were negative\n", (long long)cut, (long long)count);
  return NULL;
}

const tare_operator* tare_plugin_operator(uint32_t index) {
  static const tare_operator repeat = {.abi_version = TARE_ABI_VERSION,
                                       .struct_size = sizeof(tare_operator),
                                       .op = "com.example.Repeat",
                                       .since = 1,
                                       .required_inputs = 1,
                                       .outputs = 1,
                                       .output_shapes = repeat_shape};
  return index == 0 ? &repeat : NULL;
}

const tare_kernel* tare_plugin_kernel(uint32_t index) {
  static const tare_kernel kernels[] = {
      {TARE_ABI_VERSION, sizeof(tare_kernel), "com.example.Repeat", "example", TARE_ON_CPU, 50,
       .run = run_repeat, .refusal = unless_float32},
      {TARE_ABI_VERSION, sizeof(tare_kernel), "Relu", "counting", TARE_ON_CPU, 50, .run = run_relu,
       .refusal = unless_float32},
  };
  return index < sizeof kernels / sizeof kernels[0] ? &kernels[index] : NULL;
}
